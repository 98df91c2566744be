import re
from typing import get_args
from xml.etree import ElementTree

import pytest

from logitd.service.report.names import ModelPlot
from tests.core.helpers import simulate
from tests.servers import TINY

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
    assert set(NAMES) <= found["odds_ratios"]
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
    assert "odds ratio" in texts(api.get(f"/models/{model}/plots/odds_ratios.svg"))
    assert api.get(f"/models/{model}/plots/path.svg").status_code == 404
