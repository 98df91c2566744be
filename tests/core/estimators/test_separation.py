import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.optimize import brentq, linprog, minimize
from scipy.special import expit

from logitd.core.data.outcome import training_rows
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
    options = FitOptions()
    result = fit_rows(training_rows(dataset(X, y).partitioned(), options).parts, options, Limits())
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
    model = fit([[0], [0], [1]], [1, 0, 1], weights=[2, 8, 10], penalty="firth")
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
