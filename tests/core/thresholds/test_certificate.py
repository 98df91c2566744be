import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from logitd.core.errors import InputError
from logitd.core.options import ByError
from logitd.core.thresholds.certificate import Scored, certify
from tests.core.helpers import codes, cv, fit, probabilities, simulate


def wish(positive, negative):
    return {
        "max_error": {"among_positive": positive, "among_negative": negative},
        "confidence": 0.9,
    }


def population(rows, seed):
    """The true risk has a term that the model lacks, so its probabilities are not to be trusted."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, 3))
    risk = expit(2 * X[:, 0] + X[:, 1] + 0.8 * X[:, 1] * X[:, 2] - 0.5)
    return X, (random.random(rows) < risk).astype(float), risk


def test_true_error_rates_miss_their_targets_no_more_often_than_stated():
    everyone, _, risk = population(100_000, 0)
    misses, decided = [], []
    for seed in range(1, 201):
        X, y, _ = population(3_000, seed)
        model = fit(X, y, thresholds=wish(0.15, 0.1), calibration_share=0.5)
        chances, band = probabilities(model, everyone), model.summary.thresholds
        positive, negative = chances >= (band.up or 2), chances < (band.down or 0)
        misses.append(
            (1 - risk[positive]).sum() > 0.15 * positive.sum()
            or risk[negative].sum() > 0.1 * negative.sum()
        )
        decided.append((positive | negative).mean())
    assert np.mean(misses) <= 0.1
    assert np.mean(decided) > 0.4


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
    assert binom.cdf(side.errors, side.rows, 0.15) <= 0.05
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


def test_only_one_row_of_each_group_counts_and_weights_are_refused():
    X, y, _ = population(1_000, 2)
    grouped = fit(
        X.repeat(3, axis=0), y.repeat(3), groups=np.arange(3_000) // 3, thresholds=wish(0.2, 0.2)
    )
    assert grouped.summary.certificate.calibration_rows == 300
    with pytest.raises(InputError, match="weights"):
        fit(X, y, weights=np.ones(1_000), thresholds=wish(0.2, 0.2))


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
    training = Scored(scores, np.arange(10_000) < 1_000)
    calibration = Scored(scores, (np.arange(10_000) < 2_000) | (np.arange(10_000) >= 2_400))
    band, certificate = certify(training, calibration, ByError(**wish(0.1, None)))
    assert binom.cdf(400, 10_000, 0.1) < 0.1 < binom.cdf(400, 2_400, 0.1)
    assert scores[2_400] < band.up < scores[2_000]
    assert certificate.positive.errors < 400


def test_clustered_rows_are_certified_only_as_groups():
    X, y, _ = population(600, 4)
    ids = np.arange(600) // 2
    options = {"cluster": ids, "covariance": {"cluster": "id"}, "thresholds": wish(0.3, 0.3)}
    with pytest.raises(InputError, match="not independent"):
        fit(X, y, **options)
    assert fit(X, y, groups=ids, **options).summary.certificate is not None
