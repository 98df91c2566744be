import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.servers import TINY

FLIPPED = TINY | {"positive": 0}
STORED = Path(__file__).with_name("stored")


def chance(server, reference):
    response = server.send("/predict", model_id=reference, X=[[1]])
    return (
        round(response.json()["probabilities"][0], 6)
        if response.is_success
        else response.status_code
    )


def test_get_and_delete(api):
    model = api.ok("/fit", **TINY)
    path = f"/models/{model['model_id']}"
    assert api.get(path).json() == model
    assert api.delete(path).status_code == 204
    assert (
        api.get(path).status_code
        == api.delete(path).status_code
        == chance(api, model["model_id"])
        == 404
    )


def test_names_versions_and_pins(api):
    assert [api.ok("/fit", **each, name="churn")["version"] for each in (TINY, FLIPPED)] == [1, 2]
    assert (chance(api, "churn"), chance(api, "churn@1"), chance(api, "churn@3")) == (0.3, 0.7, 404)
    assert api.put("/names/churn", json={"version": 1}).json() == {
        "name": "churn",
        "pinned": 1,
        "versions": [1, 2],
    }
    api.ok("/fit", **FLIPPED, name="churn")
    assert chance(api, "churn") == 0.7
    assert api.put("/names/churn", json={"version": 9}).status_code == 404
    assert api.delete("/models/churn@1").status_code == 409
    api.put("/names/churn", json={"version": None})
    assert chance(api, "churn") == 0.3
    assert (
        api.delete("/models/churn@3").status_code
        == api.delete("/models/churn@2").status_code
        == 204
    )
    assert (chance(api, "churn"), chance(api, "churn@2")) == (0.7, 404)
    assert api.ok("/fit", **TINY, name="churn")["version"] == 4


def test_concurrent_fits_get_distinct_versions_and_pages_list_each_once(api):
    with ThreadPoolExecutor(8) as threads:
        versions = threads.map(lambda _: api.ok("/fit", **TINY, name="busy")["version"], range(16))
    assert sorted(versions) == list(range(1, 17))
    listed, path = [], "/models?name=busy&limit=5"
    while path:
        page = api.get(path).json()
        listed, path = listed + [each["version"] for each in page["models"]], page["next"]
    assert listed == list(range(16, 0, -1))


def test_an_export_holds_no_rows_and_imports_whole(api):
    secret = {"weights": [1.25] * 20, "covariance": {"cluster": ["ward 9", "ward 7"] * 10}}
    model = api.ok("/fit", **TINY, **secret, thresholds={"up": 0.6, "down": 0.4})
    export = api.get(f"/models/{model['model_id']}/export")
    assert "ward" not in export.text
    assert export.json()["options"] == {
        "thresholds": {"up": 0.6, "down": 0.4},
        "weights": ["…"],
        "cluster": ["…"],
    }
    imported = api.post("/models?name=moved", content=export.content).json()
    assert imported == model | {key: imported[key] for key in ("model_id", "created_at")} | {
        "name": "moved",
        "version": 1,
    }
    assert chance(api, "moved") == 0.7


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("format", 2),
        ("parameters/coefficients", [0, 5]),
        ("parameters/scale", [1, 0]),
        ("parameters/means", [1]),
        ("parameters/covariance", "AAAA"),
        ("encoding/interactions", [["x1", "x9"]]),
        ("encoding/inputs/0/knots", [1, 1]),
        ("summary/coefficients", {"a": 1}),
        ("summary/thresholds/up", 7),
        ("summary/statistics/rows", 2**63),
        ("summary/classes/positive", 10**400),
        ("summary/scores/by_logit/edges", [0]),
    ],
)
def test_a_damaged_document_is_refused(api, path, value):
    document = place = api.get(f"/models/{api.ok('/fit', **TINY)['model_id']}/export").json()
    *steps, last = path.split("/")
    for step in steps:
        place = place[int(step) if step.isdigit() else step]
    place[last] = value
    assert api.post("/models", json=document).status_code == 422


def test_a_store_of_schema_1_with_a_document_of_format_1_opens_whole(serve, tmp_path):
    """The files in stored/ are a release's own. They are never made again."""
    with sqlite3.connect(tmp_path / "old.db") as database:
        database.executescript((STORED / "schema-1.sql").read_text())
    server, document = (
        serve(store=tmp_path / "old.db"),
        json.loads((STORED / "format-1.json").read_text()),
    )
    assert server.get("/models/loans/export").json() == document
    assert server.get("/names/loans").json() == {"name": "loans", "pinned": 1, "versions": [1]}
    assert server.get("/models/loans/report").status_code == 200
    expected = json.loads((STORED / "format-1-predictions.json").read_text())
    for reference in ("loans", server.post("/models", json=document).json()["model_id"]):
        result = server.ok("/predict", model_id=reference, data=expected["data"], interval=0.95)
        assert result["probabilities"] == pytest.approx(expected["probabilities"], rel=1e-12)
        assert result["intervals"][0] == pytest.approx(expected["first_interval"], rel=1e-12)
