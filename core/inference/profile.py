"""Profile-likelihood intervals and tests. Under a penalty they profile the penalised likelihood."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitd.core import progress
from logitd.core.arrays import Floats
from logitd.core.estimators.estimate import Estimate
from logitd.core.estimators.linear import LinearFit
from logitd.core.inference.wald import Z_95
from logitd.core.solvers.descent import MAX_STEPS, Descent, Point, descend
from logitd.core.solvers.loop import Run

_ATTEMPTS = 60
# A start this far above the optimum is too poor to fit from; an interval's end is 1.92 above it.
_POOR_START = 10
# Two optima whose losses differ by less are the same one.
_SAME_LOSS = 1e-4


class Profiled(NamedTuple):
    #: The 95% interval. An end that can't be found is NaN.
    interval: tuple[float, float]
    #: Of the likelihood ratio against a coefficient of zero.
    p_value: float


def profile(fit: LinearFit) -> dict[int, Profiled]:
    estimate = fit.estimate
    best = estimate.objective.evaluate(estimate.optimum, with_curvature=False)
    columns = estimate.problem.columns.tolist()
    found = progress.each(columns, lambda column: _Profile(estimate, best, column).result())
    return dict(zip(columns, found, strict=True))


class _Profile:
    """The least loss with one coefficient held some standard errors from its estimate."""

    def __init__(self, estimate: Estimate, best: Point, column: int) -> None:
        assert estimate.hessian is not None
        self._estimate, self._best, self._hessian = estimate, best, estimate.hessian
        self._contrast, self._scale = (
            estimate.scaling.contrast(column),
            estimate.scaling.scale[column],
        )
        self._objective = replace(estimate.objective, held=self._contrast)
        along = self._hessian.factor(estimate.problem.columns).solve(self._contrast)
        self._error = math.sqrt(self._contrast @ along)
        #: Where all coefficients go, to first order, as this one moves by a standard error.
        self._way = along / self._error

    def result(self) -> Profiled:
        value = float(self._contrast @ self._estimate.coef)
        low, high = ((value + self._error * self._end(side)) / self._scale for side in (-1, 1))
        return Profiled((low, high), math.erfc(self._root(self._at_zero(value)) / math.sqrt(2)))

    def _root(self, fitted: Descent) -> float:
        """The root of the profile deviance, which is a z value."""
        return math.sqrt(2 * max(fitted.loss - self._best.loss, 1e-300))

    def _fitted(self, start: Point) -> Descent:
        tolerance = 1e-9 / self._hessian.information
        return Run(descend(self._objective, start, tolerance, self._hessian)).until(MAX_STEPS)

    def _at_zero(self, value: float) -> Descent:
        """Zero can be many standard errors away, where the event rate alone is the better start."""
        target = self._best.coef - value / self._error * self._way
        near, null = (
            self._objective.evaluate(coef, with_curvature=False)
            for coef in (target, self._moved(self._estimate.problem.plain_start(), target))
        )
        # The estimate's own Hessian steers well enough wherever the start is better than no model.
        if near.loss < max(null.loss, self._best.loss + _POOR_START):
            return self._best_optimum(self._fitted(near))
        return self._best_optimum(
            self._fitted(self._objective.evaluate(null.coef, with_curvature=True))
        )

    def _moved(self, start: Floats, target: Floats) -> Floats:
        """`start`, with the held coefficient as `target` has it."""
        push = self._contrast * np.isin(np.arange(len(start)), self._estimate.problem.columns)
        return np.asarray(
            start + push * (self._contrast @ (target - start)) / (self._contrast @ push)
        )

    def _best_optimum(self, found: Descent) -> Descent:
        """Firth's objective can have several optima, and the one followed may be overtaken."""
        held = self._contrast @ found.coef
        for other in self._estimate.other_starts:
            # On separated data, good fits lie along a ray from zero.
            stretch = held / (self._contrast @ other) if self._contrast @ other else 0
            for coef in [self._moved(other, found.coef), *[stretch * other] * bool(stretch > 0)]:
                start = self._objective.evaluate(coef, with_curvature=True)
                if (
                    math.isfinite(start.loss)
                    and (fitted := self._fitted(start)).loss < found.loss - _SAME_LOSS
                ):
                    found = fitted
        return found

    def _end(self, side: int) -> float:
        """The distance at which the root comes to 1.96, with the sign of `side`.

        Newton's method on that root, which is nearly a straight line, kept inside a bracket.
        """
        best, way = self._best, side * self._way
        inside, outside, distance = 0.0, math.inf, Z_95
        # The path is a parabola through the estimate, or a line from a better optimum's point.
        origin, bend = best.coef, 0 * way
        for _ in range(_ATTEMPTS):
            start = self._objective.evaluate(
                origin + distance * way + distance**2 * bend, with_curvature=False
            )
            if not start.loss < best.loss + _POOR_START:
                # Far from quadratic: go in smaller strides, so that each fit has a fair start.
                if distance - inside < 1e-9:
                    break
                distance = (inside + distance) / 2
                continue
            last = self._fitted(start)
            correction = self._correction(last, way)
            if abs(correction) < 1e-3 * distance and abs(Z_95 - self._root(last)) < 1e-3:
                if (better := self._best_optimum(last)) is last:
                    return side * (distance + correction)
                last, outside = better, math.inf
                way = side * self._error * last.coef / (self._contrast @ last.coef)
                origin, correction = last.coef - distance * way, self._correction(last, way)
            bend = (last.coef - origin - distance * way) / distance**2
            inside, outside = (distance, outside) if self._root(last) < Z_95 else (inside, distance)
            guess = min(distance + correction, 2 * distance)
            distance = guess if inside < guess < outside else (inside + outside) / 2
        return math.nan

    def _correction(self, last: Descent, way: Floats) -> float:
        root = self._root(last)
        slope = float(last.point.gradient @ way) / root
        return (Z_95 - root) / slope if slope > 0 else math.inf
