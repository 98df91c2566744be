"""Scaled training rows, and the passes over them that estimators share."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from logitd.core import progress
from logitd.core.arrays import Floats, Ints, without
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Features, Rows
from logitd.core.features.blocks import Block
from logitd.core.features.design import plain_design
from logitd.core.features.scaling import Scaling
from logitd.core.solvers.likelihood import Sums, block_sums


@dataclass
class Problem:
    blocks: Partitions[Block]
    #: The design's columns that have a coefficient, in the order that the user sees them.
    columns: Ints
    width: int
    #: How many columns come before the factors'.
    head: int
    #: Numbers stored for each row: what a pass without a Hessian costs.
    row_cells: int
    rows: int
    #: The total weight of the negative rows, and of the positive ones.
    class_weights: Floats
    #: None where the rows have no offset.
    mean_offset: float | None
    #: A normal prior: each row is a combination of the coefficients, over its deviation.
    prior: Floats | None = None
    #: Whether aliased columns have been looked for, and left out.
    has_full_rank: bool = False

    @classmethod
    def of(cls, blocks: Partitions[Block], columns: Ints) -> Problem:
        def measure(block: Block) -> tuple[list[tuple[int, int, int]], int, Floats, float | None]:
            shape = (block.x.width, block.x.head, block.x.head + len(block.x.factors))
            offset = None if block.offset is None else float(block.offset @ block.repeats)
            return [shape], len(block), block.class_weights(), offset

        shapes, rows, weights, offset = blocks.total(measure)
        return cls(blocks, columns, *shapes[0], rows, weights, offset and offset / weights.sum())

    def on(self, blocks: Partitions[Block]) -> Problem:
        """The same coefficients and prior, on other rows."""
        return replace(Problem.of(blocks, self.columns), prior=self.prior)

    @cached_property
    def precision(self) -> Floats | None:
        return None if self.prior is None else self.prior.T @ self.prior

    @property
    def has_offset(self) -> bool:
        return self.mean_offset is not None

    @cached_property
    def weight(self) -> float:
        return float(self.class_weights.sum())

    @property
    def has_intercept(self) -> bool:
        return len(self.columns) > 0 and int(self.columns[0]) == 0

    def without(self, columns: Ints) -> Problem:
        result = copy(self)  # Keeps the moments that are known already.
        if len(columns):
            result.columns = without(self.columns, columns)
        return result

    def sums(self, coef: Floats, *, with_hessian: bool = False) -> Sums:
        progress.tick()
        sums = self.blocks.total(lambda block: block_sums(block, coef, with_hessian=with_hessian))
        if self.precision is None:
            return sums
        pull = self.precision @ coef
        hessian = None if sums.hessian is None else sums.hessian + self.precision
        return Sums(sums.loss + float(pull @ coef) / 2, sums.gradient + pull, hessian)

    def gram(self) -> Floats:
        gram = self.blocks.total(lambda block: block.x.gram(block.repeats))
        return gram if self.precision is None else gram + self.precision

    def plain_start(self) -> Floats:
        """The intercept that gives the event rate, and nothing else."""
        start = np.zeros(self.width)
        if self.has_intercept:
            start[0] = np.log(self.class_weights[1] / self.class_weights[0]) - (
                self.mean_offset or 0
            )
        return start

    def event_rate_loss(self) -> float:
        """The loss of giving every row the event rate."""
        return -float(self.class_weights @ np.log(self.class_weights / self.weight))

    @cached_property
    def means(self) -> Floats:
        return self.blocks.total(lambda b: b.x.transposed_times(b.repeats)) / self.weight

    @cached_property
    def deviations(self) -> Floats:
        """Each column's standard deviation, dividing by the total weight as glmnet does."""
        means = self.means
        squares = self.blocks.total(lambda block: block.x.squares(block.repeats, means))
        return np.sqrt(np.maximum(squares, 0) / self.weight)

    def standardising(self) -> Scaling:
        """From the design's columns to ones of mean square 1, centred if there is an intercept."""
        centre = self.means.copy() if self.has_intercept else np.zeros(self.width)
        scale = np.hypot(self.deviations, self.means - centre)
        centre[0], scale[0] = 0, 1
        return Scaling(centre, np.where(scale > 0, scale, 1))


def baseline_problem[X: Features](parts: Partitions[Rows[X]]) -> Problem:
    """The rows, with an intercept and nothing else."""

    def only_ones(rows: Rows[X]) -> Block:
        return rows.with_features(plain_design(np.empty((len(rows), 0))))

    return Problem.of(parts.derive(only_ones), np.array([0]))
