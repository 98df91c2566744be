import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.core.helpers import codes, coefficients, errors, fit, probabilities, simulate


def sorted_by_class():
    X, y = simulate(40_000, 5)
    order = np.lexsort((X[:, 0], y))
    return X[order], y[order]


def with_rare_column():
    X, y = simulate(40_000, 4)
    X[:, 3] = 0
    X[[*np.flatnonzero(y == 0)[[1, 2]], np.flatnonzero(y)[1]], 3] = 1
    return X, y


def heavy_tailed():
    X, y = simulate(20_000, 4)
    return np.exp(2 * X), y


@pytest.mark.parametrize(
    "make",
    [
        lambda: simulate(150_000, 8),
        lambda: simulate(8_000, 230),
        lambda: simulate(200_000, 2, intercept=-10),
        lambda: simulate(30_000, 3, strength=40),
        sorted_by_class,
        with_rare_column,
        heavy_tailed,
    ],
)
def test_the_tuned_path_reaches_what_statsmodels_does(make):
    X, y = make()
    model = fit(X, y)
    expected = sm.GLM(y, sm.add_constant(X), sm.families.Binomial()).fit(tol=1e-13)
    assert (model.summary.estimator, model.summary.convergence.converged) == ("mle", True)
    assert_allclose(coefficients(model), expected.params, rtol=1e-7, atol=1e-9)
    assert_allclose(errors(model), expected.bse, rtol=1e-5)


@pytest.mark.parametrize(
    ("low", "high"), [(1.7e9, 1.7e9 + 1), (0, 1e-150), (0, 1e150), (-1e300, 0)]
)
def test_a_two_by_two_table_in_any_units(low, high):
    model = fit(
        [[low], [low], [high], [high]], [1, 0, 1, 0], weights=[2, 8, 7, 3], weight_kind="frequency"
    )
    assert_allclose(probabilities(model, [[low], [high]]), [0.2, 0.7], rtol=1e-10)
    assert errors(model)[1] * (high - low) == pytest.approx((1 / 2 + 1 / 8 + 1 / 7 + 1 / 3) ** 0.5)


@pytest.mark.parametrize("wild", [1e6, 1e12, 1e30])
def test_a_wild_value_on_the_right_side_changes_nothing(wild):
    X, y = simulate(300, 2)
    expected = coefficients(fit(X, y))
    model = fit(np.vstack([X, [wild * np.sign(expected[1]), 0]]), np.append(y, 1))
    assert model.summary.separation is None
    assert_allclose(coefficients(model), expected, rtol=1e-7)


@pytest.mark.parametrize("rows", [60, 30_000])
def test_later_columns_are_the_aliased_ones(rows):
    X, y = simulate(rows, 2)
    a, b = X.T
    model = fit(np.column_stack([np.full(rows, 0.1), a, 3 - 1e6 * a, b, a - b, 0 * a]), y)
    assert model.summary.aliased == ["x1", "x3", "x5", "x6"]
    assert_allclose(coefficients(model)[[0, 2, 4]], coefficients(fit(X, y)), rtol=1e-8)
    assert model.summary.inference["x3"] is None
    assert model.summary.statistics.df_residual == rows - 3


def test_near_collinear_columns_are_named_with_their_inflation():
    X, y = simulate(400, 3)
    X[:, 2] = X[:, 0] + 0.05 * X[:, 2]
    model = fit(X, y)
    chances = probabilities(model, X)
    explained = sm.WLS(X[:, 0], sm.add_constant(X[:, 1:]), chances * (1 - chances)).fit().rsquared
    (message,) = (
        notice.message for notice in model.summary.warnings if notice.code == "collinearity"
    )
    assert f"'x1' ({1 / (1 - explained):.3g})" in message
    assert "x3" in message
    assert "x2" not in message


def test_warnings_of_few_events_and_of_a_useless_band():
    assert codes(fit(*simulate(2_000, 2, strength=8))) == set()
    assert "few_events" in codes(fit(*simulate(60, 8)))
    assert "low_coverage" in codes(fit(*simulate(500, 2, strength=0.3)))
    assert "event_rate_outside_band" in codes(fit(*simulate(2_000, 2, intercept=-4)))


def test_a_nearly_duplicate_column_is_kept_and_takes_no_other_with_it():
    for seed in range(10):
        X, y = simulate(1_000, 5, seed)
        rounded = X[:, 0].astype("f4")
        model = fit(np.column_stack([rounded, X, X[:, 0] * (1 + 1e-14 * X[:, 1])]), y)
        assert model.summary.aliased == ["x7"]
        assert "collinearity" in codes(model)
        apart = sm.Logit(y, sm.add_constant(np.column_stack([X, 1e8 * (rounded - X[:, 0])])))
        expected = apart.fit(disp=False).predict()
        assert_allclose(
            probabilities(model, np.column_stack([rounded, X, X[:, 0]])), expected, atol=1e-6
        )


