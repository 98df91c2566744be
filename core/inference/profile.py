"""Profile-likelihood intervals. Under Firth's penalty they profile the penalised likelihood."""

import math
from dataclasses import replace

from logitd.core import progress
from logitd.core.arrays import Floats
from logitd.core.estimators.fit import Fit
from logitd.core.inference.wald import Z_95
from logitd.core.solvers.curvature import Hessian
from logitd.core.solvers.descent import MAX_STEPS, Objective, Point, descend
from logitd.core.solvers.loop import Run

_ATTEMPTS = 60


def profile_intervals(fit: Fit) -> dict[int, tuple[float, float]]:
    """The 95% interval of each column's coefficient. An end that can't be found is NaN."""
    estimate, scaling = fit.estimate, fit.predictor.scaling
    hessian, columns = estimate.hessian, estimate.problem.columns
    assert hessian is not None
    best = estimate.objective.evaluate(estimate.optimum, with_curvature=False)

    def interval(column: int) -> tuple[float, float]:
        contrast = scaling.contrast(column)
        objective = replace(estimate.objective, held=contrast)
        # Where the other coefficients go, to first order, as this one moves by a standard error.
        along = hessian.factor(columns).solve(contrast)
        error = math.sqrt(contrast @ along)
        low, high = (
            contrast @ estimate.coef
            + side * error * _distance_to_end(objective, best, hessian, side * along / error)
            for side in (-1, 1)
        )
        return low / scaling.scale[column], high / scaling.scale[column]

    return dict(zip(columns.tolist(), progress.each(columns.tolist(), interval), strict=True))


def _distance_to_end(objective: Objective, best: Point, hessian: Hessian, way: Floats) -> float:
    """After how many standard errors the root of the profile deviance comes to 1.96.

    Newton's method on that root, which is nearly a straight line, kept inside a bracket.
    """
    inside, outside, bend = 0.0, math.inf, 0 * way
    distance = Z_95
    for _ in range(_ATTEMPTS):
        start = objective.evaluate(
            best.coef + distance * way + distance**2 * bend, with_curvature=False
        )
        if not start.loss < best.loss + 10:
            # Far from quadratic: go in smaller strides, so that each fit has a fair start.
            if distance - inside < 1e-9:
                break
            distance = (inside + distance) / 2
            continue
        tolerance = 1e-9 / hessian.information
        last = Run(descend(objective, start, tolerance, hessian)).until(MAX_STEPS)
        root = math.sqrt(2 * max(last.loss - best.loss, 1e-300))
        slope = float(last.point.gradient @ way) / root
        correction = (Z_95 - root) / slope if slope > 0 else math.inf
        if abs(correction) < 1e-3 * distance and abs(Z_95 - root) < 1e-3:
            return distance + correction
        bend = (last.coef - best.coef - distance * way) / distance**2
        inside, outside = (distance, outside) if root < Z_95 else (inside, distance)
        guess = min(distance + correction, 2 * distance)
        distance = guess if inside < guess < outside else (inside + outside) / 2
    return math.nan
