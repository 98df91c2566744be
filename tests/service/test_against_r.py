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
        ("weighted", {"weights": "count", "offset": "shift"}),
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
            {"weights": "count", "offset": "shift"},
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
