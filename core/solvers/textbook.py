"""Newton, gradient descent and SGD as textbooks give them."""

import math
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from logitd.core import progress
from logitd.core.arrays import Floats
from logitd.core.errors import InputError
from logitd.core.features.blocks import Block, joined, logits
from logitd.core.features.scaling import Scaling
from logitd.core.solver_options import GradientDescent, Newton, Sgd
from logitd.core.solvers.likelihood import RowTerms, Sums
from logitd.core.solvers.linalg import factorise
from logitd.core.solvers.loop import Iterate, Run
from logitd.core.solvers.problem import Problem

# Where `tol` is left out: the gradient's norm on standardised columns, per row.
_DEFAULT_TOL = 1e-10
# Past this a run has diverged, and its last iterate must still give finite numbers.
_WILD = 1e100


class _Setting:
    """A problem, with a named solver's view of it: raw or standardised columns."""

    def __init__(self, problem: Problem, raw: Scaling, tol: float | None) -> None:
        self.problem, self.raw, self._tol = problem, raw, tol
        self.standard = problem.standardising()
        self.free = np.zeros(problem.width)
        self.free[problem.columns] = 1

    def raw_gradient(self, gradient: Floats) -> Floats:
        return self.raw.unscaled_gradient(gradient) * self.free

    def standard_gradient(self, gradient: Floats) -> Floats:
        return self.standard.scaled_gradient(gradient) * self.free

    def iterate(self, coef: Floats, sums: Sums, steps: int) -> Iterate:
        if self._tol is None:
            norm = math.hypot(*self.standard_gradient(sums.gradient)) / self.problem.weight
        else:
            norm = math.hypot(*self.raw_gradient(sums.gradient))
        settled = norm < (_DEFAULT_TOL if self._tol is None else self._tol)
        return Iterate(coef, sums.loss, steps, settled)


def solve(
    problem: Problem, raw: Scaling, start: Floats, solver: Newton | GradientDescent | Sgd
) -> Run[Iterate]:
    setting = _Setting(problem, raw, solver.tol)
    if not _is_tame(start):
        raise InputError("init is too large to compute with", "solver", "init")
    match solver:
        case Newton():
            rule = _full_batch(setting, start, _newton(problem, solver.damping), with_hessian=True)
        case GradientDescent(steps=None):
            rule = _full_batch(setting, start, _spectral_steps(setting))
        case GradientDescent():
            rule = _full_batch(setting, start, _best_of(setting, solver.steps or []))
        case Sgd():
            rule = _single_rows(setting, start, solver)
    run = Run(rule)

    def done(iterate: Iterate) -> bool:
        report(iterate.steps / max(solver.max_iter, 1))
        return iterate.settled

    # Steps are a better measure than passes here.
    with progress.by_hand() as report:
        run.until(solver.max_iter, done)
    return run


def _is_tame(coef: Floats) -> bool:
    return bool(np.abs(coef).max() < _WILD)


_Step = Callable[[Floats, Sums], Floats]


def _full_batch(
    setting: _Setting, coef: Floats, step: _Step, with_hessian: bool = False
) -> Iterator[Iterate]:
    for steps in count():
        sums = setting.problem.sums(coef, with_hessian=with_hessian)
        yield setting.iterate(coef, sums, steps)
        coef = coef - step(coef, sums)
        if not _is_tame(coef):
            return


def _newton(problem: Problem, damping: float) -> _Step:
    # A Newton step is the same in any units, so it is solved in the well-scaled ones.
    def step(_: Floats, sums: Sums) -> Floats:
        assert sums.hessian is not None
        return damping * factorise(sums.hessian, problem.columns).solve(sums.gradient)

    return step


def _losses_along(problem: Problem, coef: Floats, downhill: Floats, lengths: list[float]) -> Floats:
    def losses(block: Block) -> Floats:
        here, change = logits(block, coef), block.x.times(downhill)
        trials = (RowTerms(here - length * change, block.sign, block.weights) for length in lengths)
        return np.array([trial.loss() for trial in trials])

    return np.nan_to_num(problem.blocks.total(losses), nan=np.inf)


def _best_of(setting: _Setting, lengths: list[float]) -> _Step:
    def step(coef: Floats, sums: Sums) -> Floats:
        downhill = setting.raw.scaled(setting.raw_gradient(sums.gradient))
        if len(lengths) == 1:
            return lengths[0] * downhill
        best = np.argmin(_losses_along(setting.problem, coef, downhill, lengths))
        return lengths[best] * downhill

    return step


def _spectral_steps(setting: _Setting) -> _Step:
    """Barzilai and Borwein's step length, cut back until the loss does not rise."""
    # No curvature on standardised columns is above the inverse of this.
    safe = 4 / (setting.problem.weight * max(len(setting.problem.columns), 1))
    length, before = safe, np.zeros(setting.problem.width)

    def step(coef: Floats, sums: Sums) -> Floats:
        nonlocal length, before
        gradient = setting.standard_gradient(sums.gradient)
        change = before - gradient
        if before @ change > 0:
            length *= float(before @ change / (change @ change))
        before, downhill = gradient, setting.standard.unscaled(gradient)
        ceiling = sums.loss * (1 + 1e-14)
        while length > safe and _losses_along(setting.problem, coef, downhill, [length]) > ceiling:
            length /= 2
        length = max(length, safe)
        return length * downhill

    return step


def _single_rows(setting: _Setting, coef: Floats, solver: Sgd) -> Iterator[Iterate]:
    problem = setting.problem
    rows = joined(problem.blocks.each(lambda block: block))
    shares = np.cumsum(rows.repeats)
    random = np.random.default_rng(solver.seed)
    # A look at the loss costs a pass over all rows, so large data gets fewer of them.
    looks = min(999, max(20, 2e8 // (problem.rows * problem.row_cells)))
    stride = max(1, math.ceil(solver.max_iter / looks))
    steps = 0
    while _is_tame(coef):
        yield setting.iterate(coef, problem.sums(coef), steps)
        taken = np.arange(steps, min(steps + stride, solver.max_iter))
        for batch in np.array_split(taken, len(taken) * problem.width // 1_000_000 + 1):
            drawn = rows.take(np.searchsorted(shares, random.random(len(batch)) * shares[-1]))
            coef = _one_by_one(setting, drawn, coef, solver, batch / solver.max_iter)
        steps += len(taken)


def _one_by_one(setting: _Setting, rows: Block, coef: Floats, solver: Sgd, done: Floats) -> Floats:
    """Take a step for each row. Each moves along the row as the solver's columns give it."""
    matrix = rows.x.matrix()
    if solver.step is None:
        view = setting.standard
        standard = setting.standard_gradient(matrix)
        # Long steps at first, and ever shorter ones so that the noise dies down.
        lengths = (1 - done) ** 3 / np.maximum((standard**2).sum(axis=1), setting.free.sum())
        moves = view.unscaled(standard * lengths[:, None])
    else:
        moves = setting.raw.scaled(setting.raw_gradient(matrix) * solver.step)
    offsets = np.zeros(len(rows)) if rows.offset is None else rows.offset
    coef = coef.copy()
    for row, move, sign, offset in zip(
        matrix, moves, rows.sign.tolist(), offsets.tolist(), strict=True
    ):
        # p - y, in scalars: an array for one row would cost several times the step.
        coef -= (math.tanh((row.dot(coef) + offset) / 2) - sign) / 2 * move
    return coef
