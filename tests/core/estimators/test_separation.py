from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.optimize import brentq, linprog, minimize
from scipy.special import expit, logsumexp
from scipy.stats import chi2

from logitd.core.data.outcome import training_rows
from logitd.core.data.reading import TrainingData
from logitd.core.errors import InputError
from logitd.core.estimators.fit import fit as fit_rows
from logitd.core.estimators.separation import Separation
from logitd.core.limits import Limits
from logitd.core.options import FitOptions
from tests.core.helpers import codes, coefficients, dataset, fit, probabilities, simulate


def unbounded_by_linear_program(X, y):
    signed = np.column_stack([np.ones(len(X)), X]) * (2 * y - 1)[:, None]
    rows, width = signed.shape
    bounds = [(None, None)] * width + [(0, 1)] * rows
    solution = linprog(
        [0] * width + [-1] * rows, np.hstack([-signed, np.eye(rows)]), np.zeros(rows), bounds=bounds
    )
    overlap = np.vstack([signed[solution.x[width:] < 0.5], np.zeros(width)])
    return np.flatnonzero(np.linalg.norm(null_space(overlap), axis=1) > 1e-7).tolist()


@settings(max_examples=250)
@given(st.integers(5, 40), st.integers(1, 5), st.sampled_from([2, 4, 100]), st.integers(0, 10**6))
def test_the_detector_agrees_with_a_linear_program(rows, columns, values, seed):
    random = np.random.default_rng(seed)
    X = random.integers(0, values, (rows, columns)).astype(float)
    y = (
        random.random(rows) < expit((X - X.mean(0)) @ random.normal(0, 6 / values, columns))
    ).astype(float)
    assume(0 < y.sum() < rows and np.linalg.matrix_rank(X - X[0]) == columns)
    expected = unbounded_by_linear_program(X, y)
    options = FitOptions(penalty="firth")
    result = fit_rows(
        training_rows(TrainingData(dataset(X, y).partitioned()), options).parts, options, Limits()
    )
    estimate = result.estimate
    assert ([] if estimate.unbounded is None else estimate.unbounded.tolist()) == expected
    assert estimate.converged
    # The Newton iterate nearly always settles it, so the last resort is checked by itself.
    last_resort = Separation(estimate.problem)
    last_resort.settle()
    assert last_resort.unbounded(result.predictor.scaling).tolist() == expected


def test_one_rare_level_separates_many_rows_until_it_has_both_classes():
    X, y = simulate(100_000, 4)
    X[:, 2] = 0
    X[np.flatnonzero(y)[:3], 2] = 1
    assert fit(X, y).summary.separation.columns == ["x3"]
    X[np.flatnonzero(y == 0)[0], 2] = 1
    assert fit(X, y).summary.separation is None


def test_nearly_separated_is_not_separated():
    x = np.r_[-np.arange(1, 50), np.arange(1, 50), 1e-4, -1e-4]
    summary = fit(x[:, None], np.r_[np.zeros(49), np.ones(49), 0, 1]).summary
    assert (summary.estimator, summary.separation, summary.convergence.converged) == (
        "mle",
        None,
        True,
    )


def test_firth_adds_a_half_to_each_cell_of_a_table():
    model = fit(
        [[0], [0], [1]], [1, 0, 1], weights=[2, 8, 10], weight_kind="frequency", penalty="firth"
    )
    assert_allclose(probabilities(model, [[0], [1]]), [2.5 / 11, 10.5 / 11], rtol=1e-7)


@pytest.mark.parametrize(("rows", "columns"), [(100, 40), (60, 50), (3_000, 30), (30_000, 30)])
def test_wholly_separable_data_gets_a_converged_estimate_with_the_right_event_rate(rows, columns):
    X, _ = simulate(rows, columns)
    y = (X @ np.linspace(-1, 1, columns) > 1).astype(float)
    model = fit(X, y)
    assert (model.summary.estimator, model.summary.convergence.converged) == ("firth_flic", True)
    assert len(model.summary.separation.columns) == columns + 1
    assert probabilities(model, X).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("options", [{"penalty": "none"}, {"solver": "newton"}])
def test_without_firth_separated_data_never_passes_as_converged(options):
    model = fit([[0], [1], [2], [3]], [0, 0, 1, 1], **options)
    assert not model.summary.convergence.converged
    assert model.summary.inference is None
    assert "separation" in codes(model)


