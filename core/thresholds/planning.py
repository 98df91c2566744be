"""Which cuts to test, in what order, and with how much of the confidence.

All of it is settled on the training rows alone. So a poor plan costs power, and never validity.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from logitd.core.arrays import Floats, quantiles
from logitd.core.features.edges import roundest
from logitd.core.threshold_options import ByError
from logitd.core.thresholds.risk_test import Evidence, Labelling

_GRID = 200
# A small training part may have few errors by luck. Where its scores forecast more, that forecast
# counts as much as so many errors seen.
_FORECAST_ERRORS = 10
# The shares of 1 - confidence that one of two sides may get. Each keeps a fair chance.
_SHARES = (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.9)


@dataclass(frozen=True)
class Plan:
    """One side's tests."""

    label_is_positive: bool
    target: float
    #: The boldest last.
    cuts: Floats
    #: The chance of a false certificate that this side may take.
    level: float

    def on(self, evidence: Evidence) -> Labelling:
        return Labelling.of(evidence, self.cuts, label_is_positive=self.label_is_positive)

    def up_to(self, limit: float) -> "Plan":
        kept = self.cuts >= limit if self.label_is_positive else self.cuts <= limit
        return replace(self, cuts=self.cuts[kept] if kept.any() else np.array([limit]))


def plans_for(
    training: Evidence, growth: float, wish: ByError, seen: tuple[float, float]
) -> list[Plan]:
    """`training` holds out-of-fold scores, and there are `growth` times as many rows to test on.

    `seen` is the range of the served model's scores on its own training rows.
    """
    targets = {True: wish.max_error.among_positive, False: wish.max_error.among_negative}
    grid, level = _grid(training), 1 - wish.confidence
    plans = []
    for side, target in targets.items():
        if target is not None:
            limit = _limit(side, target, wish, seen)
            cuts = np.union1d(grid, [limit])[:: -1 if side else 1]
            plans.append(Plan(side, target, cuts, level).up_to(limit))
    if len(plans) == 1:
        return [_Outlook(plans[0], training, growth).walk(level)]
    pivot = _pivot(*(_boldest(plan, training) for plan in plans))
    one, other = (_Outlook(plan.up_to(pivot), training, growth) for plan in plans)
    share = max(_SHARES, key=lambda own: one.worth(own * level) + other.worth((1 - own) * level))
    return [one.walk(share * level), other.walk((1 - share) * level)]


def most_doubt(target: float) -> float:
    """Whatever the average allows, a row with a greater chance of error goes to a person."""
    return min(max(0.5, 2 * target), 1)


def _limit(
    label_is_positive: bool, target: float, wish: ByError, seen: tuple[float, float]
) -> float:
    """The boldest cut that may be tried: within the caller's limit and the scores seen."""
    doubt = most_doubt(target)
    if label_is_positive:
        return max(round(1 - doubt, 15), seen[0], wish.up or 0)
    return min(doubt, seen[1], 1 if wish.down is None else wish.down)


def _grid(training: Evidence) -> Floats:
    """A half, and cuts at even shares of the rows."""
    if not (known := ~np.isnan(training.probabilities)).any():
        return np.array([0.5])
    shares = np.linspace(0, 1, _GRID + 1)
    scores = np.unique(quantiles(training.probabilities[known], training.counts[known], shares))
    return np.append(_just_below(scores), 0.5)


def _just_below(scores: Floats) -> Floats:
    """Short numbers, which a person can copy. None equals a score, whose last digit may vary."""
    room = np.diff(scores, prepend=0)
    room[0] = min(room[0], room[1:2].min(initial=1))
    has_room = room > 1e-13 * scores
    return roundest((scores - room / 4)[has_room], (scores - room / 1_000)[has_room])


def _boldest(plan: Plan, training: Evidence) -> float:
    """The boldest cut that met the target on the training rows."""
    meets = np.flatnonzero(~(plan.on(training).error_rates() > plan.target))
    return float(plan.cuts[meets[-1] if len(meets) else 0])


def _pivot(positive_reach: float, negative_reach: float) -> float:
    """A cut that neither side crosses: as near to a half as holds neither back needlessly."""
    low, high = sorted((positive_reach, negative_reach))
    return min(max(0.5, low), high)


@dataclass
class _Outlook:
    """How one side's tests are likely to go."""

    plan: Plan
    training: Evidence
    growth: float

    @cached_property
    def _labelling(self) -> Labelling:
        return self.plan.on(self.training)

    @cached_property
    def _z_values(self) -> Floats:
        """What each cut's test should come to on the calibration rows."""
        from scipy.special import ndtri  # Slow to load.

        labelling, target, weights = self._labelling, self.plan.target, self.training.weights
        chances = np.nan_to_num(self.training.probabilities)
        doubts = 1 - chances if self.plan.label_is_positive else chances
        seen, forecast = (labelling.total(weights * each) for each in (labelling.is_wrong, doubts))
        balance = labelling.balance(target)
        trust = _FORECAST_ERRORS * balance.loss_size / (1 - target)
        surplus = np.maximum(forecast * (seen + trust) / (forecast + trust) - seen, 0)
        expected = balance.expecting(
            self.growth * np.maximum(balance.gains - target * surplus, 0),
            self.growth * np.maximum(balance.losses + (1 - target) * surplus, 0),
        )
        return np.asarray(-ndtri(expected.p_value().clip(1e-300, 1 - 1e-16)))

    @cached_property
    def _start(self) -> int:
        """The cut that is most likely to pass."""
        return int(np.argmax(self._z_values))

    def walk(self, level: float) -> Plan:
        return replace(self.plan, cuts=self.plan.cuts[self._start :], level=level)

    def worth(self, level: float) -> float:
        """The root of the weight that it should come to label, so that a small side counts too."""
        from scipy.special import ndtr, ndtri

        # The forecast is as unsure as the training rows are few.
        chances = ndtr((self._z_values[self._start :] + ndtri(level)) / np.sqrt(1 + self.growth))
        reach = self._labelling.total(self.training.weights)[self._start :] ** 0.5
        return float(np.diff(reach, prepend=0) @ np.minimum.accumulate(chances))
