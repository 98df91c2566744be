import copy
import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest

from tests.servers import TINY

FLIPPED = TINY | {"positive": 0}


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
        "serving": 1,
        "versions": [1, 2],
        "history": [{"version": 1, "at": ANY, "by": None}],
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
    assert export.json()["report"]["options"] == {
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


def exported(api):
    return api.get(f"/models/{api.ok('/fit', **TINY)['model_id']}/export").json()


def edited(document, path, value):
    place = document = copy.deepcopy(document)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("/"))
    for step in steps:
        place = place[step]
    place[last] = value
    return document


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("format", 4, "later logitd"),
        ("scoring/fitted/0/coefficients", [5], "changed after its export"),
        ("scoring/thresholds/down", 0.3, "changed after its export"),
        ("scoring/fitted/0/coefficients", [0, 5], "don't match the terms"),
        ("scoring/fitted/0/scale", [0], "greater than 0"),
        ("scoring/fitted", [], "don't match the terms"),
        ("scoring/covariance", "AAAA", "covariance"),
        ("scoring/terms/0/column", "x9", "'x9'"),
        ("scoring/terms/0/kind", "category", "another kind"),
        ("scoring/terms/0", {"kind": "spline", "column": "x1", "knots": [1, 1]}, "rise"),
        ("scoring/inputs/0/clip", 1, "no such field"),
        ("scoring/thresholds/up", 7, "up"),
        ("scoring/classes/positive", 10**400, "positive"),
        ("report/coefficients", {"a": 1}, "reported coefficients"),
        ("report/coefficients/x1", 2.2, "reported coefficients"),
        ("report/statistics/rows", 2**63, "rows"),
        ("report/scores/by_logit/edges", [0], "edge"),
    ],
)
def test_a_damaged_document_is_refused(api, path, value, words):
    assert words in api.refused("/models", **edited(exported(api), path, value))


@pytest.mark.parametrize(
    "path", ["report/new", "report/metrics/new", "report/inference/x1/new", "report/estimator"]
)
def test_what_a_later_release_adds_to_the_report_is_passed_over(api, path):
    response = api.post("/models", json=edited(exported(api), path, "new"))
    assert chance(api, response.json()["model_id"]) == 0.7


def test_no_option_in_the_report_affects_a_score(api):
    document = edited(exported(api), "report/options", {"decimal": ",", "offset": "o"})
    model = api.post("/models", json=document).json()["model_id"]
    assert api.ok("/predict", "x1,o\n1.000,5\n", model_id=model)["probabilities"] == [
        pytest.approx(0.7)
    ]


@pytest.mark.parametrize("depth", [17, 220])
def test_a_deeply_nested_import_is_refused(api, depth):
    nested = json.loads("[" * depth + "]" * depth)
    document = edited(exported(api), "report/options", {"deep": nested})
    assert "max_nesting" in api.refused("/models", **document)
