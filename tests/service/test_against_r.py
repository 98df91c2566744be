import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.reference import NUMERIC, r, voters


def fit(api, rows=slice(None), features=NUMERIC, **options):
    return api.ok(
        "/fit", data=voters()[rows].to_dict("list"), target="vote", features=features, **options
    )


def column(model, field):
    return [each[field] for each in model["inference"].values()]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain", {}),
        ("plain", {"solver": "newton"}),
        ("weighted", {"weights": "count", "weight_kind": "frequency", "offset": "shift"}),
        ("no_intercept", {"features": ["age", "party"], "intercept": False}),
        ("table", {"features": ["age", "selfLR", "school", "party"]}),
        ("firth", {"penalty": "firth"}),
        ("separated", {"features": ["age", "selfLR", "rare"], "penalty": "firth"}),
    ],
)
def test_the_summary_is_that_of_glm(api, name, options):
    model, expected = fit(api, **options), r(name)
    assert_allclose(list(model["coefficients"].values()), expected["coefficients"], rtol=1e-6)
    assert_allclose(column(model, "std_error"), expected["errors"], rtol=1e-5)
    assert_allclose(column(model, "p_value"), expected["p_values"], rtol=1e-3)
    assert_allclose(column(model, "odds_ratio"), np.exp(expected["coefficients"]), rtol=1e-5)
    # brglm2 also penalises its null model.
    for statistic in ("deviance", "aic", *["null_deviance"] * ("penalty" not in options)):
        assert model["statistics"][statistic] == pytest.approx(expected[statistic])
    scored = api.ok("/predict", model_id=model["model_id"], data=voters()[:20].to_dict("records"))
    assert_allclose(scored["probabilities"], expected["fitted"], rtol=1e-6)


def test_interactions(api):
    model = fit(
        api,
        features=["age", "party", "school"],
        interactions=[["age", "party"], ["party", "school"]],
    )
    assert list(model["coefficients"])[6:10] == [
        "age:party[middle]",
        "age:party[right]",
        "party[middle]:school[college]",
        "party[middle]:school[degree]",
    ]
    in_r_order = [*range(8), 8, 10, 9, 11]
    assert_allclose(
        np.array(list(model["coefficients"].values()))[in_r_order],
        r("interactions")["coefficients"],
        rtol=1e-6,
    )


def test_a_spline_inside_and_outside_its_range(api):
    model = fit(api, features=["age", "selfLR"], splines={"age": 4})
    data = {"age": [5, 19, 33, 60, 91, 120], "selfLR": [4] * 6}
    assert_allclose(
        api.ok("/predict", model_id=model["model_id"], data=data)["probabilities"],
        r("spline"),
        rtol=1e-7,
    )
    assert model["term_tests"]["age"]["df"] == 4


def test_the_whole_column_test(api):
    tests = fit(api, features=["age", "selfLR", "school", "party"])["term_tests"]
    assert list(tests) == ["school", "party"]
    assert tests["school"] == pytest.approx(
        {"chi_square": r("school_wald"), "df": 2, "p_value": np.exp(-r("school_wald") / 2)}
    )


@pytest.mark.parametrize(
    ("name", "covariance"), [("robust", "robust"), ("clustered", {"cluster": "town"})]
)
def test_sandwich_errors(api, name, covariance):
    assert_allclose(column(fit(api, covariance=covariance), "std_error"), r(name), rtol=1e-5)


def test_profile_intervals(api):
    assert_allclose(column(fit(api, ci="profile"), "ci"), r("profile"), rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "penalty", "options"),
    [
        ("ridge", {"strength": 0.05}, {}),
        ("lasso", {"strength": 0.03, "l1_ratio": 1}, {}),
        ("raw_net", {"strength": 0.02, "l1_ratio": 0.5, "standardize": False}, {}),
        (
            "weighted_net",
            {"strength": 0.02, "l1_ratio": 0.5},
            {"weights": "count", "weight_kind": "frequency", "offset": "shift"},
        ),
        ("no_intercept_net", {"strength": 0.02, "l1_ratio": 0.5}, {"intercept": False}),
    ],
)
def test_penalties_are_those_of_glmnet(api, name, penalty, options):
    assert_allclose(
        list(fit(api, penalty=penalty, **options)["coefficients"].values()), r(name), rtol=1e-5
    )


