"""Whether a certificate holds in service, by tests that may be read at any time.

A checked decision has an excess: 1 - target if it is an error, and -target if it is right, times
its weight. At the target the excess has a mean of zero, so betting on it is a fair game, and a
large gain is evidence against the target (an e-process). For equal weights, the gain is the
likelihood ratio of other odds of an error against the target's.

`broken` is Page's CUSUM of the bet on doubled odds, which forgets a good run however long it was.
`holds` bets on lower odds, over recent decisions. A pending row counts against either verdict, so
neither gain is ever above what all outcomes would give, in whatever order they come.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask, ratio
from logitd.core.thresholds.bands import LABELS
from logitd.core.thresholds.rates import Rate
from logitd.core.thresholds.recheck import MOST_PENDING, SideCheck, Verdict

#: What is known of a decision's class. One that is unseen had no chance of being checked.
STATES = NEGATIVE, POSITIVE, PENDING, UNSEEN = range(4)
_WORSE_ODDS, _BETTER_ODDS = 2.0, (0.5, 0.8, 0.92)
# The limit is level up to the checks that bring so many errors a year, at the target. It then rises
# by this power of their number, so that all further checks add only a third to the false alarms.
_LEVEL_ERRORS, _POWER = 1_250, 4
# A CUSUM overshoots its limit, so it has this share of the false alarms that Wald's formula gives
# (Siegmund, 1985). The simulations in the tests bear that out.
_OVERSHOOT = 0.52
# `holds` rests on the last week, or on the checks that would bring so many errors if that is more.
_RECENT_DAYS, _RECENT_ERRORS = 7, 1_000
# It lapses once the latest decisions have lost so many nats.
_LAPSE = 4
_YEAR = 365


class Checks(NamedTuple):
    """The decisions that were chosen for checking, counted in small blocks, in their order."""

    #: What each block is known by, and when it ended.
    numbers: Floats
    days: Floats
    #: By block, label and state.
    counts: Floats
    #: By block and label: the chance of being checked, and whether the outcomes are due yet.
    chances: Floats
    is_due: Mask


class Sample(NamedTuple):
    """Some recent checked decisions that have a class, which show how alike a subject's are."""

    subjects: Ints
    labels: Ints
    sign: Floats
    weights: Floats

    def design_effect(self, rate: Rate, target: float) -> float:
        """Until errors show otherwise, all of a subject's rows are taken to be right or wrong."""
        is_own, is_of_class = self.labels == LABELS.index(rate.label), self.sign == -rate.sign
        counted = is_of_class if rate.is_of_class else is_own
        if not counted.any():
            return 1.0
        subjects = np.unique(self.subjects[counted], return_inverse=True)[1]
        weights = self.weights[counted] if rate.is_of_class else np.ones(len(subjects))
        excess = weights * ((is_own & is_of_class)[counted] - target)
        unseen, size = weights.max() ** 2, np.square(np.bincount(subjects)).sum() / len(subjects)
        together = np.square(np.bincount(subjects, excess)).sum() + unseen * size
        return max(float(together / (excess @ excess + unseen)), 1.0)


class _Outcomes(NamedTuple):
    #: By block; and by block and label, the other rows that the rate is a share of.
    errors: Floats
    rights: Floats


