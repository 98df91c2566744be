"""Each column's fine bins, and the rows as bin numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from logitd.core.arrays import Array, Floats, Ints, Mask
from logitd.core.data.partitions import Partitions, in_threads
from logitd.core.data.rounding import in_any_precision, needs_all_digits
from logitd.core.data.rows import Rows, joined_rows
from logitd.core.data.table import Table
from logitd.core.data.thinning import Thinning
from logitd.core.errors import InputError, quoted
from logitd.core.features.bins import Bins, LevelGroups, Ranges
from logitd.core.features.edges import choose_edges, fine_stretches, range_means
from logitd.core.features.inputs import Inputs
from logitd.core.features.lookup import Binner, cell_sums
from logitd.core.features.model_frame import ModelFrame
from logitd.core.features.screening import special_values
from logitd.core.shape_options import ALL_COLUMNS, MOST_BINS, Shapes

_BINS = 160
# A bin is a spike if it holds this share of the rows, and this many times the usual bin's.
_SPIKE_SHARE = 0.05
_SPIKE_RATIO = 5


@dataclass(eq=False)
class BinnedColumn:
    bins: Bins
    #: The share of all rows in each bin.
    shares: Floats
    #: How many bins come first and are in order. A category has none, unless it has an order.
    ordered: int = 0
    #: The mean value in each of those.
    means: Floats = field(default_factory=lambda: np.empty(0))
    #: 1 or -1 where risk may move only one way.
    direction: int = 0
    has_given_edges: bool = False
    #: Each bin's group, once `max_bins` has merged them.
    merged: Ints = field(init=False)

    def __post_init__(self) -> None:
        self.merged = np.arange(len(self.shares))

    @cached_property
    def spikes(self) -> Ints:
        """The bins of frequent values, such as 0, whose risk need not be like their neighbours'."""
        shares = self.shares[: self.ordered]
        return np.flatnonzero(
            shares > max(_SPIKE_SHARE * shares.sum(), _SPIKE_RATIO * np.median(shares))
        )


@dataclass(frozen=True, eq=False)
class Axis:
    """One side of a table: a column's fine bins, or groups of them."""

    column: int
    size: int
    groups: Ints | None = None


@dataclass(slots=True)
class Binned:
    """Rows as one bin number for each column."""

    codes: Array
    #: Rows that are few enough keep their cells from one pass to the next.
    known_cells: dict[tuple[Axis, ...], Ints] | None = None

    def take(self, rows: Ints | slice) -> Binned:
        return Binned(self.codes[:, rows])

    def cells(self, tables: Sequence[tuple[Axis, ...]]) -> list[Ints]:
        """Each row's cell in each table."""
        known = {} if self.known_cells is None else self.known_cells
        return [self._cell(axes, known) for axes in tables]

    def _cell(self, axes: tuple[Axis, ...], known: dict[tuple[Axis, ...], Ints]) -> Ints:
        if axes not in known:
            if len(axes) == 2:
                first, second = self._cell(axes[:1], known), self._cell(axes[1:], known)
                known[axes] = first * axes[1].size + second
            elif not axes:
                known[axes] = np.zeros(self.codes.shape[1], np.intp)
            else:
                codes, groups = self.codes[axes[0].column], axes[0].groups
                known[axes] = codes.astype(np.intp) if groups is None else groups.take(codes)
        return known[axes]


@dataclass
class Binning:
    columns: list[BinnedColumn]
    parts: Partitions[Rows[Binned]]
    sample: Rows[Binned]


