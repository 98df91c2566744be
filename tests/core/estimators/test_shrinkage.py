import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, logit

from tests.core.helpers import codes, coefficients, errors, fit, probabilities, simulate

X, y = simulate(600, 2)
HOMES = np.array(["own", "rent", "share"] * 200, object)
RARE = np.arange(600) == np.argmin(y)


def test_it_is_the_maximum_of_the_likelihood_times_the_stated_prior():
    homes = np.where(RARE, "tent", HOMES)
    model = fit({"x": X[:, 0], "home": homes}, y)
    dummies = np.column_stack([homes == each for each in ("rent", "share", "tent")])
    design = np.column_stack([np.ones(600), X[:, 0], dummies])

    def loss(coef):
        average = (dummies[~RARE] @ coef[2:]).mean()
        logit = design @ coef
        return (np.logaddexp(0, logit) - y * logit).sum() + ((coef[4] - average) / 2.5) ** 2 / 2

    assert_allclose(coefficients(model), minimize(loss, np.zeros(5), tol=1e-10).x, atol=1e-5)
    assert (model.summary.estimator, model.summary.separation.columns) == (
        "mle_shrunk",
        ["home[tent]"],
    )
    assert "separation" in codes(model)


@pytest.mark.parametrize("covariance", ["model", "robust"])
@pytest.mark.parametrize(
    "column", [np.where(RARE, "tent", "house"), np.where(RARE, "boat", "house"), RARE * 1, 1 - RARE]
)
def test_one_rare_level_leaves_the_other_inference_alone(column, covariance):
    model = fit({"a": X[:, 0], "b": X[:, 1], "rare": column}, y, covariance=covariance)
    expected = sm.Logit(y[~RARE], sm.add_constant(X[~RARE]))
    expected = expected.fit(
        disp=False, cov_type={"model": "nonrobust", "robust": "HC0"}[covariance]
    )
    assert model.summary.estimator == "mle_shrunk"
    assert_allclose(coefficients(model)[1:3], expected.params[1:], atol=0.005)
    assert_allclose(errors(model)[1:3], expected.bse[1:], rtol=0.01)
    assert 1 < errors(model)[3] < 2.5


def test_a_gap_flag_is_shrunk_at_any_size_and_a_0_1_column_only_when_rare():
    marked = np.isin(np.arange(600), np.flatnonzero(y)[:10])
    gaps = fit({"x": np.where(marked, np.nan, X[:, 0])}, y, missing="impute").summary
    assert (gaps.estimator, gaps.separation.columns) == ("mle_shrunk", ["x[missing]"])
    assert fit({"x": X[:, 0], "flag": marked * 1}, y).summary.estimator == "firth_flic"
    amounts = np.where(RARE, 1, (np.arange(600) == np.flatnonzero(y == 0)[1]) / 2)
    assert fit({"x": X[:, 0], "amount": amounts}, y).summary.estimator == "firth_flic"


def test_levels_with_no_events_are_not_made_riskier():
    homes = ["main"] * 1_000 + [f"r{i // 2}" for i in range(100)]
    model = fit({"home": homes}, np.arange(1_100) < 20)
    main, tiny = probabilities(model, {"home": ["main", "r7"]})
    assert 0.018 < main <= 0.02
    assert main / 2 < tiny < main


def test_an_aliased_level_has_no_prior():
    homes = np.where(RARE, "tent", HOMES)
    once, twice = fit({"home": homes}, y), fit({"home": homes, "again": homes}, y)
    assert_allclose(coefficients(twice)[:4], coefficients(once))


@given(st.integers(0, 10**6), st.sampled_from([1, 200]), st.booleans())
def test_no_level_moves_risk_away_from_the_only_class_that_it_holds(seed, strength, intercept):
    """At the greater strength the number separates the classes too, which brings in Firth."""
    random = np.random.default_rng(seed)
    x, codes = random.standard_normal(80), np.minimum(random.geometric(0.3, 80), 9)
    y = random.random(80) < expit(strength * x + random.normal(0, 2))
    levels = random.permutation(list("abcdefghij"))[codes]
    rates = {level: y[levels == level].mean() for level in set(levels)}
    mixed = np.array([0 < rates[level] < 1 for level in levels])
    assume(mixed.sum() > 10 and not mixed.all())
    model = fit({"x": x, "g": levels}, y, intercept=intercept)
    effects = np.array([model.summary.coefficients.get(f"g[{level}]", 0) for level in levels])
    moves = (effects - effects[mixed].mean()) * np.where(y, 1, -1)
    assert model.summary.convergence.converged
    assert (moves[~mixed] > -1e-6).all()


@pytest.mark.parametrize("level", ["boat", "tent"])
@pytest.mark.parametrize("partner", ["x", "side"])
def test_a_rare_level_in_an_interaction_follows_the_others(level, partner):
    columns = {
        "x": 50 + 10 * X[:, 0],
        "side": np.resize(["l", "r"], 600),
        "home": np.where(RARE, level, HOMES),
    }
    model = fit(columns, y, interactions=[[partner, "home"]], covariance="robust")
    assert (model.summary.estimator, model.summary.aliased) == ("mle_shrunk", [])
    for x, side in ((20, "l"), (80, "r"), (80, "l")):
        rows = {"x": [x] * 4, "side": [side] * 4, "home": [level, "own", "rent", "share"]}
        rare, *others = logit(probabilities(model, rows))
        assert np.mean(others) - 2 < rare < np.mean(others)


def test_a_rare_level_keeps_its_prior_where_its_column_would_be_the_aliased_one():
    homes = np.where(RARE, "tent", HOMES)
    nested = {"kind": np.where(homes == "own", "owned", "other"), "home": homes}
    one_hot = {each: (homes == each) * 1 for each in ("own", "rent", "share", "tent")}
    for columns in (nested, one_hot):
        model = fit(columns, y)
        assert (model.summary.estimator, len(model.summary.aliased)) == ("mle_shrunk", 1)
        assert probabilities(model, columns)[RARE] < y.mean()
