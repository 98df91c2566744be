"""The passes over the rows: look up each table, and sum the derivatives by cell."""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.partitions import InMemory, Partitions
from logitd.core.data.rows import Rows
from logitd.core.estimators.additive.columns import Axis, Binned
from logitd.core.estimators.additive.smooths import Smooth, spans_of
from logitd.core.features.lookup import cell_sums
from logitd.core.solvers.likelihood import RowTerms

#: With fewer rows, threads only take turns at the GIL.
ROWS_FOR_THREADS = 12_000


class CellSums(NamedTuple):
    """It adds up over partitions. The arrays hold all tables' cells, end to end."""

    loss: float
    residuals: Floats
    information: Floats | None


@dataclass(frozen=True)
class Tables:
    """The effects at one point. It travels to wherever the rows are."""

    axes: list[tuple[Axis, ...]]
    effects: list[Floats]

    @classmethod
    def of(cls, smooths: list[Smooth], coef: Floats) -> Tables:
        spans = zip(smooths, spans_of(smooths), strict=True)
        return cls([each.axes for each in smooths], [each.table(coef[at]) for each, at in spans])

    def likelihood(self, rows: Rows[Binned], cells: list[Ints] | None = None) -> RowTerms:
        logits = np.zeros(len(rows)) if rows.offset is None else rows.offset.copy()
        for effects, cell in zip(self.effects, cells or rows.x.cells(self.axes), strict=True):
            logits += effects.take(cell)
        return RowTerms(logits, rows.sign, rows.weights)

    def sums(self, rows: Rows[Binned], *, with_information: bool) -> CellSums:
        cells = rows.x.cells(self.axes)
        terms = self.likelihood(rows, cells)
        information = self.by_cell(cells, terms.variance()) if with_information else None
        return CellSums(terms.loss(), self.by_cell(cells, terms.residual()), information)

    def by_cell(self, cells: list[Ints], values: Floats) -> Floats:
        return cell_sums(cells, [table.size for table in self.effects], values)

    def split(self, sums: Floats) -> list[Floats]:
        """From all cells end to end, to one array for each table."""
        ends = accumulate(table.size for table in self.effects)
        return [
            sums[end - table.size : end].reshape(table.shape)
            for table, end in zip(self.effects, ends, strict=True)
        ]


def held_in_parts(sample: Rows[Binned]) -> Partitions[Rows[Binned]]:
    """Parts that remember their cells. Their cuts ignore the thread count, so results do too."""
    count = 1 if len(sample) <= ROWS_FOR_THREADS else 2 * math.ceil(len(sample) / 60_000)
    parts = [
        sample.take(slice(*ends))
        for ends in pairwise(len(sample) * i // count for i in range(count + 1))
    ]
    for part in parts:
        part.x.known_cells = {}
    return InMemory(parts)
