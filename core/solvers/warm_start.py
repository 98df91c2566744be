"""A start near the optimum, from a fit on a fraction of the rows."""

import math
from dataclasses import replace

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.partitions import InMemory
from logitd.core.features.blocks import Block, joined, regrouped
from logitd.core.solvers.curvature import Hessian
from logitd.core.solvers.descent import Objective, Point, descend, likelihood_objective
from logitd.core.solvers.loop import Run
from logitd.core.solvers.problem import Problem

_STRIDE = 8
_LEAST_ROWS = 1_000
_ROWS_PER_COLUMN = 10
# The sample is held in memory, however large the data.
_MOST_CELLS = 4_000_000
# Past this cost in gradients, secants improve an old Hessian more cheaply than a new one would.
_COSTLY_HESSIAN = 10


def warm_start(problem: Problem, objective: Objective) -> tuple[Point, Hessian]:
    """Where to start, and a Hessian to steer by until a better one pays."""
    sample = _sample(problem)
    if sample is not None:
        coef, hessian = _rough_fit(sample)
        point = objective.evaluate(coef, with_curvature=False)
        # A sample can mislead, for instance where a rare row is far out.
        if point.loss < 1.1 * problem.event_rate_loss():
            return point, hessian
    point = objective.evaluate(problem.plain_start(), with_curvature=True)
    assert isinstance(point.curvature, Hessian)
    return point, point.curvature


def _sample(problem: Problem) -> Problem | None:
    """Every few rows of each class, weighted to stand for all. A rare class is thinned less."""
    wanted = max(_LEAST_ROWS, _ROWS_PER_COLUMN * len(problem.columns))
    if problem.rows < 3 * wanted:
        return None
    widest = max(_STRIDE, math.ceil(problem.rows * problem.row_cells / _MOST_CELLS))
    class_rows = problem.rows * problem.class_weights / problem.weight
    strides = np.clip(class_rows // (wanted / 2), 1, widest).astype(int)
    thinned = problem.blocks.each(lambda block: _thinned(block, *strides))
    sample = problem.on(InMemory(regrouped(thinned)))
    return sample if 2 * sample.rows <= problem.rows and sample.class_weights.all() else None


def _thinned(block: Block, negative_stride: int, positive_stride: int) -> Block:
    def every(stride: int, rows: Block) -> Block:
        return replace(rows, weights=rows.repeats * stride, keys={})

    if negative_stride == positive_stride:
        return every(negative_stride, block.take(np.arange(0, len(block), negative_stride)))
    return joined(
        [
            every(stride, block.take(np.flatnonzero(block.sign == sign)[::stride]))
            for sign, stride in ((-1, negative_stride), (1, positive_stride))
        ]
    )


def _rough_fit(sample: Problem) -> tuple[Floats, Hessian]:
    # A weak ridge gives the sample an optimum even where it is separated or lacks a level.
    ridge = np.full(sample.width, 0.25 * sample.weight / sample.rows)
    ridge[0] = 0
    objective = replace(likelihood_objective(sample), l2=ridge)
    point, preconditioner = warm_start(sample, objective)
    # There is no use in coming closer than the sample's own noise.
    noise = len(sample.columns) / sample.rows
    is_cheap = objective.curvature_cost < _COSTLY_HESSIAN
    rule = descend(objective, point, noise / 10, preconditioner, end_with_curvature=is_cheap)
    last = Run(rule).until(30)
    assert isinstance(last.curvature, Hessian)
    return last.finished, last.curvature