@pytest.mark.parametrize(
    "options", [{"ci": "profile"}, {"penalty": "firth"}, {"solver": "gradient_descent"}]
)
def test_orthogonalised_columns_give_what_well_conditioned_ones_do(options):
    X, y = simulate(300, 2)
    start, took = 1.7e9 + np.round(1e6 * X[:, 0]), np.round(5 * X[:, 1])
    close = fit(np.column_stack([start, start + took]), y, **options)
    apart = fit(np.column_stack([start, took]), y, **options)
    assert close.summary.inference["x2"].ci == pytest.approx(
        apart.summary.inference["x2"].ci, rel=1e-5
    )


def test_rows_that_are_fitted_almost_exactly_leave_the_other_inference_alone():
    X, y = simulate(300, 3)
    X[:, 1] = np.where(y == 0, np.arange(300) % 20 == 0, 0)
    # One event is on the wrong side of x2, and only a huge x3 keeps it fitted.
    sign = np.sign(coefficients(fit(X[X[:, 1] == 0], y[X[:, 1] == 0]))[3])
    X[np.argmax(y), 1:] = 0.1, 5_000 * sign
    model, rest = fit(X, y), X[:, 1] == 0
    expected = sm.Logit(y[rest], sm.add_constant(X[rest][:, [0, 2]])).fit(disp=False)
    assert (model.summary.estimator, model.summary.convergence.converged) == ("mle", True)
    assert_allclose(coefficients(model)[[0, 1, 3]], expected.params, rtol=1e-6)
    assert_allclose(errors(model)[[0, 1, 3]], expected.bse, rtol=1e-5)
    assert errors(model)[2] > 1e3
    assert "nearly_separated" in codes(model)


def test_information_criteria_are_those_of_statsmodels():
    X, y = simulate(300, 2)
    expected, found = sm.Logit(y, sm.add_constant(X)).fit(disp=False), fit(X, y).summary.statistics
    assert (found.aic, found.bic) == pytest.approx((expected.aic, expected.bic))


def test_few_clusters_are_warned_of():
    X, y = simulate(300, 2)
    for clusters, warned in ((29, True), (30, False)):
        model = fit(X, y, cluster=np.arange(300) % clusters, covariance={"cluster": "id"})
        assert ("few_clusters" in codes(model)) == warned


def test_rows_with_no_offset_are_left_out():
    X, y = simulate(100, 2)
    model = fit(X, y, offset=np.where(np.arange(100) < 10, np.nan, 0))
    assert_allclose(coefficients(model), coefficients(fit(X[10:], y[10:])))


@pytest.mark.parametrize(
    "counts", [[10_000, 10, 1, 50], [1e9, 3, 2, 7], [5, 1e6, 1e3, 1], [0.01, 3, 40, 0.5]]
)
def test_a_lopsided_table_converges_to_its_odds_ratio(counts):
    model = fit([[0], [0], [1], [1]], [0, 1, 0, 1], weights=counts, weight_kind="frequency")
    assert model.summary.inference["x1"].odds_ratio == pytest.approx(
        counts[0] * counts[3] / counts[1] / counts[2]
    )


def test_wald_intervals_are_those_of_statsmodels():
    X, y = simulate(300, 2)
    expected = sm.Logit(y, sm.add_constant(X)).fit(disp=False).conf_int(0.05)
    found = fit(X, y).summary.inference.values()
    assert_allclose([each.ci for each in found], expected, rtol=1e-5)
    assert_allclose([each.odds_ratio_ci for each in found], np.exp(expected), rtol=1e-5)


def test_robust_errors_count_a_weight_as_repeated_rows():
    X, y = simulate(200, 2)
    counts = 1 + np.arange(200) % 4
    repeated = sm.Logit(y.repeat(counts), sm.add_constant(X.repeat(counts, axis=0)))
    assert_allclose(
        errors(fit(X, y, weights=counts, weight_kind="frequency", covariance="robust")),
        repeated.fit(disp=False, cov_type="HC0").bse,
        rtol=1e-5,
    )


def test_close_columns_beside_levels_lose_no_level_and_no_test():
    X, y = simulate(600, 1)
    year, g = 2010 + np.round(4 * X[:, 0]), np.resize(list("abc"), 600)
    raw, centred = ({"t": t, "t2": t**2, "t3": t**3, "g": g} for t in (year, year - 2010))
    found, expected = (fit(each, y, intercept=False).summary for each in (raw, centred))
    assert found.aliased == []
    assert found.statistics.deviance == pytest.approx(expected.statistics.deviance)
    crossed = [[name, "g"] for name in ("t", "t2", "t3")]
    found, expected = (fit(each, y, interactions=crossed).summary for each in (raw, centred))
    assert found.term_tests["g"].chi_square == pytest.approx(
        expected.term_tests["g"].chi_square, rel=1e-4
    )