def test_more_columns_than_rows_points_to_a_penalty():
    with pytest.raises(InputError, match="Use a penalty"):
        fit(*simulate(20, 30))


def test_firth_profile_interval_is_on_the_penalised_likelihood():
    X, y = simulate(40, 2, strength=50)
    design = np.column_stack([np.ones(40), X])

    def loss(coef):
        logit = design @ coef
        information = design.T @ (design * (expit(logit) * expit(-logit))[:, None])
        return (np.logaddexp(0, logit) - y * logit).sum() - np.linalg.slogdet(information)[1] / 2

    model = fit(X, y, penalty="firth", ci="profile")
    best = coefficients(model)

    def excess(value):
        rest = minimize(
            lambda free: loss([free[0], value, free[1]]),
            best[[0, 2]] * value / best[1],
            method="Nelder-Mead",
            tol=1e-10,
        )
        return 2 * (rest.fun - loss(best)) - 3.841458820694124

    low, high = model.summary.inference["x1"].ci
    assert low == pytest.approx(brentq(excess, low - 1, best[1]), rel=1e-4)
    assert high == pytest.approx(brentq(excess, best[1], high + 1), rel=1e-4)


def firth_profile(design, y, column, value):
    """The least of Firth's loss from many starts, with the determinant by Cauchy and Binet."""
    triples = np.array(list(combinations(range(len(y)), 3)))
    volumes = np.linalg.det(design[triples]) ** 2

    def loss(free):
        logit = design @ (free if value is None else np.insert(free, column, value))
        log_weights = -np.logaddexp(0, logit) - np.logaddexp(0, -logit)
        log_determinant = logsumexp(log_weights[triples].sum(axis=1), b=volumes)
        return (np.logaddexp(0, logit) - y * logit).sum() - log_determinant / 2

    starts = np.random.default_rng(0).normal(
        0, 3 + abs(value or 0) / 3, (8, 3 - (value is not None))
    )
    return min(minimize(loss, start, method="Nelder-Mead", tol=1e-8).fun for start in starts)


@pytest.mark.parametrize("seed", [0, 1, 2, 6])
def test_firth_profile_follows_the_best_optimum_and_its_p_value_is_the_same_ratio(seed):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.standard_normal(16).round(1), np.arange(16) < 4])
    y, design = (X @ [1, 1] > 0.3).astype(float), np.column_stack([np.ones(16), X])
    found = fit(X, y, penalty="firth", ci="profile").summary.inference["x2"]
    best = firth_profile(design, y, 2, None)
    low, high, zero = (2 * (firth_profile(design, y, 2, each) - best) for each in (*found.ci, 0))
    assert (low, high) == pytest.approx([chi2.ppf(0.95, 1)] * 2, abs=2e-3)
    assert found.p_value == pytest.approx(chi2.sf(zero, 1), rel=1e-3)


def test_a_profile_p_value_is_the_likelihood_ratio_test():
    X, y = simulate(2_000, 2, strength=3)
    found = fit(X, y, ci="profile").summary
    for name, other in (("x1", 1), ("x2", 0)):
        ratio = fit(X[:, [other]], y).summary.statistics.deviance - found.statistics.deviance
        assert found.inference[name].p_value == pytest.approx(chi2.sf(ratio, 1), rel=1e-4, abs=0)


@pytest.mark.parametrize("seed", [3, 6])
def test_many_small_levels_beside_twin_columns_are_settled(seed):
    """Most directions here move no row, so the simplex method leaves them at their bounds."""
    random = np.random.default_rng(seed)
    planned, is_held = random.integers(360, 1_300, 1_000), random.random(1_000) < 0.2
    delay = np.where(is_held, random.exponential(40, 1_000), random.normal(-2, 4, 1_000)).round()
    storm, times = random.random(1_000) < 0.02, np.array([planned, planned + delay])
    columns = {"plane": random.integers(0, 280, 1_000).astype(str), "storm": storm}
    columns["planned"], columns["left"] = times // 60 * 100 + times % 60
    model = fit(columns, (delay + random.normal(0, 8, 1_000) > 15) | storm)
    assert "storm" in model.summary.separation.columns
