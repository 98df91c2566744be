import html
import re
from typing import get_args
from xml.etree import ElementTree

import pytest

from logitd.service.report import formats
from logitd.service.report.canvas import log_ticks, told_apart
from logitd.service.report.names import ModelPlot
from tests.core.helpers import simulate
from tests.servers import TINY
from tests.service.lifecycle.loans import csv, loans, records

X, Y = simulate(200, 2, strength=3)
NAMES = ["<script>alert(1)</script>", "$x$ 年龄"]
REQUEST = {
    "X": X.tolist(),
    "y": ["<b>" if each else "_$a$" for each in Y],
    "positive": "<b>",
    "feature_names": NAMES,
}


def texts(response):
    assert response.headers["content-type"] == "image/svg+xml"
    return {text.strip() for text in ElementTree.fromstring(response.content).itertext()}


def test_every_plot_of_a_model_is_svg_with_names_as_typed(api):
    model = api.ok("/fit", **REQUEST, penalty={"strength": "cv"})["model_id"]
    found = {
        plot: texts(api.get(f"/models/{model}/plots/{plot}.svg")) for plot in get_args(ModelPlot)
    }
    assert {f"{name}, per 1" for name in NAMES} <= found["odds_ratios"]
    assert {*NAMES, "<b>", "_$a$"} <= found["boundary"]
    page = api.get(f"/models/{model}/report").text
    assert page.count("<svg") == len(found)
    assert "<script" not in page
    assert not re.search(r'(src|href)="http', page)


def test_the_cross_validation_report(api):
    page = api.post("/cv", json=REQUEST, headers={"accept": "text/html"})
    assert "Error against coverage" in page.text
    job = api.job(REQUEST, "/cv")
    api.wait_for(job, "done")
    assert api.get(f"{job}/report").text.count("<svg") == page.text.count("<svg") == 6
    assert "rows decided" in texts(api.get(f"{job}/plots/coverage.svg"))


@pytest.mark.parametrize(
    "request_",
    [
        {"X": [[1, 1]] * 4, "y": [0, 1, 0, 1]},
        {
            "X": [[0, 1e-200], [1e200, 0], [2e200, 0], [3e200, 0]],
            "y": [0, 0, 1, 1],
            "penalty": "none",
        },
        TINY | {"thresholds": {"max_error": {"among_positive": 0.01}}, "feature_names": ["a\0\n"]},
        TINY | {"solver": {"name": "gradient_descent", "steps": [1e50], "max_iter": 3}},
    ],
)
def test_odd_models_have_reports_too(api, request_):
    model = api.ok("/fit", **request_)["model_id"]
    assert "Coefficients" in api.get(f"/models/{model}/report").text
    assert "odds ratio" in " ".join(texts(api.get(f"/models/{model}/plots/odds_ratios.svg")))
    assert api.get(f"/models/{model}/plots/path.svg").status_code == 404


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<(style|svg).*?</\1>|<[^>]+>", "", page)).split())


def report_of(api, table, **fields):
    path = f"/models/{api.ok('/fit', csv(table), target='bad', **fields)['model_id']}"
    return path, words(api.get(f"{path}/report").text)


def test_a_report_says_what_was_fitted(api):
    table = loans(600).assign(order_id=range(600), n=2, year=[2019, 2024] * 300)
    _, text = report_of(
        api,
        table,
        weights="n",
        weight_kind="frequency",
        exclude=["year"],
        reference={"home": "rent"},
        data_name="june.csv",
    )
    for fact in (
        "june.csv",
        "The column bad",
        "from the column n",
        "home: rent",
        "order_id (an id)",
        "year, on request",
    ):
        assert fact in text
    assert re.search(r"Date\d{4}-\d\d-\d\d", text.replace("Date ", "Date"))
    request = {"data": records(table), "target": "bad", "fold_ids": "year"}
    text = words(api.post("/cv", json=request, headers={"accept": "text/html"}).text)
    assert "2, as given in the column year" in text
    assert "2024300" in text.replace(" ", "")


def test_rounding_changes_no_claim(api):
    wish = {"max_error": {"among_negative": 0.0004}, "confidence": 0.9995, "calibration_share": 0.3}
    _, text = report_of(api, loans(600), thresholds=wish)
    for claim in (
        "With 99.95% confidence",
        "At most 0.04% of the rows labelled negative have bad = 1” is not certified",
        "Of the 180 calibration rows",
        "Its limits.",
    ):
        assert claim in text
    assert (
        "chance of bad = 1 is 0.99999 or more;"
        in report_of(api, loans(600), thresholds={"up": 0.99999, "down": 0})[1]
    )


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (formats.percent, 0.99996, "99.9960%"),
        (formats.percent, 0.0002, "0.020%"),
        (formats.number, 0.999996, "0.999996"),
        (formats.ratio, 0.9999822, "0.999982"),
    ],
)
def test_nearly_all_or_none_never_reads_as_all_or_none(write, value, text):
    assert write(value) == text


def test_odds_ratios_are_per_usual_step_and_ranked_by_their_pull(api):
    X, y = simulate(2_000, 25, strength=0.3)
    X[:, 0] = 1.4e5 * (X[:, 0] + 2 * y)
    model = api.ok("/fit", X=X.tolist(), y=y.tolist(), penalty={"strength": 1e-4, "l1_ratio": 1})
    assert X[:, 0].std() == pytest.approx(200_000, rel=0.1)
    assert "x1, per 200,000" in texts(api.get(f"/models/{model['model_id']}/plots/odds_ratios.svg"))


def test_an_odds_ratio_off_the_scale_is_an_arrow(api):
    model = api.ok("/fit", X=[[0], [1]] * 10, y=[0, 1] * 10, penalty="none")["model_id"]
    assert "odds ratio (an arrow: off the scale)" in texts(
        api.get(f"/models/{model}/plots/odds_ratios.svg")
    )


def test_a_spline_is_drawn_as_its_curve_and_the_boundary_at_the_models_cuts(api):
    table = loans(800)[["income", "arrears", "bad"]]
    path, text = report_of(api, table, splines={"income": 3}, thresholds={"up": 0.7, "down": 0.15})
    assert "Curves" in text
    assert not any("income" in each for each in texts(api.get(f"{path}/plots/odds_ratios.svg")))
    assert {"0.7", "0.15"} <= texts(api.get(f"{path}/plots/boundary.svg"))


def test_the_scorecard_is_in_the_report(api):
    path, text = report_of(api, loans(800), shapes={"max_bins": 4, "pairs": [["income", "home"]]})
    card = api.get(f"{path}/scorecard").json()
    assert f"Start from {card['base_points']} points" in text
    assert "income and home" in text


def test_long_names_stay_apart_and_a_short_log_axis_has_labels():
    names = [f"{'a' * 40}{middle}{'z' * 40}" for middle in ("left", "right", "right ")] + ["x", "x"]
    assert len(set(told_apart(names))) == 5
    for low, high in ((0.98, 1.03), (3, 9), (0.6, 30), (1e-30, 1e30)):
        assert 2 <= len(log_ticks(low, high)) <= 7
