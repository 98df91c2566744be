import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binom

from logitd.core.errors import InputError
from logitd.core.threshold_options import ByError
from logitd.core.thresholds.certificate import certify
from logitd.core.thresholds.rates import AMONG_POSITIVE
from logitd.core.thresholds.risk_test import Evidence, Labelling
from tests.core.helpers import codes, cv, fit, prediction, probabilities, simulate


def wish(positive, negative):
    return {
        "max_error": {"among_positive": positive, "among_negative": negative},
        "confidence": 0.9,
    }


def evidence(scores, positive, **fields):
    ones = np.ones(len(scores))
    return Evidence(
        scores, np.where(positive, 1.0, -1.0), **{"weights": ones, "counts": ones} | fields
    )


def population(rows, seed):
    """The true risk has a term that the model lacks, so its probabilities are not to be trusted."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, 3))
    risk = expit(2 * X[:, 0] + X[:, 1] + 0.8 * X[:, 1] * X[:, 2] - 0.5)
    return X, (random.random(rows) < risk).astype(float), risk


def test_the_served_model_is_the_certified_one():
    X, y, _ = population(3_000, 1)
    model = fit(X, y, thresholds=wish(0.15, 0.1), time=np.arange(3_000), calibration_share=0.4)
    certificate, chances = model.summary.certificate, probabilities(model, X[1_800:])
    assert chances == pytest.approx(probabilities(fit(X[:1_800], y[:1_800]), X[1_800:]))
    labelled = chances >= model.summary.thresholds.up
    side = certificate.positive
    assert (certificate.calibration_rows, side.rows, side.errors) == (
        1_200,
        labelled.sum(),
        (1 - y[1_800:][labelled]).sum(),
    )
    assert binom.cdf(side.errors, side.rows, 0.15) <= side.level < 0.1
    assert (model.summary.statistics.rows, model.summary.statistics.rows_dropped) == (1_800, 0)


def test_an_uncertified_side_is_off_and_says_how_many_rows_it_would_take():
    X, y = simulate(200, 2, strength=100)
    model = fit(X, y, thresholds=wish(0.01, None))
    side = model.summary.certificate.positive
    assert (model.summary.thresholds.up, model.summary.thresholds.down, side.certified) == (
        None,
        None,
        False,
    )
    assert side.rows_needed >= np.log(0.1) / np.log(0.99)
    assert f"{side.rows_needed:,} calibration rows" in side.reason
    assert "positive_not_certified" in codes(model)


def test_no_number_of_rows_is_promised_where_the_rate_seen_is_above_the_target():
    """The training rows alone look good, and so do both together."""
    scores = np.linspace(1, 0.5, 1_000)
    training, calibration = (
        evidence(scores, scores > 0),
        evidence(scores[::10], np.arange(100) % 8 > 0),
    )
    side = certify(training, calibration, ByError(**wish(0.1, None)), (0.5, 1))[1].positive
    assert (side.certified, side.rows_needed) == (False, None)
    assert side.errors > 0.1 * side.rows
    assert "would take" not in side.reason


def test_whole_groups_are_set_aside():
    X, y, _ = population(1_000, 2)
    options = {"thresholds": wish(0.2, 0.2), "calibration_share": 0.3}
    found = fit(
        X.repeat(3, axis=0), y.repeat(3), groups=np.arange(3_000) // 3, **options
    ).summary.certificate
    assert (found.calibration_rows, found.calibration_groups, found.largest_group) == (900, 300, 3)
    assert (found.unit, found.method) == ("row", "effective_rows")
    assert fit(X, y, groups=np.arange(1_000), **options).summary.certificate.method == "exact"


def test_counts_must_be_whole_to_certify_on():
    X, y, _ = population(1_000, 2)
    with pytest.raises(InputError, match="sampling"):
        fit(X, y, thresholds=wish(0.2, 0.2), weights=np.full(1_000, 1.5), weight_kind="frequency")


def p_value(is_right, target, **fields):
    rows = evidence(np.ones(len(is_right)), is_right, **fields)
    return Labelling.of(rows, AMONG_POSITIVE, np.array([0.5])).balance(target).p_value()[0]


@given(st.integers(1, 300), st.integers(0, 40), st.floats(0.01, 0.5), st.integers(2, 50))
def test_the_one_test_is_the_exact_one_wherever_there_is_one(right, wrong, target, times):
    is_right = np.arange(right + wrong) < right
    exact = pytest.approx(binom.cdf(wrong, right + wrong, target), rel=1e-6)
    assert p_value(is_right, target) == exact
    counts = np.array([right, wrong][: 1 + bool(wrong)], float)
    assert p_value(np.arange(len(counts)) == 0, target, weights=counts, counts=counts) == exact
    # Subjects whose rows are all alike are as many draws as they are subjects.
    assert (
        p_value(is_right.repeat(times), target, subjects=np.arange(right + wrong).repeat(times))
        == exact
    )
    if wrong:
        # With one right row in so many kept, the odds of an error in the sample are that much more.
        odds = times * target / (1 - target)
        assert p_value(is_right, target, weights=np.where(is_right, times, 1.0)) == pytest.approx(
            binom.cdf(wrong, right + wrong, odds / (1 + odds)), rel=1e-6
        )


def test_the_sides_share_the_confidence_by_what_each_can_do_with_it():
    X, y = simulate(3_000, 2, strength=2, intercept=-3.5)
    certificate = fit(X, y, thresholds=wish(0.001, 0.02)).summary.certificate
    assert certificate.negative.level > 0.07
    assert certificate.negative.level + certificate.positive.level == pytest.approx(0.1)


def test_a_model_keeps_the_rows_that_it_needs_and_the_rest_certify():
    def share(rows, columns, **options):
        model = fit(*simulate(rows, columns), thresholds=wish(0.3, None), **options)
        return model.summary.certificate.calibration_rows / rows

    assert share(2_000, 2) == 0.8
    assert 0.3 < share(2_000, 20) < 0.6
    assert share(2_000, 60) == share(40_000, 2) == 0.3
    assert share(2_000, 2, shapes="auto") == share(2_000, 2, time=np.arange(2_000)) == 0.3


def test_no_cut_passes_the_scores_seen_or_the_callers_limit():
    X, y = simulate(20_000, 2, strength=0.5, intercept=-4.2)
    model = fit(X, y, thresholds=wish(None, 0.025))
    assert 0.03 < model.summary.thresholds.down <= probabilities(model, X).max() < 0.3
    assert fit(X, y, thresholds=wish(None, 0.025) | {"down": 0.03}).summary.thresholds.down == 0.03
    assert fit(X, 1 - y, thresholds=wish(0.025, None) | {"up": 0.97}).summary.thresholds.up == 0.97


def test_no_cut_labels_a_row_that_is_probably_wrong():
    X, y = simulate(20_000, 2, strength=3, intercept=-4)
    assert y.mean() < 0.15
    assert fit(X, y, thresholds=wish(None, 0.2)).summary.thresholds.down == 0.5


def test_withheld_rows_are_not_counted():
    X, y, _ = population(3_000, 1)
    X[-50:, 0], y[-50:] = 1e3, 0
    options = {"thresholds": wish(0.25, None), "time": np.arange(3_000)}
    model = fit(X, y, **options)
    side = model.summary.certificate.positive
    assert side.certified
    assert side.rows == (prediction(model, X[2_100:]).labels == 2).sum()
    assert not fit(X, y, outside="decide", **options).summary.certificate.positive.certified


def test_each_fold_certifies_its_own_band():
    X, y, _ = population(2_000, 3)
    result = cv(X, y, folds=2, predictions=True, thresholds=wish(0.2, 0.15))
    training = np.array(result.fold_ids) != 1
    model = fit(X[training], y[training], thresholds=wish(0.2, 0.15))
    assert result.fold_results[1].thresholds == model.summary.thresholds
    assert result.fold_results[1].certificate == model.summary.certificate


@pytest.mark.parametrize("costs", [(10, 20, 1), (1, 3, 2), (5, 5, 0.5)])
def test_the_band_from_costs_picks_the_cheapest_label(costs):
    names = ("false_positive", "false_negative", "undecided")
    band = fit(
        *simulate(50, 1), thresholds={"costs": dict(zip(names, costs, strict=True))}
    ).summary.thresholds
    for chance in np.linspace(0.001, 0.999, 200):
        cheapest = np.argmin([costs[0] * (1 - chance), costs[1] * chance, costs[2]])
        assert cheapest == (0 if chance >= band.up else 1 if chance < band.down else 2)


def test_the_sequence_of_tests_ends_at_its_first_failure():
    """Errors lie only in one stretch of scores. Bolder cuts would dilute them and pass again."""
    scores = np.linspace(1, 0.5, 10_000)
    training = evidence(scores, np.arange(10_000) < 1_000)
    calibration = evidence(scores, (np.arange(10_000) < 2_000) | (np.arange(10_000) >= 2_400))
    band, certificate = certify(training, calibration, ByError(**wish(0.1, None)), (0.5, 1))
    assert binom.cdf(400, 10_000, 0.1) < 0.1 < binom.cdf(400, 2_400, 0.1)
    assert scores[2_400] < band.up < scores[2_000]
    assert certificate.positive.errors < 400


def test_clustered_rows_are_certified_only_as_groups():
    X, y, _ = population(600, 4)
    ids = np.arange(600) // 2
    options = {"cluster": ids, "covariance": {"cluster": "id"}, "thresholds": wish(0.3, 0.3)}
    with pytest.raises(InputError, match="not independent"):
        fit(X, y, groups=np.arange(600) // 3, **options)
    assert fit(X, y, groups=ids, **options).summary.certificate is not None


def test_many_rows_of_few_groups_prove_no_more_than_the_groups_do():
    """With no error in 20 groups, an error rate of 5% can't be ruled out: 0.95 ** 20 is 0.36."""
    X = np.random.default_rng(0).standard_normal((40, 1))
    y = X[:, 0] > 0
    rows, events = X.repeat(100, axis=0), y.repeat(100)
    options = {"thresholds": wish(0.05, None), "calibration_share": 0.5}
    assert fit(rows, events, **options).summary.certificate.positive.certified
    model = fit(rows, events, groups=np.arange(4_000) // 100, **options)
    side = model.summary.certificate.positive
    assert (side.certified, side.errors) == (False, 0)


def test_groups_with_no_weight_at_all_are_refused():
    X, y = simulate(40, 1)
    with pytest.raises(InputError):
        fit(X, y, groups=np.arange(40), weights=np.zeros(40), thresholds=wish(0.1, 0.1))


def test_a_gain_has_the_size_of_the_rows_that_are_labelled():
    """The heavy rows lie beyond the cut, and the rest are plain, so the test is the exact one."""
    chances, is_right = np.repeat([1, 1, 0], [90, 3, 50]), np.repeat([1, 0, 1], [90, 3, 50]) > 0
    rows = evidence(chances.astype(float), is_right, weights=np.where(chances, 1, 20.0))
    balance = Labelling.of(rows, AMONG_POSITIVE, np.array([0.5])).balance(0.1)
    assert balance.p_value()[0] == pytest.approx(binom.cdf(3, 93, 0.1))
