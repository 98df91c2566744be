"""Which cuts to test, in what order, and with how much of the confidence.

All of it is settled on the training rows alone. So a poor plan costs power, and never validity.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from logitd.core.arrays import Floats, quantiles
from logitd.core.features.edges import roundest
from logitd.core.threshold_options import ByError
from logitd.core.thresholds.rates import RATES, Rate
from logitd.core.thresholds.risk_test import Balance, Evidence, Labelling

_GRID = 200
# A small training part may have few errors by luck. Where its scores forecast more, that forecast
# counts as much as so many errors seen.
_FORECAST_ERRORS = 10
# The shares of 1 - confidence that one of two sides may get. Each keeps a fair chance.
_SHARES = (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.9)


@dataclass(frozen=True)
class Plan:
    """One side's tests. A cut passes if all its targets do, so they need not share the level."""

    targets: dict[Rate, float]
    #: The boldest last.
    cuts: Floats
    #: The chance of a false certificate that this side may take.
    level: float

    @property
    def label(self) -> str:
        return next(iter(self.targets)).label

    def on(self, evidence: Evidence) -> Iterator[tuple[Labelling, float]]:
        """For each of its targets."""
        for rate, target in self.targets.items():
            yield Labelling.of(evidence, rate, self.cuts), target

    def up_to(self, limit: float) -> Plan:
        kept = self.cuts >= limit if self.label == "positive" else self.cuts <= limit
        return replace(self, cuts=self.cuts[kept] if kept.any() else np.array([limit]))


def plans_for(
    training: Evidence, growth: float, wish: ByError, seen: tuple[float, float]
) -> list[Plan]:
    """`training` holds out-of-fold scores, and there are `growth` times as many rows to test on.

    `seen` is the range of the served model's scores on its own training rows.
    """
    asked = {rate: own for rate in RATES if (own := getattr(wish.max_error, rate.option))}
    level, plans = 1 - wish.confidence, []
    for label, way in (("positive", -1), ("negative", 1)):
        if targets := {rate: own for rate, own in asked.items() if rate.label == label}:
            limit = _limit(label, targets, wish, seen)
            cuts = np.union1d(_grid(training, targets), [limit])[::way]
            plans.append(Plan(targets, cuts, level).up_to(limit))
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
    label: str, targets: dict[Rate, float], wish: ByError, seen: tuple[float, float]
) -> float:
    """The boldest cut that may be tried: within the caller's limit and the scores seen.

    A share of a class says nothing of one row's chance. With rare events, most alarms are false.
    """
    doubt = min(1 if rate.is_of_class else most_doubt(own) for rate, own in targets.items())
    if label == "positive":
        return max(round(1 - doubt, 15), seen[0], wish.up or 0)
    return min(doubt, seen[1], 1 if wish.down is None else wish.down)


def _grid(training: Evidence, targets: dict[Rate, float]) -> Floats:
    """A half, and cuts at even shares of the rows, and of the tail of a class that has a target."""
    known, even = ~np.isnan(training.probabilities), np.linspace(0, 1, _GRID + 1)
    stretches = [(known, even)]
    for rate in (each for each in targets if each.is_of_class):
        tail = even[::2] * min(2 * targets[rate], 1)
        of_class = known & (training.sign == -rate.sign)
        stretches.append((of_class, 1 - tail if rate.label == "positive" else tail))
    scores = [
        quantiles(training.probabilities[rows], training.counts[rows], shares)
        for rows, shares in stretches
        if rows.any()
    ]
    return np.append(_just_below(np.unique(np.concatenate(scores))) if scores else [], 0.5)


def _just_below(scores: Floats) -> Floats:
    """Short numbers, which a person can copy. None equals a score, whose last digit may vary."""
    room = np.diff(scores, prepend=0)
    room[0] = min(room[0], room[1:2].min(initial=1))
    has_room = room > 1e-13 * scores
    return roundest((scores - room / 4)[has_room], (scores - room / 1_000)[has_room])


def _boldest(plan: Plan, training: Evidence) -> float:
    """The boldest cut that met the targets on the training rows."""
    fails = [labelling.error_rates() > target for labelling, target in plan.on(training)]
    meets = np.flatnonzero(~np.any(fails, axis=0))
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
    def _labellings(self) -> list[tuple[Labelling, float]]:
        return list(self.plan.on(self.training))

    @cached_property
    def _z_values(self) -> Floats:
        """What each cut's test should come to on the calibration rows."""
        from scipy.special import ndtri  # Slow to load.

        worst = np.max([self._expected(*each).p_value() for each in self._labellings], axis=0)
        return np.asarray(-ndtri(worst.clip(1e-300, 1 - 1e-16)))

    def _expected(self, labelling: Labelling, target: float) -> Balance:
        chances, weights = np.nan_to_num(self.training.probabilities), self.training.weights
        doubts = 1 - chances if self.plan.label == "positive" else chances
        seen, forecast = (labelling.total(weights * each) for each in (labelling.is_wrong, doubts))
        balance = labelling.balance(target)
        trust = _FORECAST_ERRORS * balance.loss_size / (1 - target)
        surplus = np.maximum(forecast * (seen + trust) / (forecast + trust) - seen, 0)
        return balance.expecting(
            self.growth * np.maximum(balance.gains - target * surplus, 0),
            self.growth * np.maximum(balance.losses + (1 - target) * surplus, 0),
        )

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
        reach = self._labellings[0][0].total(self.training.weights)[self._start :] ** 0.5
        return float(np.diff(reach, prepend=0) @ np.minimum.accumulate(chances))