@dataclass(frozen=True)
class LiveRate:
    rate: Rate
    target: float
    checks: Checks
    design_effect: float = 1.0

    @cached_property
    def _own(self) -> int:
        return LABELS.index(self.rate.label)

    @cached_property
    def _due(self) -> Checks:
        is_due = self.checks.is_due
        due = is_due.all(axis=1) if self.rate.is_of_class else is_due[:, self._own]
        return Checks._make(each[due] for each in self.checks)

    @cached_property
    def _weights(self) -> Floats:
        chances = self._due.chances
        return 1 / np.where((chances > 0) & self.rate.is_of_class, chances, 1)

    @cached_property
    def _may_be_right(self) -> Mask:
        """The labels whose rows count, if they are no errors."""
        return np.asarray((np.arange(3) == self._own) != self.rate.is_of_class)

    @cached_property
    def known(self) -> _Outcomes:
        wrong = POSITIVE if self.rate.label == "negative" else NEGATIVE
        right = wrong if self.rate.is_of_class else NEGATIVE + POSITIVE - wrong
        counts = self._due.counts
        return _Outcomes(counts[:, self._own, wrong], counts[:, :, right] * self._may_be_right)

    @cached_property
    def _unknown(self) -> Floats:
        counts = self._due.counts
        if self.rate.is_of_class:
            return np.asarray(counts[:, :, PENDING] + counts[:, :, UNSEEN])
        return np.asarray(counts[:, :, PENDING] * self._may_be_right)

    @cached_property
    def _at_best(self) -> _Outcomes:
        return self.known._replace(rights=self.known.rights + self._unknown * self._may_be_right)

    @cached_property
    def _at_worst(self) -> _Outcomes:
        return self.known._replace(errors=self.known.errors + self._unknown[:, self._own])

    @cached_property
    def _sizes(self) -> Floats:
        """The weights on a scale at which no one decision can lose a whole bet."""
        weights = self._weights
        scale = np.maximum(weights[:, self._own], 2 * self.target * weights.max(axis=1))
        return np.asarray(weights / scale[:, None])

    def _totals(self, outcomes: _Outcomes, weights: Floats) -> tuple[Floats, Floats]:
        """By block: the errors, and all that the rate is a share of."""
        errors = outcomes.errors * weights[:, self._own]
        return errors, errors + (outcomes.rights * weights).sum(axis=1)

    @cached_property
    def _checks_so_far(self) -> Floats:
        return np.append(
            0, self._totals(self._at_best, self._sizes)[1].cumsum() / self.design_effect
        )

    def _gains(self, odds: float, outcomes: _Outcomes) -> Floats:
        """The log of the bet's wealth, at the start and after each block."""
        stakes = self._sizes * self._stake(odds)
        gains = outcomes.errors * np.log1p(stakes[:, self._own] * (1 - self.target))
        gains += (outcomes.rights * np.log1p(-stakes * self.target)).sum(axis=1)
        return np.append(0, gains.cumsum() / self.design_effect)

    def _stake(self, odds: float) -> float:
        return (odds - 1) / (1 + (odds - 1) * self.target)

    def _limits(self, odds: float, level: float) -> Floats:
        """After each block: the gain, from any start, that a year at the target seldom reaches."""
        target, stake, days = self.target, self._stake(odds), self._due.days
        drift = -target * np.log1p(stake * (1 - target)) - (1 - target) * np.log1p(-stake * target)
        in_year = self._checks_so_far[1:] - self._checks_so_far[days.searchsorted(days - _YEAR)]
        usual = _LEVEL_ERRORS / target
        starts = 1 + _OVERSHOOT * drift * usual * _POWER / (_POWER - 1)
        return np.asarray(np.log(starts / level) + _POWER * np.log(np.maximum(in_year / usual, 1)))

    def _alarm(self, level: float) -> Floats:
        """After each block: the CUSUM, as a share of its limit."""
        gains = self._gains(_WORSE_ODDS, self._at_best)
        return np.asarray(
            (gains - np.minimum.accumulate(gains))[1:] / self._limits(_WORSE_ODDS, level)
        )

    def onset(self, level: float) -> int:
        """Where it is broken: the block with which the rise most likely began."""
        alarm = self._alarm(level)
        calm = np.flatnonzero(alarm[: np.argmax(alarm >= 1)] == 0)
        return int(self._due.numbers[calm.max(initial=-1) + 1])

    def verdict(self, level: float) -> Verdict:
        """Either verdict is wrongly given, within a year, with a chance of at most `level`."""
        if not len(self._due.days):
            return "unclear"
        if (alarm := self._alarm(level)).max() >= 1:
            return "broken"
        each = level / len(_BETTER_ODDS)
        is_shown = alarm[-1] < 0.5 and any(self._shows(odds, each) for odds in _BETTER_ODDS)
        return "holds" if is_shown else "unclear"

    def _shows(self, odds: float, level: float) -> bool:
        """Half the level goes to the bet from the very start, which needs far less evidence."""
        days, so_far = self._due.days, self._checks_so_far
        start = min(
            days.searchsorted(days[-1] - _RECENT_DAYS),
            so_far.searchsorted(so_far[-1] - _RECENT_ERRORS / self.target),
        )
        sure, hoped = (self._gains(odds, each)[start:] for each in (self._at_worst, self._at_best))
        if hoped.max() - hoped[-1] > _LAPSE:
            return False
        from_start = not start and sure[-1] >= -np.log(level / 2)
        return bool(from_start or sure[-1] - sure.min() >= self._limits(odds, level / 2)[-1])

    def summary(self, verdict: Verdict, finding: str) -> SideCheck:
        errors, known = (each.sum() for each in self._totals(self.known, np.ones((1, 3))))
        pending = self._unknown.sum()
        seen = f"{errors:,.0f} of {known:,.0f} checked rows were wrong"
        if self.rate.is_of_class:
            seen = f"{errors:,.0f} of {known:,.0f} {self.rate.wronged} rows that were checked"
            seen += f" had been labelled {self.rate.label}"
        seen += f", and {pending:,.0f} more have no outcome" * bool(pending)
        weighed = self._totals(self.known, self._weights)
        is_skewed = self.rate.is_of_class and pending > MOST_PENDING * self._due.counts.sum()
        return SideCheck(
            target=self.target,
            rows=round(known + pending),
            errors=round(errors),
            error_rate=None if is_skewed else ratio(weighed[0].sum(), weighed[1].sum()),
            pending=round(pending),
            verdict=verdict,
            reason=f"{seen}. {finding}",
        )

    def course(self, most: int) -> list[tuple[float, float, float]]:
        """For stretches of about equal checks: the last day, the rows known, and their rate."""
        errors, totals = self._totals(self.known, self._weights)
        rows = self._totals(self.known, np.ones((1, 3)))[1]
        # Fewer than ten errors in a stretch would draw little but noise.
        size = max(rows.sum() / most, 10 / self.target)
        stretch = np.minimum((rows.cumsum() - rows) // size, max(rows.sum() // size - 1, 0))
        starts = np.flatnonzero(np.diff(stretch, prepend=-1))
        ends = self._due.days[np.append(starts, len(rows))[1:] - 1]
        sums = (np.add.reduceat(each, starts) for each in (rows, errors, totals))
        found = zip(ends, *sums, strict=True) if len(rows) else ()
        return [(day, known, wrong / total) for day, known, wrong, total in found if total]
