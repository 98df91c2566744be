"""/docs and the reports, as a browser shows and prints them."""

import html
import re

import numpy as np
from playwright.sync_api import expect

from tests.service.lifecycle.loans import csv, loans

# Between A4's margins, in CSS pixels.
PRINTED_WIDTH = round(182 / 25.4 * 96)


def test_the_api_reference_needs_no_internet(serve, page):
    page.goto(f"{serve(api_key='secret').url}/docs")
    expect(page.get_by_text("/models/{model_id}/evaluate")).to_be_visible()


def test_a_printed_report_has_its_last_column(api, page):
    table = (
        loans(500)
        .assign(income=lambda rows: rows.income * 1e6)
        .rename(columns={"income": "a_long_name_" * 9})
    )
    model = api.ok("/fit", csv(table), target="bad")["model_id"]
    page.set_viewport_size({"width": PRINTED_WIDTH, "height": 900})
    page.emulate_media(media="print")
    page.goto(f"{api.url}/models/{model}/report")
    expect(page.get_by_role("columnheader", name="95% interval of the odds ratio")).to_be_visible()
    rights = page.eval_on_selector_all(
        "th, td", "cells => cells.map(each => each.getBoundingClientRect().right)"
    )
    assert max(rights) <= PRINTED_WIDTH


def test_a_wide_table_fits_the_frame_of_a_laptop_and_a_spline_has_no_odds_ratio(api, page):
    name = "debt_to_income_ratio_at_origination"
    table = loans(500).rename(columns={"income": name})
    model = api.ok("/fit", csv(table), target="bad", splines={name: 3})["model_id"]
    page.set_viewport_size({"width": 900, "height": 900})
    page.goto(f"{api.url}/models/{model}/report")
    overflows = "all => all.map(each => each.scrollWidth - each.clientWidth)"
    assert set(page.eval_on_selector_all(".scroll", overflows)) == {0}
    expect(page.get_by_role("row", name="[s1]").locator("td").nth(5)).to_have_text("–")


def test_an_effect_is_drawn_over_the_values_that_its_column_has(api):
    table = loans(2_000)
    table["gain"] = np.where(table.index % 10, 0, table.income * 100 * (1 + table.bad))
    table["grade"] = 1 + table.index % 3 + table.bad
    found = {}
    for name in ("gain", "grade"):
        model = api.ok("/fit", csv(table), target="bad", features=[name], shapes="auto")
        plot = api.get(f"/models/{model['model_id']}/plots/effect_1.svg").text
        found[name] = set(map(html.unescape, re.findall(r">([^<>]+)</text>", plot)))
    assert "90.0%" in found["gain"]
    assert {"<2", ">=4"} <= found["grade"]
