"""How the training rows lie in each column's bins. A model keeps these counts, and never rows."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import Field

from logitd.core.arrays import Array, Floats
from logitd.core.data.rows import Rows
from logitd.core.data.spelling import plain
from logitd.core.data.table import Table
from logitd.core.data.thinning import Thinning
from logitd.core.features.bins import Ranges, ranges_of
from logitd.core.features.deciles import (
    ROWS_FOR_EDGES,
    decile_codes,
    decile_edges,
    edge_table,
    in_order,
)
from logitd.core.features.edges import range_means
from logitd.core.features.layout import Layout
from logitd.core.features.survey import Survey
from logitd.core.schema import Tolerant, Weight, Whole

# Numbers are counted in so many cells; more would slow a fit.
_COUNTED_CELLS = 400_000
_COUNTED_PAIRS = 100


class BinCounts(Tolerant):
    """For one input, or a pair of them with the second's bins varying fastest."""

    inputs: list[str] = Field(min_length=1, max_length=2)
    rows: list[Whole | Weight]
    events: list[Whole | Weight]
    is_estimate: bool = Field(False, description="Whether they are scaled up from a sample")
    errors: list[Weight] | None = Field(None, description="Of a learned shape's effects")
    ranges: Ranges | None = Field(None, description="A number's bins, where no term has any")
    values: list[float] | None = Field(None, description="A usual value in each of those ranges")

    @classmethod
    def of(cls, inputs: list[str], rows: Floats, events: Floats, **others: Any) -> Self:
        def shown(counts: Floats) -> list[int | float]:
            found = counts.tolist()
            return (
                [plain(round(each, 6)) for each in found] if counts.dtype == float else list(found)
            )

        return cls(inputs=inputs, rows=shown(rows), events=shown(events), **others)


def count_bins(survey: Survey, layout: Layout) -> list[BinCounts]:
    """For a linear model: by level, in about ten ranges of each number, and for pairs of those."""
    inputs, ranges = layout.inputs, _ranges(survey)
    sizes = {name: len(each.levels) for name, each in inputs.categories.items()}
    sizes |= {name: bins.size(inputs) for name, (bins, _) in ranges.items()}
    pairs = [term.columns for term in layout.terms if len(term.columns) == 2][:_COUNTED_PAIRS]
    tables = [[name] for name in inputs.names] + pairs
    thinning = Thinning.of(
        survey.census.class_rows, _COUNTED_CELLS // max(len(ranges), 1), survey.options.seed
    )
    sets = [bins for bins, _ in ranges.values()]
    edges = edge_table([bins.starts for bins in sets])

    def count(rows: Rows[Table]) -> tuple[Array, ...]:
        sample = rows if thinning.keeps_all else thinning.standing_for_all(thinning.kept(rows))
        levels = dict(zip(inputs.categories, inputs.read(rows.x).codes, strict=True))
        codes = (
            levels
            if sample is rows
            else dict(zip(levels, inputs.read(sample.x).codes, strict=True))
        )
        codes = codes | dict(zip(ranges, _range_codes(sample.x.numbers, edges, sets), strict=True))
        sampled, whole = _Counter(sample, codes, sizes), _Counter(rows, levels, sizes)
        return rows.class_weights(), *(
            (whole if levels.keys() >= set(names) else sampled)(names) for names in tables
        )

    classes, *totals = survey.parts.total(count)
    counts = []
    for names, found in zip(tables, totals, strict=True):
        is_estimate = not thinning.keeps_all and not ranges.keys().isdisjoint(names)
        if is_estimate:
            found = np.diff(
                np.round(found.cumsum(axis=0) * classes / found.sum(axis=0)), axis=0, prepend=0
            )
        bins, usual = ranges.get(names[0], (None, None)) if len(names) == 1 else (None, None)
        counts.append(
            BinCounts.of(
                names,
                found.sum(axis=1),
                found[:, 1],
                is_estimate=is_estimate,
                ranges=bins,
                values=usual,
            )
        )
    return counts


class _Counter:
    """Weighs some rows by their bins in one input or two, and by class."""

    def __init__(
        self, rows: Rows[Table], codes: Mapping[str, Array], sizes: Mapping[str, int]
    ) -> None:
        self._codes, self._sizes = codes, sizes
        self._positive, self._weights = (rows.sign > 0).view(np.uint8), rows.weights

    def __call__(self, names: list[str]) -> Array:
        cells, size = self._codes[names[0]], self._sizes[names[0]]
        for name in names[1:]:
            cells, size = (
                cells.astype(np.intp) * self._sizes[name] + self._codes[name],
                size * self._sizes[name],
            )
        return np.bincount(2 * cells + self._positive, self._weights, 2 * size).reshape(-1, 2)


def _ranges(survey: Survey) -> dict[str, tuple[Ranges, list[float]]]:
    """Round edges near each number's deciles, and its mean between them."""
    stride, numbers = 1 + survey.census.rows // ROWS_FOR_EDGES, survey.inputs.numbers
    sample = np.concatenate(
        survey.parts.each(lambda rows: rows.x.numbers[::stride].T.copy()), axis=1
    )
    known, ranges = in_order(sample), {}
    for (name, number), column, edges in zip(
        numbers.items(), known, decile_edges(known), strict=True
    ):
        bins = ranges_of(number, edges, has_gaps=number.fill is not None)
        ranges[name] = bins, range_means(bins.starts, column, np.ones(len(column))).tolist()
    return ranges


def _range_codes(numbers: Floats, edges: Floats, sets: list[Ranges]) -> Array:
    codes = decile_codes(numbers, edges)
    for at, bins in enumerate(sets):
        if bins.has_gaps:
            codes[at, np.isnan(numbers[:, at])] = len(bins.edges) + 1
    return codes