def bin_columns(frame: ModelFrame, shapes: Shapes, thinning: Thinning) -> Binning:
    inputs = frame.inputs
    pieces = frame.parts.each(thinning.kept)
    numbers = np.concatenate([piece.x.numbers.T for piece in pieces], axis=1)
    weights = None if pieces[0].weights is None else np.hstack([each.repeats for each in pieces])

    def learn(name: str) -> tuple[Bins, Floats]:
        if name in inputs.categories:
            return LevelGroups(column=name), np.arange(
                float(_levels_in_order(name, inputs, shapes))
            )
        return _ranges(name, numbers[inputs.position[name]], weights, shapes, frame)

    sets, means = zip(*in_threads(learn, inputs.names), strict=True)
    sizes = [bins.size(inputs) for bins in sets]
    frame.limits.check_bins(sum(sizes))
    binner = Binner(sets, inputs)
    binner.table = binner.table.astype(np.uint16 if max(sizes) < 2**16 else np.intp)

    def binned(rows: Rows[Table]) -> Rows[Binned]:
        return rows.with_features(Binned(binner.look_up(inputs.read(rows.x))))

    parts = frame.parts.derive(binned)
    totals = parts.total(lambda rows: cell_sums(rows.x.codes, sizes, rows.weights))
    columns = [
        BinnedColumn(
            bins,
            total / total.sum(),
            len(mean),
            mean,
            {"up": 1, "down": -1, None: 0}[shapes.directions.get(bins.column)] * bool(len(mean)),
            bins.column in shapes.bins,
        )
        for bins, mean, total in zip(
            sets, means, np.split(totals, np.cumsum(sizes)[:-1]), strict=True
        )
    ]
    sampled = parts.each(lambda rows: rows) if thinning.keeps_all else in_threads(binned, pieces)
    sample = joined_rows(
        sampled, Binned(np.concatenate([rows.x.codes for rows in sampled], axis=1))
    )
    return Binning(columns, parts, sample)


def _levels_in_order(name: str, inputs: Inputs, shapes: Shapes) -> int:
    """Hours, weekdays and months come round again, so they are learned as if in no order."""
    count = 0 if name in inputs.sources else inputs.categories[name].ordered_levels
    if count > MOST_BINS and name in shapes.directions:
        message = f"{quoted(name)} has {count:,} levels, and `monotone` takes {MOST_BINS}"
        raise InputError(message, "shapes")
    return count * (count <= MOST_BINS)


def _ranges(
    name: str, numbers: Floats, weights: Floats | None, shapes: Shapes, frame: ModelFrame
) -> tuple[Ranges, Floats]:
    """The bins, and the mean value in each range."""
    order = np.argsort(numbers) if weights is not None else None
    ordered = np.sort(numbers) if order is None else numbers[order]
    known = ordered[: ordered.searchsorted(np.inf)]
    starts = np.flatnonzero(np.diff(known, prepend=-np.inf))
    values, rows = known[starts], np.diff(starts, append=len(known)).astype(float)
    counts = rows
    if weights is not None and len(starts):
        counts = np.add.reduceat(weights[order][: len(known)], starts)
    repeated = (rows if frame.weight_kind == "sampling" else counts) > 1
    is_amount_only = name in frame.inputs.sources and name in frame.inputs.sources[name].amounts
    special = [] if is_amount_only else _special(name, values, repeated, shapes)
    is_amount = ~np.isin(values, in_any_precision(special))
    values, counts = values[is_amount], counts[is_amount]
    edges = shapes.bins.get(name)
    if edges is None:
        (edges,) = choose_edges([fine_stretches(values, counts, _BINS)])
    ranges = Ranges(
        column=name,
        edges=edges,
        special=special,
        has_gaps=name in frame.summary.gaps,
        all_digits=len(values) > 0 and needs_all_digits(*values[[0, -1]].tolist()),
    )
    return ranges, range_means(ranges.starts, values, counts)


def _special(name: str, values: Floats, repeated: Mask, shapes: Shapes) -> list[float]:
    declared = {*shapes.special.get(name, ()), *shapes.special.get(ALL_COLUMNS, ())}
    found = [] if name in shapes.bins else special_values(values, repeated)
    if shapes.is_monotone(name):
        # A guess must not break that promise, so it holds only for what can't be an amount.
        has_negative_amounts = (values[~np.isin(values, [*declared, *found])] < 0).any()
        found = [code for code in found if code < 0 and not has_negative_amounts]
    return sorted(declared | ({*found} - {*in_any_precision(declared)}))
