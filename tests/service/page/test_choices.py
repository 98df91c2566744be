"""What the page offers beyond a plain fit, and that it changes nothing unasked."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.ledger.cases import cases
from tests.servers import shared_server
from tests.service.lifecycle.loans import csv, loans
from tests.service.page.test_page import button, choose, fit

server = shared_server()
TARGET = {"max_error": {"among_negative": 0.1}}


@pytest.fixture
def saved(tmp_path):
    def save(table, name="rows.csv"):
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


def opened(page, server, reference):
    page.goto(f"{server.url}/#{server.get(f'/models/{reference}').json()['model_id']}")
    expect(page.locator("#title")).to_have_text(reference)


def test_the_sliders_equal_cv_where_rows_are_withheld(server, page, saved):
    rows = loans(600).assign(branch=[f"b{at if at < 90 else at % 4}" for at in range(600)])
    page.goto(server.url)
    page.set_input_files("#training-file [type=file]", file := saved(rows))
    page.get_by_text("Weights, subjects, time and folds").click()
    page.press("#folds", "Enter")
    expect(page.locator("#title")).to_have_text("Cross-validation")
    expect(page.locator("#curl")).to_contain_text("/cv'")
    for down in (0.2, 0.5):
        page.locator("#low").fill(str(round(100 * down) + 6))
        band = {"up": 0.9, "down": down}
        found = server.ok("/cv", file.read_bytes(), target="bad", shapes="auto", thresholds=band)
        assert found["rows_withheld"] > 50
        expect(page.locator("#coverage")).to_have_text(f"{found['coverage']:.1%}")


def test_only_a_confirmed_wish_changes_what_a_name_serves(server, page, saved):
    server.ok("/fit", csv(loans(300)), target="bad", name="live")
    choose(page, server, saved(loans(400, 1)))
    fit(page, "live@2")
    expect(page.locator("#taken")).to_contain_text("not served until you say so")
    page.locator("#low").press("ArrowLeft")
    button(page, "Save as a new version").click()
    expect(page.locator("#status")).to_have_text("Saved as live@3. It is not served yet.")
    page.reload()
    button(page, "Serve this version").click()  # The question is dismissed.
    page.wait_for_timeout(300)
    assert server.get("/names/live").json()["serving"] == 1
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Serve this version").click()
    expect(page.get_by_role("button", name="live@3 served")).to_be_visible()
    assert server.get("/names/live").json()["pinned"] is None


def test_the_outcome_is_asked_for_and_targets_are_said_in_its_words(server, page, saved):
    choose(page, server, saved(loans(300).assign(ui=[0, 1] * 150)))
    expect(page.locator("#target")).to_have_value("")
    page.select_option("#target", "bad")
    page.get_by_label("By error targets").check()
    for field, text in (("among_negative", ""), ("among_positive", ""), ("missed", "0.01")):
        page.fill(f"#{field}", text)
    expect(page.locator("#wish")).to_have_text(
        "At most 0.01% of the rows with bad = 1 are labelled negative."
    )
    page.fill("#confidence", "0.95")
    button(page, "Fit").click()
    expect(page.get_by_role("alert")).to_contain_text("write 95")
    page.fill("#confidence", "95")
    fit(page, "nothing@1")
    expect(page.locator("#claims")).to_contain_text("Nothing could be certified")
    expect(page.locator("#claims")).to_be_in_viewport()
    expect(page.locator("#band-note")).not_to_contain_text("certified")


def test_text_dates_and_costs_by_row_are_chosen_in_the_form(server, page, saved):
    rows, words = loans(400), np.random.default_rng(0).choice(list("abcdefgh"), (400, 4))
    rows["note"] = [" ".join(f"word{each}" for each in own) for own in words]
    rows["opened"] = pd.date_range("2024-01-01", periods=400).astype(str)
    choose(page, server, saved(rows))
    page.get_by_label("Use note").check()
    page.get_by_label("Use opened").check()
    page.get_by_label("Learned shapes").check()
    page.get_by_label("By costs").check()
    page.fill("#false_negative", "incme")
    button(page, "Fit").click()
    expect(page.get_by_role("alert")).to_contain_text("no column 'incme'")
    page.fill("#false_negative", "income")
    page.fill("#costs-capacity", "30")
    fit(page, "rich@1")
    model = server.get("/models/rich").json()
    assert (model["options"]["text"], model["options"]["dates"]) == (["note"], ["opened"])
    assert (model["costs"]["false_negative"], model["max_undecided"]) == ("income", 0.3)


def test_a_scorecard_is_a_choice_and_prints_its_valid_ranges(server, page, saved):
    choose(page, server, saved(rows := loans(1_500)))
    page.get_by_label("Scorecard").check()
    page.select_option("#monotone", "chosen")
    page.get_by_label("Risk as income rises").select_option("down")
    fit(page, "card@1")
    shapes = server.get("/models/card").json()["options"]["shapes"]
    assert shapes == {"max_bins": 6, "max_columns": 10, "monotone": {"income": "down"}}
    button(page, "Print the scorecard").click()
    valid = server.get("/models/card/scorecard").json()["valid"]["income"]
    head = page.frame_locator("#to-print").locator("thead", has_text="income")
    expect(head).to_contain_text(f"{valid['high']:g}")
    tried = rows.dropna()[:4].assign(
        income=[valid["low"], valid["high"], valid["low"] - 1, valid["high"] + 1]
    )
    found = server.ok("/predict", csv(tried), model_id="card")
    assert [each["row"] for each in found["withheld"]] == [2, 3]


def test_scoring_names_the_column_that_left_rows_undecided(server, page, saved):
    server.ok("/fit", csv(loans(300)), target="bad", name="plain")
    opened(page, server, "plain@1")
    button(page, "Score a file").click()
    rows = loans(200, 1).dropna()[:40].assign(home="boat")
    page.set_input_files("#new-file [type=file]", saved(rows))
    button(page, "Score").click()
    expect(page.locator("#scored")).to_contain_text("40 rows could not be scored because of “home”")


def test_a_broken_evaluation_offers_to_renew_and_only_rivals_that_fit(server, page, saved):
    server.ok("/fit", csv(loans(300)), target="bad", name="unrelated")
    for _ in range(2):
        server.ok("/fit", csv(cases(3_000)), target="bad", name="old", thresholds=TARGET)
    opened(page, server, "old@2")
    button(page, "Evaluate").click()
    page.set_input_files("#new-file [type=file]", saved(cases(4_000, 1, shift=2)))
    expect(page.locator("#new-target")).to_have_value("bad")
    expect(page.locator("#against option")).to_have_text(["No other model", "old@1"])
    button(page, "Evaluate these rows").click()
    expect(page.locator("#finding")).to_contain_text("have bad = yes” is broken")
    button(page, "Renew the certificate on these rows").click()
    expect(page.locator("#status")).to_have_text("Saved as old@3. It is not served yet.")
    expect(page.locator("#claims b")).to_contain_text("At most 10%")
