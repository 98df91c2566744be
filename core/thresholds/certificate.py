"""Thresholds whose error rates hold with a stated confidence (Learn then Test).

The training rows alone fix a sequence of cuts for each side. Calibration rows test them in that
order, up to the first failure, which needs no correction for the number of tests.
"""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from logitd.core.arrays import Array, Floats, Mask
from logitd.core.options import Band, ByError
from logitd.core.schema import Tolerant, Whole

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
    calibration_rows: Whole
    positive: Side
    negative: Side


@dataclass(frozen=True)
class Scored:
    """Rows' probabilities, NaN where there is none, and whether each is truly positive."""

    probabilities: Floats
    positive: Mask

    def count(self, cuts: Floats, label_is_positive: bool) -> tuple[Array, Array]:
        """How many rows each cut gives the label, and how many of them wrongly."""
        known = ~np.isnan(self.probabilities)

        def labelled(rows: Mask) -> Array:
            ranked = np.sort(self.probabilities[rows])
            below = np.searchsorted(ranked, cuts)
            return len(ranked) - below if label_is_positive else below

        return labelled(known), labelled(known & (self.positive != label_is_positive))


@dataclass(frozen=True)
class _Plan:
    """One side's cuts, boldest last, with what each did on the training rows."""

    label_is_positive: bool
    target: float
    cuts: Floats
    rows: Array
    errors: Array

    @classmethod
    def of(cls, training: Scored, label_is_positive: bool, target: float) -> "_Plan":
        known = training.probabilities[~np.isnan(training.probabilities)]
        quantiles = np.quantile(known, np.linspace(0, 1, _GRID + 1)) if len(known) else known
        # Whatever the average allows, a row whose own label is probably wrong goes to a person.
        doubt = min(max(0.5, 2 * target), 1)
        last = 1 - doubt if label_is_positive else doubt
        allowed = quantiles >= last if label_is_positive else quantiles <= last
        cuts = np.unique([*quantiles[allowed], last, 0.5])[:: -1 if label_is_positive else 1]
        return cls(label_is_positive, target, cuts, *training.count(cuts, label_is_positive))

    def boldest(self) -> float:
        """The boldest cut that met the target on the training rows."""
        meets = np.flatnonzero(self.errors <= self.target * self.rows)
        return float(self.cuts[meets[-1] if len(meets) else 0])

    def up_to(self, pivot: float) -> "_Plan":
        kept = self.cuts >= pivot if self.label_is_positive else self.cuts <= pivot
        kept[0] = True
        cuts = (np.maximum if self.label_is_positive else np.minimum)(self.cuts[kept], pivot)
        return _Plan(self.label_is_positive, self.target, cuts, self.rows[kept], self.errors[kept])

    def start(self) -> int:
        """The cut most likely to pass."""
        margin = (self.target - (self.errors + 1) / (self.rows + 2)) * np.sqrt(self.rows)
        return int(np.argmax(np.where(self.rows > 0, margin, -np.inf)))


def certify(training: Scored, calibration: Scored, wish: ByError) -> tuple[Band, Certificate]:
    """`training` holds out-of-fold scores, and `calibration` the served model's."""
    targets = {True: wish.max_error.among_positive, False: wish.max_error.among_negative}
    plans = {side: _Plan.of(training, side, target) for side, target in targets.items() if target}
    if len(plans) == 2:
        pivot = _pivot(plans[True].boldest(), plans[False].boldest())
        plans = {side: plan.up_to(pivot) for side, plan in plans.items()}
    level = (1 - wish.confidence) / len(plans)
    unasked = None, Side(certified=False, target=None, rows=0, errors=0, reason="no target was set")
    (up, positive), (down, negative) = (
        _fixed_sequence_test(plans[side], calibration, level, len(training.positive))
        if side in plans
        else unasked
        for side in (True, False)
    )
    certificate = Certificate(
        confidence=wish.confidence,
        calibration_rows=len(calibration.positive),
        positive=positive,
        negative=negative,
    )
    return Band(up=up, down=down), certificate


def _pivot(positive_reach: float, negative_reach: float) -> float:
    """A cut that neither side crosses: as near to a half as holds neither back needlessly."""
    low, high = sorted((positive_reach, negative_reach))
    return min(max(0.5, low), high)


def _passes(errors: Array, rows: Array, target: float, level: float) -> Mask:
    from scipy.special import bdtr  # Slow to load, and only certificates need it.

    return np.asarray(bdtr(errors, rows, target) <= level)


def _fixed_sequence_test(
    plan: _Plan, calibration: Scored, level: float, trained: int
) -> tuple[float | None, Side]:
    start = plan.start()
    cuts = plan.cuts[start:]
    rows, errors = calibration.count(cuts, plan.label_is_positive)
    # Risk is not monotone in the cut, so the sequence may never skip a failure.
    passed = int(np.cumprod(_passes(errors, rows, plan.target, level)).sum())
    at = max(passed - 1, 0)
    side = Side(
        certified=passed > 0, target=plan.target, rows=int(rows[at]), errors=int(errors[at])
    )
    if passed:
        return float(cuts[at]), side
    return None, _explained(side, plan, start, level, trained + len(calibration.positive))


def _explained(side: Side, plan: _Plan, start: int, level: float, all_rows: int) -> Side:
    """Why the side failed, judged by all rows at its first cut, and what would change that."""
    rows, errors = int(plan.rows[start]) + side.rows, int(plan.errors[start]) + side.errors
    seen = f"{side.errors:,} errors in {side.rows:,} calibration rows"
    seen += f" can't show a rate within {plan.target:g}"
    sizes = np.unique(np.geomspace(1, 1e9, 1_000).astype(np.int64))
    enough = sizes[_passes(np.round(sizes * errors / max(rows, 1)), sizes, plan.target, level)]
    if rows and errors < plan.target * rows and len(enough):
        needed = math.ceil(enough[0] * all_rows / rows)
        reason = f"{seen}. At the rate seen so far, it would take about {needed:,} calibration rows"
        return side.model_copy(update={"reason": reason, "rows_needed": needed})
    fewest = math.ceil(math.log(level) / math.log1p(-plan.target))
    reason = (
        f"{seen}. The model's surest cut misses the target too, so more rows alone are unlikely to "
        f"help; even with no errors, it takes {fewest:,} calibration rows with this label"
    )
    return side.model_copy(update={"reason": reason})
