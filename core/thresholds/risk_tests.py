"""Tests that the error rate among the rows which a cut labels is below a target."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask

# The stake that would lose all on the worst possible group is never reached; this share of it is.
_BOLDEST_STAKE = 0.9


@dataclass(frozen=True)
class Evidence:
    """Scored rows whose class is known."""

    #: NaN for a row that gets no label, whatever the cut.
    probabilities: Floats
    positive: Mask
    counts: Floats
    #: Numbered from 0 in a random order. None where the rows are independent.
    groups: Ints | None = None

    def count(self, cuts: Floats, *, label_is_positive: bool) -> tuple[Floats, Floats]:
        """How many rows each cut gives the label, and how many of them wrongly."""
        known = np.flatnonzero(~np.isnan(self.probabilities))
        order = known[np.argsort(self.probabilities[known])]
        below = np.searchsorted(self.probabilities[order], cuts)

        def labelled(counts: Floats) -> Floats:
            running = np.append(0, np.cumsum(counts[order]))
            return np.asarray(running[-1] - running[below] if label_is_positive else running[below])

        return labelled(self.counts), labelled(self.counts * (self.positive != label_is_positive))

    def group_sizes(self) -> Floats:
        return (
            self.counts
            if self.groups is None
            else np.bincount(self.groups, self.counts).astype(float)
        )


def is_rate_below(errors: Floats, rows: Floats, target: float, level: float) -> Mask:
    from scipy.special import betaincc  # Slow to load, and only certificates need it.

    # The binomial distribution function, for counts of any size.
    chance = betaincc(errors + 1, np.maximum(rows - errors, 1e-300), target)
    return np.asarray((chance <= level) & (errors < rows))


@dataclass(frozen=True)
class BinomialTest:
    """The exact test, for independent rows."""

    label_is_positive: bool
    target: float
    level: float

    def promise(self, training: Evidence, cuts: Floats) -> Floats:
        """The higher, the more likely a cut is to pass."""
        rows, errors = training.count(cuts, label_is_positive=self.label_is_positive)
        margin = (self.target - (errors + 1) / (rows + 2)) * np.sqrt(rows)
        return np.where(rows > 0, margin, -np.inf)

    def verdicts(self, training: Evidence, calibration: Evidence, cuts: Floats) -> Iterable[bool]:
        rows, errors = calibration.count(cuts, label_is_positive=self.label_is_positive)
        return list(is_rate_below(errors, rows, self.target, self.level).tolist())

    def rows_needed(self, seen: Sequence[Evidence], cut: float) -> float | None:
        """About how many calibration rows would pass, at the error rate seen so far."""
        found = [
            each.count(np.array([cut]), label_is_positive=self.label_is_positive) for each in seen
        ]
        rows, errors = np.sum(found, axis=0).ravel()
        sizes = np.unique(np.geomspace(1, 1e9, 1_000).round())
        enough = sizes[
            is_rate_below(np.round(sizes * errors / max(rows, 1)), sizes, self.target, self.level)
        ]
        if not errors < self.target * rows or not len(enough):
            return None
        return float(enough[0] * sum(each.counts.sum() for each in seen) / rows)


@dataclass(frozen=True)
class BettingTest:
    """For rows in groups (Waudby-Smith and Ramdas 2024).

    A group's gain is the errors that the target allows its labelled rows, less those made. The
    rate for rows is below the target just if the mean gain is above zero. If it is not, wealth that
    is staked on the gains reaches 1 / level with a chance of at most level (Ville's inequality).
    """

    label_is_positive: bool
    target: float
    level: float
    #: No group has more rows, which bounds what one group can lose.
    largest_group: float
    calibration_groups: int

    def _gains(self, evidence: Evidence, cut: float) -> Floats:
        assert evidence.groups is not None
        chances = evidence.probabilities
        labelled = chances >= cut if self.label_is_positive else chances < cut
        wrong = evidence.positive != self.label_is_positive
        return np.bincount(
            evidence.groups, (self.target - wrong) * labelled * evidence.counts
        ).astype(float)

    @property
    def _highest_stake(self) -> float:
        return _BOLDEST_STAKE / ((1 - self.target) * self.largest_group)

    def _stake(self, gains: Floats) -> float:
        """The best stake for a test that only just passes, judged by the training groups' gains."""
        spread = self.calibration_groups * float(np.mean(gains**2))
        return min(math.sqrt(-2 * math.log(self.level) / max(spread, 1e-300)), self._highest_stake)

    def promise(self, training: Evidence, cuts: Floats) -> Floats:
        """By how many standard deviations the log of the final wealth should clear its bar."""

        def margin(gains: Floats) -> float:
            growth, groups = np.log1p(self._stake(gains) * gains), self.calibration_groups
            spread = math.sqrt(groups * np.mean(growth**2))
            return (groups * growth.mean() + math.log(self.level)) / spread if spread else -math.inf

        return np.array([margin(self._gains(training, cut)) for cut in cuts])

    def verdicts(self, training: Evidence, calibration: Evidence, cuts: Floats) -> Iterable[bool]:
        for cut in cuts:
            stake = self._stake(self._gains(training, cut))
            wealth = np.cumsum(np.log1p(stake * self._gains(calibration, cut)))
            yield bool(wealth.max(initial=0) >= -math.log(self.level))

    def rows_needed(self, seen: Sequence[Evidence], cut: float) -> float | None:
        gains = np.concatenate([self._gains(each, cut) for each in seen])
        if not gains.sum() > 0:
            return None
        kelly = min(gains.sum() / (gains @ gains), self._highest_stake)
        growth = float(np.log1p(kelly * gains).sum())
        rows = sum(float(each.counts.sum()) for each in seen)
        return -math.log(self.level) * rows / growth if growth > 0 else None


RiskTest = BinomialTest | BettingTest
