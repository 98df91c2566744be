import itertools
import json

import pytest

from tests.servers import TINY

X, Y = TINY["X"], TINY["y"]
LONG = [[i, 1.5] for i in range(1_000)]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"y": ["yes"] * 20}, ["two classes", "yes"]),
        ({"y": ["a", "b", "c", "a"] * 5}, ["'c'", "negative"]),
        ({"y": ["fraud", "legit"] * 10}, ["positive", "fraud"]),
        ({"y": [*Y[1:], None]}, ["y, row 19"]),
        ({"y": Y[1:]}, ["19", "20"]),
        ({"positive": 7}, ["7", "0, 1"]),
        ({"negative": 0}, ["positive"]),
        ({"X": []}, ["X"]),
        ({"X": [*X[1:], ["1.5"]]}, ["X, row 19, column 0", "1.5"]),
        ({"X": [*X[1:], [True]]}, ["X, row 19"]),
        ({"X": [*LONG, [1], [1, 2, 3]]}, ["row 1000 has 1"]),
        ({"X": [*LONG, [1, [2]]]}, ["X, row 1000, column 1"]),
        ({"X": [*LONG, [1, None]]}, ["X, row 1000, column 1", "null"]),
        ({"X": [*X[1:], [1e308]] * 2, "y": Y * 2}, ["x1", "too large"]),
        ({"feature_names": ["a", "b"]}, ["feature_names"]),
        ({"feature_names": ["(intercept)"]}, ["two coefficients"]),
        ({"threshold": 0.5}, ["threshold", "no such field"]),
        ({"thresholds": {"up": 0.9}}, ["thresholds.down"]),
        ({"thresholds": {"up": 0.2, "down": 0.8}}, ["down", "up"]),
        ({"solver": "adam"}, ["newton"]),
        ({"solver": {"name": "newton", "steps": [1]}}, ["solver.steps"]),
        ({"solver": {"name": "newton", "init": [0]}}, ["init", "2"]),
        ({"weights": [-1] + [1] * 19}, ["weights", "row 0"]),
        ({"weights": [1] * 19 + ["a"]}, ["weights, row 19"]),
        ({"weights": [0] * 20}, ["one class, or none"]),
        ({"data": [{"a": 1}]}, ["exactly one"]),
        ({"interactions": [["a", "b", "c"], ["b", "a"]]}, ["also needs", "'a', 'c'"]),
        ({"header": False}, ["header", "file"]),
        ({"name": "a/b"}, ["name"]),
        ({"name": "a", "save": False}, ["save"]),
        ({"source": "a", "X": None}, ["LOGITD_DATA_ROOT"]),
    ],
)
def test_a_bad_fit_names_its_cause_and_keeps_nothing(api, change, words):
    before = api.get("/models").json()
    message = api.refused("/fit", **TINY | change)
    assert all(word in message for word in words), message
    assert api.get("/models").json() == before


@pytest.mark.parametrize("padding", [0, 1_000])
@pytest.mark.parametrize("cell", ["NaN", "1e999", "-Infinity", "1,", '"\\ud800"', "[" * 5_000])
def test_what_is_not_finite_json_is_refused(api, cell, padding):
    body = '{"y": [0, 1], "X": [' + "[0.5]," * padding + f"[0], [{cell}]]}}"
    response = api.post("/fit", content=body, headers={"content-type": "application/json"})
    assert response.status_code == 422
    assert "has 2 values" not in response.text


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"folds": 21}, "21 folds"),
        ({"fold_ids": [0] * 20}, "fold_ids"),
        ({"fold_ids": Y, "folds": 2}, "leave out `folds`"),
    ],
)
def test_bad_folds(api, change, word):
    assert word in api.refused("/cv", **TINY | change)


@pytest.mark.parametrize(
    ("negative", "positive"),
    [(False, True), (-1, 1), (0.5, 2), ("NO", "Yes"), ("n", "y"), ("neg", "pos"), ("9", "10")],
)
def test_the_default_positive_class(api, negative, positive):
    model = api.ok("/fit", X=X, y=[positive if each else negative for each in Y])
    assert json.dumps(model["classes"]) == json.dumps({"positive": positive, "negative": negative})
    assert model["inference"]["x1"]["odds_ratio"] == pytest.approx(7 / 3 * 8 / 2)


def test_other_classes_are_left_out_in_place(api):
    request = {"X": [[5], *X], "y": [2, *Y], "positive": 1, "negative": 0}
    assert api.ok("/fit", **request)["statistics"]["rows_dropped"] == 1
    result = api.ok("/cv", **request, predictions=True)
    for field in ("probabilities", "labels", "fold_ids"):
        assert [each is None for each in result[field]] == [True] + [False] * 20


def test_json_needs_no_content_type(api):
    assert api.post("/fit", content=json.dumps(TINY)).status_code == 200
    assert api.post("/fit", content="a", headers={"content-type": "image/png"}).status_code == 415


def test_every_pairing_of_solver_penalty_and_inference(api):
    solvers = ["auto", "newton", "gradient_descent", {"name": "sgd", "max_iter": 100}]
    net = {"strength": 0.1}
    covariances = ["model", "robust", {"cluster": list(range(20))}]
    for solver, penalty, covariance, ci in itertools.product(
        solvers, ["auto", "none", "firth", net], covariances, ["wald", "profile"]
    ):
        request = TINY | {"solver": solver, "penalty": penalty, "covariance": covariance, "ci": ci}
        allowed = ci == "wald" or covariance == "model"
        if penalty in ("firth", net):
            allowed = (
                solver == "auto" and covariance == "model" and (ci == "wald" or penalty == "firth")
            )
        if allowed:
            has_inference = api.ok("/fit", **request, save=False)["inference"] is not None
            assert has_inference == (penalty != net and solver != solvers[-1])
        for path in () if allowed else ("/fit", "/cv"):
            assert "use " in api.refused(path, **request)


def test_robust_errors_are_withheld_where_separation_brings_in_firth(api):
    model = api.ok("/fit", X=[[0], [1], [2], [3]], y=[0, 0, 1, 1], covariance="robust")
    assert (model["estimator"], model["inference"]) == ("firth_flic", None)
    assert "no_inference" in {each["code"] for each in model["warnings"]}
