"""Each guarantee by simulation: true error rates miss their targets no more often than stated.

Each kind of rows comes with a control, in which logitd is not told what makes the rows special.
The control must miss far more often, which shows that the simulation can fail.
"""

from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from logitd.core.model.revise import revise
from logitd.core.options import ReviseOptions
from tests.core.helpers import dataset, fit, prediction


class Draw(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    #: Each row's true chance of being positive.
    risk: np.ndarray
    fields: dict


def drawn(random, X, logit, **fields):
    return Draw(X, (random.random(len(X)) < expit(logit)).astype(float), expit(logit), fields)


def kept(draw, rows, **fields):
    return Draw(draw.X[rows], draw.y[rows], draw.risk[rows], fields)


def independent(random, rows=3_000):
    """The true risk has a term that the model lacks, so its probabilities are not to be trusted."""
    X = random.standard_normal((rows, 3))
    return drawn(random, X, 2 * X[:, 0] + X[:, 1] + 0.8 * X[:, 1] * X[:, 2] - 0.5)


def tied(random, rows=3_000):
    draw = independent(random, rows)
    return draw._replace(X=draw.X.round())


def counted(random):
    draw = tied(random)
    _, first, counts = np.unique(
        np.c_[draw.X, draw.y], axis=0, return_index=True, return_counts=True
    )
    return kept(draw, first, weights=counts, weight_kind="frequency")


def subjects(random, sizes):
    """Large subjects are riskier, and each has a risk of its own. The model knows of neither."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    X = random.standard_normal((len(sizes), 2))[groups] + 0.3 * random.normal(size=(len(groups), 2))
    own = 0.3 * np.log(sizes) + 2 * random.standard_normal(len(sizes))
    return drawn(random, X, 3.5 * X[:, 0] + own[groups] - 1, groups=groups)


def equal_groups(random, rows=8_000):
    return subjects(random, np.full(rows // 20, 20))


def unequal_groups(random, rows=8_000):
    return subjects(random, random.geometric(0.1, rows // 10))


def heavy_tailed_groups(random, rows=8_000):
    return subjects(random, np.minimum(random.zipf(2, rows // 4), 60))


def rare_events(random, rows=60_000):
    X = random.standard_normal((rows, 2))
    return drawn(random, X, 2.5 * X[:, 0] + X[:, 1] - 2)


def few_negatives_kept(random):
    draw = rare_events(random, 20_000)
    rows = (draw.y == 1) | (random.random(len(draw.y)) < 1 / 20)
    return kept(draw, rows, weights=np.where(draw.y[rows], 1, 20), weight_kind="sampling")


def surveyed(random):
    """The chance of being asked varies by a factor of 30, and follows the outcome."""
    draw = independent(random, 30_000)
    weights = np.round(np.exp(random.uniform(0.7, 3.4, len(draw.y)) + 0.7 * draw.y))
    rows = random.random(len(draw.y)) < 1 / weights
    return kept(draw, rows, weights=weights[rows], weight_kind="sampling")


def later(random, rows=3_000):
    """From some time on, the first column tells less."""
    X = random.standard_normal((rows, 2))
    return drawn(random, X, 2 * X[:, 0] + X[:, 1])


def timed(random):
    X = random.standard_normal((6_000, 2))
    time = random.permutation(6_000)
    return drawn(random, X, np.where(time < 4_000, 4, 2) * X[:, 0] + X[:, 1], time=time // 7)


def true_rates(labels, risk):
    events, others = (np.bincount(labels, each, 3) for each in (risk, 1 - risk))
    rows = np.maximum(events + others, 1e-9)
    return {
        "among_positive": others[2] / rows[2],
        "among_negative": events[0] / rows[0],
        "missed": events[0] / events.sum(),
        "false_alarms": others[2] / others.sum(),
    }


def outcomes(train, population, runs, targets):
    """The share of runs in which a target is missed, and the mean share of rows decided."""
    everyone = population(np.random.default_rng(0), 200_000)
    if not isinstance(targets, dict):
        targets = dict(zip(("among_positive", "among_negative"), targets, strict=True))
    misses, decided = [], []
    for seed in range(1, runs + 1):
        model = train(np.random.default_rng(seed), {"max_error": targets})
        labels = prediction(model, everyone.X).labels
        rates = true_rates(labels, everyone.risk)
        misses.append(any(rates[name] > target for name, target in targets.items()))
        decided.append((labels != 1).mean())
    return np.mean(misses), np.mean(decided)


def fitting(sample, **changes):
    def train(random, wish):
        draw = sample(random)
        return fit(draw.X, draw.y, thresholds=wish, **draw.fields | changes)

    return train


AS_COUNTS = {"weight_kind": "frequency"}
CASES = {
    # The sample, its population, the least share decided, and what the control is told.
    "independent": (independent, independent, 0.45, None),
    "ties": (tied, tied, 0.35, None),
    "counts": (counted, tied, 0.35, None),
    "equal groups": (equal_groups, equal_groups, 0.45, {"groups": None}),
    "unequal groups": (unequal_groups, unequal_groups, 0.45, {"groups": None}),
    "heavy-tailed groups": (heavy_tailed_groups, heavy_tailed_groups, 0.3, {"groups": None}),
    "few negatives kept": (few_negatives_kept, rare_events, 0.6, AS_COUNTS),
    "survey weights": (surveyed, independent, 0.4, AS_COUNTS),
    "time": (timed, later, 0.4, {"time": None}),
}


@pytest.mark.parametrize("case", CASES)
def test_true_error_rates_miss_their_targets_no_more_often_than_stated(case):
    sample, population, least_decided, control = CASES[case]
    missed, decided = outcomes(fitting(sample), population, 100, (0.15, 0.1))
    assert missed <= 0.1
    assert decided > least_decided
    if control:
        assert outcomes(fitting(sample, **control), population, 30, (0.15, 0.1))[0] > 0.2


@pytest.mark.parametrize(
    "case", ["independent", "counts", "unequal groups", "few negatives kept", "survey weights"]
)
def test_shares_of_a_class_miss_their_targets_no_more_often_than_stated(case):
    sample, population, least_decided, control = CASES[case]
    targets = {"missed": 0.08, "false_alarms": 0.05}
    missed, decided = outcomes(fitting(sample), population, 100, targets)
    # The walk ends where the test is only just passed, so nearly all of the 10% may be spent.
    assert missed <= binom.ppf(0.95, 100, 0.1) / 100
    assert decided > least_decided
    if control:
        assert outcomes(fitting(sample, **control), population, 60, targets)[0] > 0.2


def test_all_four_targets_hold_together():
    """On each side, both targets are reached at about the same cut."""
    targets = {"among_positive": 0.15, "among_negative": 0.1, "missed": 0.1, "false_alarms": 0.08}
    missed, decided = outcomes(fitting(independent), independent, 100, targets)
    assert (missed <= 0.1, decided > 0.45) == (True, True)


@pytest.mark.parametrize("case", ["independent", "ties", "unequal groups", "few negatives kept"])
def test_the_share_left_to_people_is_within_their_capacity_and_near_it(case):
    sample, population, *_ = CASES[case]
    everyone = population(np.random.default_rng(0), 200_000).X
    models = (
        fitting(sample)(np.random.default_rng(seed), {"max_undecided": 0.2}) for seed in range(40)
    )
    shares = np.array([(prediction(each, everyone).labels == 1).mean() for each in models])
    assert (shares > 0.2).mean() <= 0.2
    assert shares.mean() > 0.15


def test_a_revision_is_certified_on_fresh_rows_alone():
    """The parent has many columns of noise, and so is far better on its own rows."""

    def wide(random, rows):
        X = random.standard_normal((rows, 40), np.float32)
        return drawn(random, X, 3 * X[:, 0])

    own = wide(np.random.default_rng(10**6), 250)
    parent = fit(own.X, own.y)

    def revising(rows_of):
        def train(random, wish):
            draw, seed = rows_of(random), int(random.integers(10**6))
            options = ReviseOptions(thresholds=wish, recalibrate="slope", seed=seed)
            return revise(parent, dataset(draw.X, draw.y), options)

        return train

    missed, decided = outcomes(revising(lambda random: wide(random, 2_000)), wide, 60, (0.15, 0.15))
    assert missed <= 0.1
    assert decided > 0.5
    # Less one row, the parent's own rows pass for fresh ones.
    assert outcomes(revising(lambda _: kept(own, slice(1, None))), wide, 20, (0.15, 0.15))[0] > 0.2


@pytest.mark.parametrize(("rows", "least_decided"), [(2_000, 0.3), (10_000, 0.5)])
def test_a_certificate_decides_most_of_what_the_best_cuts_would(rows, least_decided):
    """The best cuts decide 57%."""

    def five_columns(random, rows=rows):
        X = random.standard_normal((rows, 5))
        return drawn(random, X, 2 * X.sum(axis=1) / 5**0.5 - 1.5)

    assert outcomes(fitting(five_columns), five_columns, 60, (0.2, 0.05))[1] >= least_decided
