"""The live verdicts by simulation. Each is read after every batch, as an alert rule would."""

import numpy as np
import pytest

from logitd.core.thresholds.rates import AMONG_NEGATIVE, MISSED
from logitd.core.thresholds.sequential import NEGATIVE, PENDING, POSITIVE, Checks, LiveRate, Sample

LEVEL, TARGET, BLOCK = 0.1, 0.05, 16


def checks_of(errors, size=BLOCK, years=1.0, pending_errors=0, pending_rights=0):
    """Of rows labelled negative, in blocks that lie evenly in time."""
    counts = np.zeros((len(errors), 3, 4))
    counts[:, 0, POSITIVE] = errors - pending_errors
    counts[:, 0, NEGATIVE] = size - errors - pending_rights
    counts[:, 0, PENDING] = pending_errors + pending_rights
    return timed(counts, [1.0, 1, 1], years)


def timed(counts, chances, years=1.0):
    days = np.linspace(0, 365 * years, len(counts) + 1)[1:]
    return Checks(
        np.arange(len(days)),
        days,
        counts,
        np.tile(chances, (len(days), 1)),
        np.ones((len(days), 3), bool),
    )


def verdict(checks, blocks=None, rate=AMONG_NEGATIVE, target=TARGET, effect=1.0):
    return LiveRate(rate, target, Checks._make(e[:blocks] for e in checks), effect).verdict(LEVEL)


def delay(checks, start, **fields):
    """In blocks. A verdict of `broken` stays, so the first can be bisected for."""
    low, high = start, len(checks.days)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (
            (low, middle) if verdict(checks, middle, **fields) == "broken" else (middle, high)
        )
    return high - start


def randoms(runs):
    return map(np.random.default_rng, range(runs))


@pytest.mark.parametrize(
    ("checks", "size", "target"),
    [(25_000, BLOCK, 0.05), (1_000_000, 100, 0.05), (25_000, BLOCK, 0.3), (200_000, 100, 0.005)],
)
def test_a_year_at_the_target_is_seldom_called_broken(checks, size, target):
    years = (checks_of(each.binomial(size, target, checks // size), size) for each in randoms(500))
    assert np.mean([verdict(each, target=target) == "broken" for each in years]) <= LEVEL


@pytest.mark.parametrize("good_years", [0, 1, 8])
def test_a_doubled_rate_is_caught_within_350_checks_however_long_the_good_run(good_years):
    good, delays = good_years * 25_000 // BLOCK, []
    for random in randoms(200):
        errors = random.binomial(BLOCK, np.repeat([0.04, 0.1], [good, 200]))
        delays.append(BLOCK * delay(checks_of(errors, years=len(errors) * BLOCK / 25_000), good))
    assert np.median(delays) <= 350


@pytest.mark.parametrize(
    ("rate", "least", "most"), [(0.06, 0, LEVEL), (0.05, 0, LEVEL), (0.035, 0.9, 1)]
)
def test_holds_is_said_only_below_the_target(rate, least, most):
    def is_ever_said(checks):
        return any(verdict(checks, end) == "holds" for end in range(5, len(checks.days), 30))

    years = (checks_of(each.binomial(BLOCK, rate, 25_000 // BLOCK)) for each in randoms(60))
    assert least <= np.mean(list(map(is_ever_said, years))) <= most


def test_the_start_of_a_rise_is_found():
    runs = (checks_of(e.binomial(BLOCK, np.repeat([0.03, 0.15], [900, 300]))) for e in randoms(30))
    onsets = [LiveRate(AMONG_NEGATIVE, TARGET, each).onset(LEVEL) for each in runs]
    assert 890 < min(onsets) <= max(onsets) < 910


def test_holds_lapses_soon_after_a_rise_that_is_too_small_to_be_called_broken():
    runs = (
        checks_of(e.binomial(BLOCK, np.repeat([0.02, 0.06], [1_500, 400]))) for e in randoms(40)
    )
    assert [(verdict(each, 1_500), verdict(each)) for each in runs].count(("holds", "holds")) <= 8


@pytest.mark.parametrize(("rate", "wrong_verdict"), [(0.05, "broken"), (0.06, "holds")])
def test_neither_verdict_is_swayed_by_which_outcomes_come(rate, wrong_verdict):
    """Errors, or right answers, are reported more often and sooner. Ignoring the rest fails."""
    found, naive = [], []
    for random in randoms(60):
        errors = random.binomial(BLOCK, rate, 1_500)
        silent = np.linspace(0.5, 1, 1_500)
        if wrong_verdict == "broken":
            pending = {"pending_rights": random.binomial(BLOCK - errors, silent)}
        else:
            pending = {"pending_errors": random.binomial(errors, silent)}
        checks = checks_of(errors, **pending)
        found.append(verdict(checks))
        checks.counts[:, :, PENDING] = 0
        naive.append(verdict(checks))
    assert found.count(wrong_verdict) <= 6 < 50 < naive.count(wrong_verdict)


def audited_events(random, missed, blocks=1_500):
    """Of a block's 40 events, 2% of the cleared and 10% of the flagged are checked."""
    chances, shares = [0.02, 1, 0.1], np.array([missed, 0.2, 0.8 - missed])
    counts = np.zeros((blocks, 3, 4))
    counts[:, :, POSITIVE] = random.binomial(random.multinomial(40, shares, blocks), chances)
    return timed(counts, chances)


def test_the_share_missed_weighs_each_row_by_its_chance_of_being_checked():
    def verdicts(missed):
        return [verdict(audited_events(e, missed), rate=MISSED, target=0.1) for e in randoms(200)]

    at_the_target = verdicts(0.1)
    assert max(at_the_target.count("broken"), at_the_target.count("holds")) <= 20
    assert (verdicts(0.25).count("broken"), verdicts(0.03).count("holds") > 170) == (200, True)
    seen = LiveRate(MISSED, 0.1, audited_events(np.random.default_rng(0), 0.25, 9_000))
    assert seen.summary("broken", "").error_rate == pytest.approx(0.25, abs=0.02)


def test_a_subjects_rows_count_for_less():
    def verdicts(random):
        sizes = random.geometric(0.2, 5_000)
        subjects = np.repeat(np.arange(5_000), sizes)[: 1_400 * BLOCK]
        wrong = (random.random(5_000) < TARGET)[subjects]
        recent = subjects[-5_000:], np.zeros(5_000, int), 2.0 * wrong[-5_000:] - 1, np.ones(5_000)
        effect = Sample(*recent).design_effect(AMONG_NEGATIVE, TARGET)
        checks = checks_of(wrong.reshape(-1, BLOCK).sum(axis=1))
        return verdict(checks, effect=effect), verdict(checks)

    told, untold = zip(*map(verdicts, randoms(100)), strict=True)
    assert told.count("broken") <= 10 < 90 < untold.count("broken")