def test_evidence_on_held_out_rows(api):
    model, expected = fit(api, slice(500)), r("held_out")
    later = voters()[500:].to_dict("list")
    result = api.ok("/predict", model_id=model["model_id"], data=later, target="vote", interval=0.9)
    metrics = result["metrics"]
    assert_allclose(
        [metrics["auc_ci"][0], metrics["auc"], metrics["auc_ci"][1]], expected["auc_ci"]
    )
    assert_allclose(
        [metrics["calibration_intercept"], metrics["calibration_slope"]],
        expected["calibration"],
        rtol=1e-6,
    )
    assert_allclose(result["intervals"][:5], expected["intervals"], rtol=1e-5)
    assert model["metrics"]["auc_ci"] is model["metrics"]["calibration_slope"] is None


@pytest.mark.parametrize(
    ("name", "options"), [("survey", {}), ("clustered_survey", {"covariance": {"cluster": "town"}})]
)
def test_sampling_weights_give_the_summary_of_svyglm(api, name, options):
    model, expected = fit(api, weights=(voters()["count"] * 44.2).tolist(), **options), r(name)
    assert_allclose(list(model["coefficients"].values()), expected["coefficients"], rtol=1e-6)
    assert_allclose(column(model, "std_error"), expected["errors"], rtol=1e-5)
    assert_allclose(column(model, "p_value"), expected["p_values"], rtol=1e-3)
    assert_allclose(column(model, "ci"), expected["ci"], rtol=1e-4)


@pytest.mark.parametrize("target", ["events", "share"])
def test_events_out_of_trials(api, target):
    cells = voters().groupby(["party", "selfLR"]).vote.agg(events="sum", n="size", share="mean")
    request = {"file": cells.round(4).to_csv(), "target": target, "trials": "n"}
    request["features"] = ["party", "selfLR"]
    model, expected = api.ok("/fit", **request), r("trials")
    found = model["statistics"]
    assert_allclose(list(model["coefficients"].values()), expected["coefficients"], rtol=1e-6)
    assert_allclose(column(model, "std_error"), expected["errors"], rtol=1e-5)
    for statistic in ("deviance", "null_deviance", "aic", "bic"):
        assert found[statistic] == pytest.approx(expected[statistic])
    assert (found["df_residual"], found["rows"], found["rows_dropped"]) == (
        expected["df"],
        len(cells),
        0,
    )
    robust = api.ok("/fit", **request, covariance="robust")
    assert_allclose(column(robust, "std_error"), expected["robust"], rtol=1e-5)
    assert sum(fold["rows"] for fold in api.ok("/cv", **request)["fold_results"]) == len(voters())


@pytest.mark.parametrize("centre", [0, 45])
def test_a_terms_test_covers_its_interactions(api, centre):
    data = voters().assign(age=voters().age - centre)[["age", "party", "selfLR", "vote"]]
    model = api.ok(
        "/fit", data=data.to_dict("list"), target="vote", interactions=[["age", "party"]]
    )
    for name, df in (("age", 3), ("party", 4)):
        assert model["term_tests"][name]["df"] == df
        assert model["term_tests"][name]["chi_square"] == pytest.approx(
            r("with_interactions")[name], rel=1e-5
        )


def test_columns_that_nearly_coincide_are_kept_as_r_keeps_them(api):
    year, start = voters().age + 1950, 1.7e9 + 1e5 * voters().town
    data = {"t": year, "t2": year**2, "t3": year**3, "start": start, "end": start + voters().selfLR}
    data = {name: values.tolist() for name, values in (data | {"took": voters().selfLR}).items()}
    model, expected = api.ok("/fit", data=data, y=voters().vote.tolist()), r("close")
    assert model["aliased"] == ["took"]
    assert_allclose(list(model["coefficients"].values())[:-1], expected["coefficients"], rtol=1e-4)
    errors = [each["std_error"] for each in model["inference"].values() if each]
    assert_allclose(errors, expected["errors"], rtol=1e-3)
    copy = api.post("/models", content=api.get(f"/models/{model['model_id']}/export").content)
    scored = api.ok("/predict", model_id=copy.json()["model_id"], data=data, interval=0.95)
    assert_allclose(scored["intervals"][:5], expected["intervals"], rtol=1e-5)
