"""Thresholds whose error rates hold with a stated confidence (Learn then Test).

The training rows alone fix a sequence of cuts for each side. Calibration rows test them in that
order, up to the first failure, which needs no correction for the number of tests.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, quantiles
from logitd.core.features.edges import roundest
from logitd.core.options import Band, ByError
from logitd.core.schema import Notice, Tolerant, Whole
from logitd.core.thresholds.risk_tests import BettingTest, BinomialTest, Evidence, RiskTest

_GRID = 200


class Side(Tolerant):
    certified: bool
    target: float | None
    rows: Whole = Field(
        description="Calibration rows given this label; if not certified, at the cut tried"
    )
    errors: Whole
    reason: str | None = None
    rows_needed: Whole | None = Field(None, description="About how many calibration rows would do")


class Certificate(Tolerant):
    confidence: float
    unit: Literal["row", "group"] = Field(
        "row", description="The rates hold for a random row; or for one of a random group"
    )
    calibration_rows: Whole
    calibration_groups: Whole | None = None
    largest_group: Whole | None = Field(None, description="It holds for groups up to this size")
    positive: Side
    negative: Side

    def notices(self) -> Iterator[Notice]:
        for name, side in (("positive", self.positive), ("negative", self.negative)):
            if side.target and not side.certified:
                message = f"no row will be labelled {name}: {side.reason}"
                yield Notice(code=f"{name}_not_certified", message=message)


@dataclass(frozen=True)
class _Plan:
    """One side's cuts, boldest last."""

    test: RiskTest
    cuts: Floats

    @classmethod
    def of(cls, test: RiskTest, training: Evidence, limit: float) -> "_Plan":
        """No cut is bolder than `limit`."""
        known = ~np.isnan(training.probabilities)
        cuts = np.array([limit, 0.5])
        if known.any():
            shares = np.linspace(0, 1, _GRID + 1)
            scores = np.unique(
                quantiles(training.probabilities[known], training.counts[known], shares)
            )
            cuts = np.append(cuts, _just_below(scores))
        return cls(test, np.unique(cuts)[:: -1 if test.label_is_positive else 1]).up_to(limit)

    def boldest(self, training: Evidence) -> float:
        """The boldest cut that met the target on the training rows."""
        rows, errors = training.count(self.cuts, label_is_positive=self.test.label_is_positive)
        meets = np.flatnonzero(errors <= self.test.target * rows)
        return float(self.cuts[meets[-1] if len(meets) else 0])

    def up_to(self, limit: float) -> "_Plan":
        kept = self.cuts >= limit if self.test.label_is_positive else self.cuts <= limit
        return _Plan(self.test, self.cuts[kept] if kept.any() else np.array([limit]))


def _just_below(scores: Floats) -> Floats:
    """Short numbers, which a person can copy. None equals a score, whose last digit may vary."""
    room = np.diff(scores, prepend=0)
    room[0] = min(room[0], room[1:2].min(initial=1))
    has_room = room > 1e-13 * scores
    return roundest((scores - room / 4)[has_room], (scores - room / 1_000)[has_room])


def certify(
    training: Evidence, calibration: Evidence, wish: ByError, seen: tuple[float, float]
) -> tuple[Band, Certificate]:
    """`training` holds out-of-fold scores, and `calibration` the served model's.

    `seen` is the range of the served model's scores on its own training rows.
    """
    largest = max(float(each.group_sizes().max(initial=1)) for each in (training, calibration))
    groups = None if calibration.groups is None else len(calibration.group_sizes())
    targets = {True: wish.max_error.among_positive, False: wish.max_error.among_negative}
    level = (1 - wish.confidence) / sum(target is not None for target in targets.values())
    plans = {}
    for side, target in targets.items():
        if target is not None:
            test: RiskTest = BinomialTest(side, target, level)
            if groups is not None and largest > 1:
                test = BettingTest(side, target, level, largest, groups)
            plans[side] = _Plan.of(test, training, _limit(test, wish, seen))
    if len(plans) == 2:
        pivot = _pivot(plans[True].boldest(training), plans[False].boldest(training))
        plans = {side: plan.up_to(pivot) for side, plan in plans.items()}
    unasked = None, Side(certified=False, target=None, rows=0, errors=0, reason="no target was set")
    (up, positive), (down, negative) = (
        _fixed_sequence_test(plans[side], training, calibration) if side in plans else unasked
        for side in (True, False)
    )
    certificate = Certificate(
        confidence=wish.confidence,
        calibration_rows=int(calibration.counts.sum()),
        calibration_groups=groups,
        largest_group=None if groups is None else int(largest),
        positive=positive,
        negative=negative,
    )
    return Band(up=up, down=down), certificate


def most_doubt(target: float) -> float:
    """Whatever the average allows, a row with a greater chance of error goes to a person."""
    return min(max(0.5, 2 * target), 1)


def _limit(test: RiskTest, wish: ByError, seen: tuple[float, float]) -> float:
    """The boldest cut that may be tried: within the caller's limit and the scores seen."""
    doubt = most_doubt(test.target)
    if test.label_is_positive:
        return max(round(1 - doubt, 15), seen[0], wish.up or 0)
    return min(doubt, seen[1], 1 if wish.down is None else wish.down)


def _pivot(positive_reach: float, negative_reach: float) -> float:
    """A cut that neither side crosses: as near to a half as holds neither back needlessly."""
    low, high = sorted((positive_reach, negative_reach))
    return min(max(0.5, low), high)


def _fixed_sequence_test(
    plan: _Plan, training: Evidence, calibration: Evidence
) -> tuple[float | None, Side]:
    test = plan.test
    cuts = plan.cuts[int(np.argmax(test.promise(training, plan.cuts))) :]
    # Risk is not monotone in the cut, so the sequence may never skip a failure.
    passed = len(list(takewhile(bool, test.verdicts(training, calibration, cuts))))
    last = cuts[[max(passed - 1, 0)]]
    (rows,), (errors,) = calibration.count(last, label_is_positive=test.label_is_positive)
    side = Side(certified=passed > 0, target=test.target, rows=int(rows), errors=int(errors))
    if passed:
        return float(last[0]), side
    return None, _explained(
        side, test, test.rows_needed([training, calibration], cuts[0]), calibration.counts.sum()
    )


def _explained(side: Side, test: RiskTest, rows_needed: float | None, rows_had: float) -> Side:
    """Why the side failed, and what would change that."""
    seen = f"of the {rows_had:,.0f} calibration rows"
    if isinstance(test, BettingTest):
        seen += f", in groups of up to {test.largest_group:,.0f}"
    seen += (
        f", {side.rows:,} would get this label, {side.errors:,} of them wrongly. "
        f"That can't show an error rate within {test.target}"
    )
    if rows_needed is not None and rows_needed < 2**53:
        # The training rows chose the cut, and so flatter it.
        needed = math.ceil(max(rows_needed, 2 * rows_had))
        reason = f"{seen}. At the rate seen so far, it would take about {needed:,} calibration rows"
        return side.model_copy(update={"reason": reason, "rows_needed": needed})
    fewest = math.ceil(math.log(test.level) / math.log1p(-test.target))
    reason = (
        f"{seen}. No threshold that may be used meets the target, so more data alone is unlikely "
        f"to help. Even with no errors, {fewest:,} of them would have to get this label"
    )
    return side.model_copy(update={"reason": reason})
