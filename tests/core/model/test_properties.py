import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from logitd.core.data.partitions import use_threads
from tests.core.helpers import (
    coefficients,
    cv,
    errors,
    fit,
    penalties,
    probabilities,
    problems,
    simulate,
)

seeds = st.integers(0, 1000).map(np.random.default_rng)


@given(problems(), penalties, seeds)
def test_row_order_column_order_and_units_change_no_probability(problem, penalty, random):
    X, y = problem
    rows, columns = random.permutation(len(X)), random.permutation(X.shape[1])
    moved = (X[:, columns] + random.choice([0, 10, 1e5], len(columns))) * 10.0 ** random.integers(
        -90, 90, len(columns)
    )
    expected = probabilities(fit(X, y, penalty=penalty), X)
    assert_allclose(
        probabilities(fit(moved[rows], y[rows], penalty=penalty), moved), expected, atol=1e-6
    )


@given(problems(), penalties, seeds)
def test_a_weight_equals_repetition(problem, penalty, random):
    X, y = problem
    counts = np.maximum(random.integers(0, 4, len(y)), np.arange(len(y)) % 5 > 0)
    weighted = fit(X, y, weights=counts, weight_kind="frequency", penalty=penalty)
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts), penalty=penalty)
    assert_allclose(coefficients(weighted), coefficients(repeated), rtol=1e-5, atol=1e-6)
    assert weighted.summary.separation == repeated.summary.separation
    assert weighted.summary.statistics.bic == pytest.approx(repeated.summary.statistics.bic)
    for metric in ("auc", "log_loss", "brier", "accuracy"):
        assert getattr(weighted.summary.metrics, metric) == pytest.approx(
            getattr(repeated.summary.metrics, metric), abs=1e-6
        )
    if weighted.summary.inference:
        assert_allclose(errors(weighted), errors(repeated), rtol=1e-4)


@given(problems(), penalties)
def test_swapping_the_classes_flips_the_signs(problem, penalty):
    swapped = fit(*problem, penalty=penalty, positive=0)
    assert_allclose(coefficients(swapped), -coefficients(fit(*problem, penalty=penalty)), atol=1e-6)


@given(problems(), penalties)
def test_a_fold_equals_fit_then_predict(problem, penalty):
    X, y = problem
    weights, offset = 1.5 + np.arange(len(y)) % 2, np.linspace(-1, 1, len(y))
    result = cv(X, y, folds=3, predictions=True, penalty=penalty, weights=weights, offset=offset)
    held = np.array(result.fold_ids) == 1
    model = fit(X[~held], y[~held], penalty=penalty, weights=weights[~held], offset=offset[~held])
    assert_allclose(
        np.array(result.probabilities)[held],
        probabilities(model, X[held], offset=offset[held]),
        atol=1e-12,
    )
    assert result.fold_results[1].estimator == model.summary.estimator


def test_one_thread_gives_the_same_bits_as_two():
    X, y = simulate(150_000, 6)
    results = []
    for threads in (1, 2):
        use_threads(threads)
        results.append((fit(X, y).model_dump_json(), cv(X, y, folds=2).model_dump_json()))
    assert results[0] == results[1]
