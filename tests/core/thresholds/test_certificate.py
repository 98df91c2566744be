import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from logitd.core.errors import InputError
from logitd.core.options import ByError
from logitd.core.thresholds.certificate import certify
from logitd.core.thresholds.risk_tests import Evidence
from tests.core.helpers import codes, cv, fit, prediction, probabilities, simulate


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


def independent(rows, seed):
    return *population(rows, seed), {}


def tied(rows, seed):
    X, y, risk = population(rows, seed)
    return X.round(), y, risk, {}


def counted(rows, seed):
    X, y, risk, _ = tied(rows, seed)
    cells, first, counts = np.unique(np.c_[X, y], axis=0, return_index=True, return_counts=True)
    return (
        (X, y, risk, {})
        if seed == 0
        else (cells[:, :3], cells[:, 3], risk[first], {"weights": counts})
    )


def timed(rows, seed):
    return *population(rows, seed), {"time": np.arange(rows) // 7}


def grouped(rows, seed):
    """A tenth of the groups hold most rows. They are riskier, unknown to the model."""
    random = np.random.default_rng(seed)
    sizes = np.where(random.random(rows) < 0.1, 12, 1)
    groups = np.repeat(np.arange(rows), sizes)
    X = random.standard_normal((len(groups), 2))
    risk = expit(3 * X[:, 0] + (1.5 * (sizes > 1) + random.standard_normal(rows) - 1.5)[groups])
    return X, (random.random(len(groups)) < risk).astype(float), risk, {"groups": groups}


@pytest.mark.parametrize(
    ("draw", "runs", "least_decided"),
    [
        (independent, 200, 0.4),
        (tied, 60, 0.3),
        (counted, 60, 0.3),
        (timed, 60, 0.4),
        (grouped, 60, 0.5),
    ],
)
def test_true_error_rates_miss_their_targets_no_more_often_than_stated(draw, runs, least_decided):
    everyone, _, risk, _ = draw(100_000, 0)
    misses, decided = [], []
    for seed in range(1, runs + 1):
        X, y, _, roles = draw(3_000, seed)
        model = fit(X, y, thresholds=wish(0.15, 0.1), calibration_share=0.5, **roles)
        given = prediction(model, everyone).labels
        positive, negative = given == 2, given == 0
        misses.append(
            (1 - risk[positive]).sum() > 0.15 * positive.sum()
            or risk[negative].sum() > 0.1 * negative.sum()
        )
        decided.append((positive | negative).mean())
    assert np.mean(misses) <= 0.1
    assert np.mean(decided) > least_decided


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


def test_whole_groups_are_set_aside_and_sampling_weights_are_refused():
    X, y, _ = population(1_000, 2)
    found = fit(
        X.repeat(3, axis=0), y.repeat(3), groups=np.arange(3_000) // 3, thresholds=wish(0.2, 0.2)
    ).summary.certificate
    assert (found.calibration_rows, found.calibration_groups, found.largest_group) == (900, 300, 3)
    assert found.unit == "row"
    for options in (
        {"weights": np.full(1_000, 1.5)},
        {"weights": y + 1, "weight_kind": "sampling"},
    ):
        with pytest.raises(InputError, match="weights"):
            fit(X, y, thresholds=wish(0.2, 0.2), **options)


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
    training = Evidence(scores, np.arange(10_000) < 1_000, np.ones(10_000))
    calibration = Evidence(
        scores, (np.arange(10_000) < 2_000) | (np.arange(10_000) >= 2_400), np.ones(10_000)
    )
    band, certificate = certify(training, calibration, ByError(**wish(0.1, None)), (0.5, 1))
    assert binom.cdf(400, 10_000, 0.1) < 0.1 < binom.cdf(400, 2_400, 0.1)
    assert scores[2_400] < band.up < scores[2_000]
    assert certificate.positive.errors < 400


def test_clustered_rows_are_certified_only_as_groups():
    X, y, _ = population(600, 4)
    ids = np.arange(600) // 2
    options = {"cluster": ids, "covariance": {"cluster": "id"}, "thresholds": wish(0.3, 0.3)}
    for groups in (None, np.arange(600) // 3):
        with pytest.raises(InputError, match="not independent"):
            fit(X, y, groups=groups, **options)
    assert fit(X, y, groups=ids, **options).summary.certificate is not None
