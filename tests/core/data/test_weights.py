import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import binom

from logitd.core.errors import InputError
from tests.core.helpers import codes, coefficients, cv, errors, fit, prediction, problems, simulate

X, y = simulate(40, 2, strength=3)
COUNTS = np.random.default_rng(0).integers(1, 60, 40)


@given(problems(), st.integers(0, 1_000))
def test_counts_are_dealt_among_the_folds_as_repeated_rows_are(problem, seed):
    X, y = problem
    counts = np.random.default_rng(seed).integers(1, 6, len(y))
    options = {"folds": 3, "seed": seed, "penalty": {"strength": 0.01}}
    weighted = cv(X, y, weights=counts, weight_kind="frequency", **options)
    repeated = cv(X.repeat(counts, axis=0), y.repeat(counts), **options)
    assert weighted.fold_accuracy == pytest.approx(repeated.fold_accuracy)
    assert weighted.metrics.log_loss == pytest.approx(repeated.metrics.log_loss)
    assert [f.rows for f in weighted.fold_results] == [f.rows for f in repeated.fold_results]


def test_counts_too_large_to_write_out_are_dealt_alike_in_distribution():
    def sizes(seed):
        result = cv(
            [[0], [0], [1], [1]],
            [0, 1, 0, 1],
            weights=[1e12, 3e11, 1e12, 7e11],
            weight_kind="frequency",
            seed=seed,
        )
        return [fold.rows for fold in result.fold_results]

    found, expected = np.array([sizes(seed) for seed in range(40)]), binom(3e12, 0.2)
    assert (found.sum(axis=1) == 3e12).all()
    assert np.abs(found.mean(axis=0) - expected.mean()).max() < 0.6 * expected.std()
    assert found.std() == pytest.approx(expected.std(), rel=0.2)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": {"strength": "cv", "l1_ratio": 1}},
        {"thresholds": {"max_error": {"among_positive": 0.3, "among_negative": 0.3}}},
        {"splines": {"x1": 2}, "missing": "impute"},
    ],
)
def test_inner_splits_medians_and_knots_take_counts_as_rows(options):
    rows = np.where(np.arange(40)[:, None] % 9 == [9, 0], np.nan, X) if "missing" in options else X
    weighted = fit(rows, y, weights=COUNTS, weight_kind="frequency", **options)
    repeated = fit(rows.repeat(COUNTS, axis=0), y.repeat(COUNTS), **options)
    assert_allclose(coefficients(weighted), coefficients(repeated), atol=1e-6)
    assert weighted.summary.certificate == repeated.summary.certificate
    assert weighted.summary.statistics.rows_dropped == 0


def test_the_scale_of_sampling_weights_changes_nothing_and_they_are_never_split():
    small, large = (fit(X, y, weights=COUNTS * k, weight_kind="sampling") for k in (1e-3, 1e3))
    assert_allclose(errors(small), errors(large))
    assert small.summary.statistics.deviance == pytest.approx(large.summary.statistics.deviance)
    assert small.summary.statistics.aic is None
    assert sum(fold.rows for fold in cv(X, y, weights=COUNTS / 7).fold_results) == 40


def test_whole_weights_above_one_must_say_what_they_are():
    model = fit(X, y)
    for work in (fit, cv, lambda X, y, **fields: prediction(model, X, y, **fields)):
        with pytest.raises(InputError, match="weight_kind") as refusal:
            work(X, y, weights=COUNTS)
        assert refusal.value.choices == ("frequency", "sampling")
    assert len(prediction(model, X, weights=COUNTS).labels) == 40
    kinds = [
        fit(X, y, weights=each).summary.statistics.weight_kind for each in (COUNTS % 2, COUNTS / 2)
    ]
    assert kinds == ["frequency", "sampling"]
    halved = fit(X, y, weights=COUNTS / 2, weight_kind="frequency")
    assert_allclose(
        errors(halved), errors(fit(X, y, weights=COUNTS, weight_kind="frequency")) * 2**0.5
    )


def test_metrics_of_a_prediction_count_weights_and_trials():
    model = fit(X, y)
    expected = prediction(model, X.repeat(COUNTS, axis=0), y.repeat(COUNTS)).metrics
    for found in (
        prediction(model, X, y, weights=COUNTS, weight_kind="frequency").metrics,
        prediction(model, X, y * COUNTS, trials=COUNTS).metrics,
    ):
        assert found.confusion == expected.confusion
        assert found.auc_ci == pytest.approx(expected.auc_ci)


def test_a_target_of_zeros_and_ones_with_trials_says_how_it_was_read():
    assert "events_counted" in codes(fit(X, y, trials=COUNTS))


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        (y * COUNTS, {"weights": COUNTS, "weight_kind": "frequency"}, "`trials`"),
        (y * 99, {"trials": COUNTS}, "from 0 to the row's trials"),
        (y, {"trials": COUNTS + 0.5}, "whole numbers"),
        (y / 2, {"trials": np.full(40, 3)}, "whole number of events"),
        (y + 0.5, {"trials": np.full(40, 4)}, "events, or shares"),
        (y, {"trials": COUNTS, "weights": COUNTS}, "not both"),
        (y, {"trials": COUNTS, "positive": 0}, "leave out `positive`"),
        (y, {"weight_kind": "sampling"}, "needs `weights`"),
        (y, {"weights": COUNTS / 7, "ci": "profile"}, "no likelihood"),
    ],
)
def test_what_makes_no_sense_is_refused(target, options, words):
    with pytest.raises(InputError, match=words):
        fit(X, target, **options)
