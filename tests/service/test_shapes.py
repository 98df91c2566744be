"""Learned shapes through every interface."""

from xml.etree import ElementTree

import pytest

from tests.core.estimators.test_additive import NEW, X, y

DATA = {name: values.tolist() for name, values in X.items()} | {"y": y.tolist()}
ROWS = {name: values[:50].tolist() for name, values in NEW.items()}


@pytest.fixture(scope="module")
def model(api):
    data = DATA | {"g": [f"<b>{each}" for each in DATA["g"]]}
    return api.wait_for(api.job({"data": data, "target": "y", "shapes": "auto"}), "done")["result"]


def test_an_export_scores_the_same_and_so_do_tensors(api, model):
    export = api.get(f"/models/{model['model_id']}/export")
    assert len(export.content) < 100_000
    copy = api.post("/models", content=export.content).json()["model_id"]
    expected = api.ok("/predict", model_id=model["model_id"], data=ROWS)
    inputs = [
        {
            "name": name,
            "datatype": "BYTES" if name == "g" else "FP64",
            "shape": [50],
            "data": values,
        }
        for name, values in ROWS.items()
    ]
    assert (
        api.ok(f"/v2/models/{copy}/infer", inputs=inputs)["outputs"][0]["data"]
        == expected["probabilities"]
    )
    assert "standard errors" in api.refused("/predict", model_id=copy, data=ROWS, interval=0.9)


def test_the_report_draws_every_effect(api, model):
    path = f"/models/{model['model_id']}"
    effects, report = api.get(f"{path}/effects").json()["effects"], api.get(f"{path}/report").text
    assert report.count('download="effect_') == len(effects)
    assert "<b>u" not in report
    assert "&lt;b&gt;u" in report
    for rank in (1, 2):
        ElementTree.fromstring(api.get(f"{path}/plots/effect_{rank}.svg").content)
    assert api.get(f"{path}/plots/effect_99.svg").status_code == 404


def test_the_report_draws_a_column_that_differs_only_by_rounding(api):
    data = {"x": [1 - 2e-16, 1, 1 + 2e-16, 1] * 50, "y": [0, 1, 1, 0] * 40 + [1, 0, 0, 1] * 10}
    model = api.ok("/fit", data=data, target="y", shapes="auto")
    assert "<svg" in api.get(f"/models/{model['model_id']}/report").text


def test_an_edited_export_shows_effects_within_what_it_supports(api):
    model = api.ok("/fit", data=DATA, target="y")
    export = api.get(f"/models/{model['model_id']}/export").json()
    export["report"]["bins"][0]["values"][0] = 1e308
    copy = api.post("/models", json=export).json()["model_id"]
    assert api.get(f"/models/{copy}/effects").status_code == 200
