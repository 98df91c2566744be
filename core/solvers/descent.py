"""The default rule: Newton steps that reuse an old Hessian for as long as that is cheaper."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.solvers.curvature import Curvature, FullCurvature, Hessian
from logitd.core.solvers.lasso import LassoStep
from logitd.core.solvers.loop import Iterate
from logitd.core.solvers.problem import Problem

#: A step's size is the Newton decrement over the information: the mean square by which it
#: would move the logits. Up to this size, the optimum counts as reached.
REACHED = 1e-10
MAX_STEPS = 1_000
# The memory of L-BFGS. Nocedal and Wright advise 3 to 20, and a pair costs little beside a pass.
_SECANTS = 20
# The relative error of a loss that is summed over many rows.
_ROUNDING = 1e-13
# Armijo's constant, at its customary value: the share of the predicted fall that a step must give.
_ARMIJO = 1e-4
# A measured cost model. A Hessian costs 2 gradient passes, and one more for every 25 columns.
_COLUMNS_PER_PASS = 25
# Factorising runs about 100 times as many operations a second as a gradient pass reads cells.
_FACTORING_SPEED = 100
# Below this many operations NumPy's fixed cost for each call dominates, so a Hessian is free.
_FEW_OPERATIONS = 500_000


@dataclass(slots=True)
class Point:
    coef: Floats
    loss: float
    gradient: Floats
    curvature: Curvature | None


class Evaluate(Protocol):
    def __call__(self, coef: Floats, *, with_curvature: bool) -> Point: ...


@dataclass(slots=True)
class Objective:
    """Minimise `evaluate` + l1'|coef| + l2'coef²/2 over `columns`."""

    evaluate: Evaluate
    columns: Ints
    #: What a point with its curvature costs, in points without.
    curvature_cost: float
    l1: Floats | None = None
    l2: Floats | None = None
    #: A combination of the coefficients that must keep its starting value.
    held: Floats | None = None
    #: False where a point's curvature only resembles the Hessian.
    exact_curvature: bool = True

    def loss(self, point: Point) -> float:
        loss = point.loss
        if self.l1 is not None:
            loss += float(self.l1 @ np.abs(point.coef))
        return loss if self.l2 is None else loss + float(self.l2 @ point.coef**2) / 2

    def gradient(self, point: Point) -> Floats:
        """Of all but the L1 term."""
        return point.gradient if self.l2 is None else point.gradient + self.l2 * point.coef

    def steepest(self, point: Point) -> Floats:
        """The smallest subgradient, which is zero at the optimum."""
        gradient = self.gradient(point)
        if self.l1 is not None:
            at_zero = -np.clip(gradient, -self.l1, self.l1)
            gradient = gradient + np.where(point.coef == 0, at_zero, self.l1 * np.sign(point.coef))
        return gradient


def likelihood_objective(problem: Problem) -> Objective:
    def evaluate(coef: Floats, *, with_curvature: bool) -> Point:
        loss, gradient, hessian = problem.sums(coef, with_hessian=with_curvature)
        return Point(coef, loss, gradient, None if hessian is None else Hessian(hessian))

    small = problem.rows * problem.row_cells**2 + problem.width**3 < _FEW_OPERATIONS
    factoring = problem.width**3 / (_FACTORING_SPEED * problem.rows * problem.row_cells)
    cost = 2 + problem.row_cells / _COLUMNS_PER_PASS + factoring
    return Objective(evaluate, problem.columns, 1 if small else cost)


@dataclass(slots=True)
class Descent(Iterate):
    point: Point
    #: The preconditioner: the point's own curvature, or else the latest.
    curvature: Curvature
    #: The step that would come next, and its size.
    step: Floats
    size: float
    #: How many curvatures have been computed since the start.
    curvatures: int

    @property
    def reached(self) -> bool:
        return self.size <= REACHED

    @property
    def finished(self) -> Floats:
        """After the last step, which near the optimum needs no check."""
        return self.coef + self.step if self.settled or self.reached else self.coef


class _QuasiNewton:
    """L-BFGS steps, with the latest curvature as the initial Hessian."""

    def __init__(self, objective: Objective, curvature: Curvature) -> None:
        self._objective = objective
        self._secants: list[tuple[Floats, Floats]] = []
        self.precondition_with(curvature)

    def precondition_with(self, curvature: Curvature) -> None:
        objective = self._objective
        self.curvature = curvature
        self._secants = [] if objective.exact_curvature else self._secants[-5:]
        if objective.l1 is None:
            self._solve = curvature.solver(objective.columns, objective.l2)
        else:
            assert isinstance(curvature, FullCurvature)
            l2 = np.zeros_like(objective.l1) if objective.l2 is None else objective.l2
            self._lasso = LassoStep(curvature, objective.columns, objective.l1, l2)

    def moved(self, old: Point, new: Point) -> None:
        if new.curvature is None or not self._objective.exact_curvature:
            step, change = (
                new.coef - old.coef,
                self._objective.gradient(new) - self._objective.gradient(old),
            )
            self._secants = (
                [*self._secants[-_SECANTS:], (step, change)] if step @ change > 0 else []
            )
        if new.curvature is not None:
            self.precondition_with(new.curvature)

    def step(self, point: Point) -> tuple[Floats, float]:
        """The next step, and the fall in loss at the rate with which it starts."""
        gradient, l1 = self._objective.gradient(point), self._objective.l1
        if l1 is None:
            step = -self._two_loop_recursion(gradient)
            return step, -float(gradient @ step)
        step = self._lasso(point.coef, gradient)
        signs = np.sign(point.coef + step)
        # Term by term, so that nothing cancels when the step is tiny.
        crossed = l1 @ (np.abs(point.coef) - signs * point.coef)
        return step, float(crossed - (gradient + l1 * signs) @ step)

    def _two_loop_recursion(self, gradient: Floats) -> Floats:
        shares = []
        for step, change in reversed(self._secants):
            shares.append(step @ gradient / (step @ change))
            gradient = gradient - shares[-1] * change
        result = self._solve(gradient)
        if self._secants and self._objective.curvature_cost > 1:
            # Row weights drift together, so an old Hessian is mostly off by one factor.
            step, change = self._secants[-1]
            result *= step @ change / max(float(change @ self._solve(change)), 1e-300)
        if (held := self._objective.held) is not None:
            along = self._solve(held)
            result -= along * (held @ result / (held @ along))
        for (step, change), share in zip(self._secants, reversed(shares), strict=True):
            result += step * (share - change @ result / (step @ change))
        if held is not None:
            # A nearly singular curvature leaves much rounding, which must not move what is held.
            free = self._objective.columns
            result[free] -= held[free] * (held @ result / (held[free] @ held[free]))
        return result


def descend(
    objective: Objective,
    point: Point,
    tolerance: float,
    preconditioner: Curvature | None = None,
    *,
    end_with_curvature: bool = False,
) -> Iterator[Descent]:
    """Iterates toward the optimum. `preconditioner` stands in where `point` has no curvature."""
    curvature = point.curvature or preconditioner
    assert curvature is not None
    direction = _QuasiNewton(objective, curvature)
    steps = curvatures = age = stalled = 0
    previous = smallest = math.inf
    # The last Hessian is asked for a step ahead. Where one is costly, that guess has a margin.
    margin = max(1, objective.curvature_cost / 3)
    while True:
        step, decrement = direction.step(point)
        size = abs(decrement) / max(direction.curvature.information, 1e-300)
        stalled = stalled + 1 if smallest <= size <= REACHED else 0
        close = size <= tolerance or stalled > 5
        settled = close and (point.curvature is not None or not end_with_curvature)
        loss = objective.loss(point)
        yield Descent(
            point.coef, loss, steps, settled, point, direction.curvature, step, size, curvatures
        )

        # After an exact Hessian, errors square. After an old one they shrink by a steady rate.
        squaring = point.curvature is not None and objective.exact_curvature
        rate = min(size, 0.1) if squaring else size / previous or 0.01
        arriving = end_with_curvature and (close or size * rate * margin <= tolerance)
        renew = arriving or _renewal_pays(objective.curvature_cost, age, size / tolerance, rate)
        found = _line_search(objective, point, step, decrement, renew)
        if found is None and point.curvature is not None:
            return
        found = found or objective.evaluate(point.coef, with_curvature=True)
        direction.moved(point, found)
        age = age + 1 if found.curvature is None else 0
        point, previous, smallest = found, size or math.inf, min(size, smallest)
        steps, curvatures = steps + 1, curvatures + (age == 0)


def _renewal_pays(cost: float, age: int, distance: float, rate: float) -> bool:
    """Whether a new curvature costs less than the steps that it would save."""
    if cost <= 1:
        return True
    if age < cost / 3 or distance <= 1:
        return False
    return rate >= 1 or math.log(distance) / -math.log(rate) > 2 * cost + 3


def _line_search(
    objective: Objective, point: Point, step: Floats, decrement: float, with_curvature: bool
) -> Point | None:
    """Backtracking by quadratic interpolation, until Armijo's condition holds within rounding."""
    # One leap can lower the loss and still throw a rare column's rows where nothing has slope.
    reach = (10 + np.abs(point.coef).max()) / max(np.abs(step).max(), 1e-300)
    loss, length = objective.loss(point), min(1.0, float(reach))
    slack = _ROUNDING * (abs(loss) + abs(point.loss))
    for _ in range(60 if math.isfinite(loss) else 0):
        trial = objective.evaluate(point.coef + length * step, with_curvature=with_curvature)
        rise = objective.loss(trial) - loss
        if rise <= slack - _ARMIJO * length * decrement:
            return trial
        if not length * decrement > slack:
            break
        parabola = length * decrement / (2 * (rise + length * decrement))
        length *= min(0.5, parabola) if parabola > 0.1 else 0.1
    return None
