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
from logitd.core.features.bins import ROWS_FOR_EDGES, Ranges, decile_ranges
from logitd.core.features.edges import in_order, range_means
from logitd.core.features.layout import Layout
from logitd.core.features.lookup import Cuts, cell_sums
from logitd.core.features.model_frame import ModelFrame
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
            if (counts % 1).any() or counts.max() >= 2**53:
                return [plain(round(each, 6)) for each in counts.tolist()]
            return list(counts.astype(np.int64).tolist())

        return cls(inputs=inputs, rows=shown(rows), events=shown(events), **others)


def count_bins(frame: ModelFrame, layout: Layout) -> list[BinCounts]:
    """For a linear model: by level, in about ten ranges of each number, and for pairs of those."""
    inputs, ranges = layout.inputs, _ranges(frame)
    sizes = {name: len(each.levels) for name, each in inputs.categories.items()}
    sizes |= {name: bins.size(inputs) for name, (bins, _) in ranges.items()}
    pairs = [term.columns for term in layout.terms if len(term.columns) == 2][:_COUNTED_PAIRS]
    tables = [[name] for name in inputs.names] + pairs
    thinning = Thinning.of(
        frame.summary.class_rows, _COUNTED_CELLS // max(len(ranges), 1), frame.options.seed
    )
    cuts = Cuts([bins.starts for bins, _ in ranges.values()])

    def count(rows: Rows[Table]) -> tuple[Floats, ...]:
        sample = rows if thinning.keeps_all else thinning.standing_for_all(thinning.kept(rows))
        levels = dict(zip(inputs.categories, inputs.read(rows.x).codes, strict=True))
        sampled = levels.values() if sample is rows else inputs.read(sample.x).codes
        codes = dict(
            zip([*ranges, *levels], [*cuts.places(sample.x.numbers), *sampled], strict=True)
        )
        for at, (name, (bins, _)) in enumerate(ranges.items()):
            if bins.has_gaps:
                codes[name][np.isnan(sample.x.numbers[:, at])] = sizes[name] - 1
        return rows.class_weights(), *(
            _by_class(rows, levels, sizes, names)
            if levels.keys() >= set(names)
            else _by_class(sample, codes, sizes, names)
            for names in tables
        )

    classes, *totals = frame.parts.total(count)
    counts = []
    for names, found in zip(tables, totals, strict=True):
        if is_estimate := not thinning.keeps_all and not ranges.keys().isdisjoint(names):
            running = np.round(found.cumsum(axis=0) * classes / found.sum(axis=0))
            found = np.diff(running, axis=0, prepend=0)
        bins, usual = ranges.get(names[0], (None, None)) if len(names) == 1 else (None, None)
        others = {"is_estimate": is_estimate, "ranges": bins, "values": usual}
        counts.append(BinCounts.of(names, found.sum(axis=1), found[:, 1], **others))
    return counts


def _by_class(
    rows: Rows[Table], codes: Mapping[str, Array], sizes: Mapping[str, int], names: list[str]
) -> Floats:
    """The weight of each class, by the bins of one input or two."""
    cells, size = codes[names[0]], sizes[names[0]]
    for name in names[1:]:
        cells, size = cells.astype(np.intp) * sizes[name] + codes[name], size * sizes[name]
    cells = 2 * cells + (rows.sign > 0).view(np.uint8)
    return cell_sums([cells], [2 * size], rows.weights).reshape(-1, 2)


def _ranges(frame: ModelFrame) -> dict[str, tuple[Ranges, list[float]]]:
    """Round edges near each number's deciles, and its mean between them."""
    stride, numbers = 1 + frame.summary.rows // ROWS_FOR_EDGES, list(frame.inputs.numbers.values())
    known = in_order(np.hstack(frame.parts.each(lambda rows: rows.x.numbers[::stride].T.copy())))
    return {
        number.name: (
            bins if number.fill is None else bins.changed(has_gaps=True),
            range_means(bins.starts, values, np.ones(len(values))).tolist(),
        )
        for number, bins, values in zip(numbers, decile_ranges(numbers, known), known, strict=True)
    }
