"""Thresholds whose error rates hold with a stated confidence (Learn then Test).

The training rows alone fix a sequence of cuts for each side. Calibration rows test them in that
order, up to the first failure, which needs no correction for the number of tests.
"""

import math
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from logitd.core.arrays import finite
from logitd.core.schema import Notice, Tolerant, Whole
from logitd.core.threshold_options import Band, ByError
from logitd.core.thresholds.planning import Plan, plans_for
from logitd.core.thresholds.rates import (
    AMONG_NEGATIVE,
    AMONG_POSITIVE,
    FALSE_ALARMS,
    MISSED,
    RATES,
    Rate,
)
from logitd.core.thresholds.risk_test import Evidence, Labelling

_SHARED_CUT = "the other target for this label was not certified, and they share one threshold"


class Side(Tolerant):
    certified: bool
    target: float | None
    rows: Whole = Field(
        description="Calibration rows that the rate is a share of; if it failed, at the cut tried"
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
    event_rate: float | None = Field(None, description="Among the calibration rows")
    positive: Side
    negative: Side
    missed: Side | None = Field(None, description="Events labelled negative. Measured if not asked")
    false_alarms: Side | None = Field(None, description="Non-events labelled positive, likewise")

    @property
    def entries(self) -> dict[Rate, Side]:
        return {rate: own for rate in RATES if (own := getattr(self, rate.name))}

    @property
    def targets(self) -> dict[Rate, float]:
        """Those that are certified."""
        return {rate: e.target for rate, e in self.entries.items() if e.certified and e.target}

    @property
    def certifies_nothing(self) -> bool:
        return not self.targets

    def of_selected_rows(self) -> Self:
        """Without the figures that were only measured, and that need a fair sample."""
        unasked = [r.name for r, own in self.entries.items() if r.is_of_class and not own.target]
        return self.updated(event_rate=None, **dict.fromkeys(unasked))

    def notices(self) -> Iterator[Notice]:
        failed: dict[str, list[str]] = {}
        for rate, side in self.entries.items():
            if side.target and not side.certified and side.reason != _SHARED_CUT:
                failed.setdefault(rate.label, []).append(str(side.reason))
        for label, reasons in failed.items():
            message = f"no row will be labelled {label}: {'. Also, '.join(reasons)}"
            yield Notice(code=f"{label}_not_certified", message=message)
        if self.event_rate is not None and self.missed and self.false_alarms:
            yield from self._if_loose(AMONG_NEGATIVE, self.event_rate, MISSED)
            yield from self._if_loose(AMONG_POSITIVE, 1 - self.event_rate, FALSE_ALARMS)

    def _if_loose(self, rate: Rate, share: float, instead: Rate) -> Iterator[Notice]:
        """`share` is that of the class which `rate` counts as errors."""
        target, of_class = self.entries[rate].target, self.entries[instead]
        if target and share <= target:
            message = (
                f"only {100 * share:.3g}% of rows are {rate.wronged}, so labelling every row "
                f"{rate.label} would meet `{rate.option}` of {target}. Of the {of_class.rows:,} "
                f"{rate.wronged} calibration rows, {of_class.errors:,} are labelled {rate.label}"
            )
            message += f". To bound that share, set `{instead.option}`" * (not of_class.target)
            yield Notice(code="target_is_loose", message=message)


def certify(
    training: Evidence, calibration: Evidence, wish: ByError, seen: tuple[float, float]
) -> tuple[Band, Certificate]:
    """`training` holds out-of-fold scores, and `calibration` the served model's.

    `seen` is the range of the served model's scores on its own training rows.
    """
    rows = calibration.counts.sum()
    cuts: dict[str, float | None] = {"positive": None, "negative": None}
    entries: dict[str, Any] = {}
    for plan in plans_for(training, rows / training.counts.sum(), wish, seen):
        cuts[plan.label], tested = _fixed_sequence(plan, training, calibration)
        entries |= tested
    for rate in (each for each in RATES if each.name not in entries):
        cut = rate.sign * np.inf if (own := cuts[rate.label]) is None else own
        measured = _measured(Labelling.of(calibration, rate, np.array([cut])), 0)
        entries[rate.name] = measured.updated(reason="no target was set")
    subjects = calibration.subjects
    sizes = None if subjects is None else np.bincount(subjects, calibration.counts)
    is_exact = subjects is None and np.array_equal(calibration.weights, calibration.counts)
    certificate = Certificate(
        confidence=wish.confidence,
        method="exact" if is_exact else "effective_rows",
        calibration_rows=int(rows),
        calibration_groups=None if sizes is None else len(sizes),
        largest_group=None if sizes is None else int(sizes.max()),
        event_rate=finite(np.average(calibration.sign > 0, weights=calibration.weights))
        if rows
        else None,
        **entries,
    )
    return Band(up=cuts["positive"], down=cuts["negative"]), certificate


def _measured(labelling: Labelling, at: int) -> Side:
    counts = labelling.evidence.counts
    return Side(
        certified=False,
        target=None,
        rows=round(labelling.base(counts)[at]),
        errors=round(labelling.errors(counts)[at]),
        error_rate=finite(labelling.error_rates()[at]),
    )


def _fixed_sequence(
    plan: Plan, training: Evidence, calibration: Evidence
) -> tuple[float | None, dict[str, Side]]:
    tests = list(plan.on(calibration))
    passes = np.array([own.balance(target).p_value() <= plan.level for own, target in tests])
    # Risk is not monotone in the cut, so the sequence may never skip a failure.
    passed = int(np.append(passes.all(axis=0), False).argmin())
    entries: dict[str, Side] = {}
    for (labelling, target), passes_first in zip(tests, passes[:, 0], strict=True):
        side = _measured(labelling, max(passed - 1, 0)).updated(
            certified=passed > 0, target=target, level=float(f"{plan.level:.12g}")
        )
        if not passes_first:
            first = Plan({labelling.rate: target}, plan.cuts[:1], plan.level)
            side = _explained(side, first, training, calibration)
        elif not passed:
            side = side.updated(reason=_SHARED_CUT)
        entries[labelling.rate.name] = side
    return float(plan.cuts[passed - 1]) if passed else None, entries


def _rows_needed(plan: Plan, training: Evidence, calibration: Evidence) -> float | None:
    """About how many calibration rows would pass the plan's one test, at the rate seen so far."""
    own, earlier = (
        labelling.balance(target)
        for each in (calibration, training)
        for labelling, target in plan.on(each)
    )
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
    """Why the plan's one test failed, and what would change that."""
    ((rate, target),) = plan.targets.items()
    rows_had, rows_needed = calibration.counts.sum(), _rows_needed(plan, training, calibration)
    seen = f"of the {rows_had:,.0f} calibration rows"
    if calibration.subjects is not None:
        seen += f", of {calibration.subjects.max() + 1:,} subjects"
    if rate.is_of_class:
        seen += (
            f", {side.rows:,} are {rate.wronged}, and {side.errors:,} of those would get this label"
        )
        what, have_to = f"`{rate.option}`", f"be {rate.wronged}"
    else:
        seen += f", {side.rows:,} would get this label, {side.errors:,} of them wrongly"
        what, have_to = "an error rate", "get this label"
    if side.error_rate and not math.isclose(side.error_rate * side.rows, side.errors):
        seen += f" (a rate of {side.error_rate:.3g} by their weights)"
    seen += f". That can't show {what} within {target}"
    if rows_needed is not None and rows_needed < 2**53:
        # The training rows chose the cut, and so flatter it.
        needed = math.ceil(max(rows_needed, 2 * rows_had))
        reason = f"{seen}. At the rate seen so far, it would take about {needed:,} calibration rows"
        return side.updated(reason=reason, rows_needed=needed)
    fewest = math.ceil(math.log(plan.level) / math.log1p(-target))
    if side.rows:
        seen += ". The rate seen is not below the target, so more rows alone may not help"
    reason = f"{seen}. Even with no errors, {fewest:,} independent rows would have to {have_to}"
    return side.updated(reason=reason)
