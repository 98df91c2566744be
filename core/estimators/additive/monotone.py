"""Monotone tables: a convex penalty on the distance from the nearest one, and then that one.

Each table is monotone by itself, for every bin of its other side. So their sum is too.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.estimators.additive.columns import BinnedColumn
from logitd.core.estimators.additive.preconditioner import Preconditioner
from logitd.core.estimators.additive.smooths import Smooth, averaged

# Over the data's own curvature. With much less, a fit that the data resist converges slowly.
_STIFFNESS = 10
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Constraint:
    """One side of one table, along whose first `ordered` bins the effect may move only one way."""

    smooth: Smooth
    side: int
    direction: int
    ordered: int

    def excess(self, table: Floats) -> Floats:
        """The table less the nearest monotone one."""
        result = np.zeros(table.shape)
        lines, weights = self._lines(table) * self.direction, self._lines(self.weights)
        self._lines(result)[:] = self.direction * (lines - isotonic(lines, weights))
        return result

    def _lines(self, table: Floats) -> Floats:
        return table.swapaxes(0, self.side)[: self.ordered]

    @property
    def weights(self) -> Floats:
        """The penalty's curvature in each cell. It holds also where there are no rows."""
        information = self.smooth.information
        return np.asarray(_STIFFNESS * (information + information.mean() + 1e-12))

    def add_curvature(
        self, block: Floats, preconditioner: Preconditioner, table: Floats, excess: Floats
    ) -> None:
        """The penalty's Hessian is a sum of squares within each run of cells that were pooled."""
        place, own = preconditioner.head_tables[self.smooth]
        broken = np.flatnonzero(np.abs(excess.swapaxes(1, self.side)) > _ROUNDING)
        if len(broken) and len(own):
            level, weights = (
                each.swapaxes(1, self.side).ravel()[broken]
                for each in (table - excess, self.weights)
            )
            runs = np.append(0, np.cumsum(np.abs(np.diff(level)) > _ROUNDING))
            spread = own.swapaxes(2, self.side + 1).reshape(len(own), -1).T[broken]
            spread -= averaged(spread, runs, weights)[runs]
            block[place, place] += spread.T * weights @ spread


def constraints_of(smooth: Smooth, columns: list[BinnedColumn]) -> Iterator[Constraint]:
    for side, axis in enumerate(smooth.axes):
        if (column := columns[axis.column]).direction:
            ordered = column.ordered if axis.groups is None else axis.groups[column.ordered - 1] + 1
            yield Constraint(smooth, side, column.direction, int(ordered))


def isotonic(lines: Floats, weights: Floats) -> Floats:
    """The nearest rising version of each column of `lines`, by the max-min formula."""
    if (np.diff(lines, axis=0) >= 0).all():
        return lines
    sums, masses = (
        np.cumsum(np.vstack([0 * lines[:1], each]), axis=0) for each in (lines * weights, weights)
    )
    backward = np.tri(len(lines), k=-1, dtype=bool)
    spans = masses[1:] - masses[:-1, None]
    spans[backward] = 1
    means = (sums[1:] - sums[:-1, None]) / spans
    least = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    least[backward] = -np.inf
    return np.asarray(least.max(axis=0))
