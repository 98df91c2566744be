"""Thresholds whose error rates hold with a stated confidence (Learn then Test).

The training rows alone fix a sequence of cuts for each side. Calibration rows test them in that
order, up to the first failure, which needs no correction for the number of tests.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from logitd.core.arrays import finite
from logitd.core.schema import Notice, Tolerant, Whole
from logitd.core.threshold_options import Band, ByError
from logitd.core.thresholds.planning import Plan, plans_for
from logitd.core.thresholds.risk_test import Evidence


class Side(Tolerant):
    certified: bool
    target: float | None
    rows: Whole = Field(
        description="Calibration rows given this label; if not certified, at the cut tried"
    )
    errors: Whole
    error_rate: float | None = Field(None, description="Among those rows, with their weights")
    level: float | None = Field(None, description="Its share of 1 - confidence")
    reason: str | None = None
    rows_needed: Whole | None = Field(None, description="About how many calibration rows would do")


class Certificate(Tolerant):
    confidence: float
    method: Literal["exact", "effective_rows", "betting"] = Field(
        "exact",
        description="effective_rows for subjects or sampling weights. "
        "betting is what logitd 2 used for groups",
    )
    unit: Literal["row", "group"] = Field(
        "row", description="The rates hold for a random row; or for one of a random group"
    )
    calibration_rows: Whole
    calibration_groups: Whole | None = None
    largest_group: Whole | None = Field(None, description="Among the calibration rows")
    positive: Side
    negative: Side

    @property
    def certifies_nothing(self) -> bool:
        return not (self.positive.certified or self.negative.certified)

    def notices(self) -> Iterator[Notice]:
        for name, side in (("positive", self.positive), ("negative", self.negative)):
            if side.target and not side.certified:
                message = f"no row will be labelled {name}: {side.reason}"
                yield Notice(code=f"{name}_not_certified", message=message)


def certify(
    training: Evidence, calibration: Evidence, wish: ByError, seen: tuple[float, float]
) -> tuple[Band, Certificate]:
    """`training` holds out-of-fold scores, and `calibration` the served model's.

    `seen` is the range of the served model's scores on its own training rows.
    """
    rows = calibration.counts.sum()
    plans = plans_for(training, rows / training.counts.sum(), wish, seen)
    tested = {
        each.label_is_positive: _fixed_sequence(each, training, calibration) for each in plans
    }
    unasked = None, Side(certified=False, target=None, rows=0, errors=0, reason="no target was set")
    (up, positive), (down, negative) = (tested.get(side, unasked) for side in (True, False))
    subjects = calibration.subjects
    sizes = None if subjects is None else np.bincount(subjects, calibration.counts)
    is_exact = subjects is None and np.array_equal(calibration.weights, calibration.counts)
    certificate = Certificate(
        confidence=wish.confidence,
        method="exact" if is_exact else "effective_rows",
        calibration_rows=int(rows),
        calibration_groups=None if sizes is None else len(sizes),
        largest_group=None if sizes is None else int(sizes.max()),
        positive=positive,
        negative=negative,
    )
    return Band(up=up, down=down), certificate


def _fixed_sequence(
    plan: Plan, training: Evidence, calibration: Evidence
) -> tuple[float | None, Side]:
    labelling = plan.on(calibration)
    passes = labelling.balance(plan.target).p_value() <= plan.level
    # Risk is not monotone in the cut, so the sequence may never skip a failure.
    passed = int(np.append(passes, False).argmin())
    last = max(passed - 1, 0)
    side = Side(
        certified=passed > 0,
        target=plan.target,
        rows=int(labelling.total(calibration.counts)[last]),
        errors=int(labelling.total(calibration.counts * labelling.is_wrong)[last]),
        error_rate=finite(labelling.error_rates()[last]),
        level=float(f"{plan.level:.12g}"),
    )
    if passed:
        return float(plan.cuts[last]), side
    return None, _explained(side, replace(plan, cuts=plan.cuts[:1]), training, calibration)


def _rows_needed(plan: Plan, training: Evidence, calibration: Evidence) -> float | None:
    """About how many calibration rows would pass the plan's one cut, at the rate seen so far."""
    own, earlier = (plan.on(each).balance(plan.target) for each in (calibration, training))
    gains, losses = own.gains + earlier.gains, own.losses + earlier.losses
    if losses >= gains or 0 < own.losses >= own.gains:
        return None
    growth = np.geomspace(1e-3, 1e9, 1_000)
    enough = growth[own.expecting(growth * gains, growth * losses).p_value() <= plan.level]
    return (
        float(enough[0] * (calibration.counts.sum() + training.counts.sum()))
        if len(enough)
        else None
    )


def _explained(side: Side, plan: Plan, training: Evidence, calibration: Evidence) -> Side:
    """Why the side failed, and what would change that."""
    rows_had, rows_needed = calibration.counts.sum(), _rows_needed(plan, training, calibration)
    seen = f"of the {rows_had:,.0f} calibration rows"
    if calibration.subjects is not None:
        seen += f", of {calibration.subjects.max() + 1:,} subjects"
    seen += f", {side.rows:,} would get this label, {side.errors:,} of them wrongly"
    if side.error_rate and not math.isclose(side.error_rate * side.rows, side.errors):
        seen += f" (a rate of {side.error_rate:.3g} by their weights)"
    seen += f". That can't show an error rate within {plan.target}"
    if rows_needed is not None and rows_needed < 2**53:
        # The training rows chose the cut, and so flatter it.
        needed = math.ceil(max(rows_needed, 2 * rows_had))
        reason = f"{seen}. At the rate seen so far, it would take about {needed:,} calibration rows"
        return side.updated(reason=reason, rows_needed=needed)
    fewest = math.ceil(math.log(plan.level) / math.log1p(-plan.target))
    if side.rows:
        seen += ". The rate seen is not below the target, so more rows alone may not help"
    reason = (
        f"{seen}. Even with no errors, {fewest:,} independent rows would have to get this label"
    )
    return side.updated(reason=reason)
