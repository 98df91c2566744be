"""How values find their bins, and how rows are summed by bin."""

import math
from collections.abc import Sequence

import numpy as np

from logitd.core.arrays import Array, Floats, Ints
from logitd.core.features.bins import Bins
from logitd.core.features.inputs import Inputs, Values

# Up to so many cuts, comparing a value with each is faster than a search.
_FEW_CUTS = 12
# Up to so many cells, one call for all columns beats a call for each.
_FEW_TO_SEARCH, _FEW_TO_SUM = 300, 100_000
_CELLS_IN_CACHE = 50_000


class Cuts:
    """Rising cuts for each of some columns."""

    def __init__(self, cuts: Sequence[Sequence[float]]) -> None:
        sizes = list(map(len, cuts))
        self._starts = np.cumsum([0, *sizes])[:, None]
        self._columns = np.arange(len(sizes), dtype=complex)[:, None]
        # Complex numbers sort by their real part first, which puts all columns' cuts in one order.
        self._keys = self._columns.repeat(sizes)
        self._keys.imag = np.concatenate([[], *cuts])
        self._table = None
        if (most := max(sizes, default=0)) <= _FEW_CUTS:
            # No value reaches the NaN that stands for an absent cut.
            self._table = np.full((most, len(sizes), 1), np.nan)
            self._table.T[0][np.arange(most) < np.array(sizes)[:, None]] = self._keys.imag

    def places(self, numbers: Floats) -> Array:
        """For each column and row, how many cuts its value reaches. A gap's place is arbitrary."""
        if self._table is not None:
            places: Array = np.empty(numbers.shape[::-1], np.uint8)
            step = max(_CELLS_IN_CACHE // max(numbers.shape[1], 1), 256)
            for start in range(0, len(numbers), step):
                reached = np.ascontiguousarray(numbers[start : start + step].T) >= self._table
                np.add.reduce(reached.view(np.uint8), out=places[:, start : start + step])
            return places
        if numbers.size <= _FEW_TO_SEARCH:
            keys = self._columns.repeat(len(numbers), axis=1)
            keys.imag = numbers.T
            return np.asarray(self._keys.searchsorted(keys, "right") - self._starts[:-1])
        places = np.empty(numbers.shape[::-1], np.intp)
        for at, own in enumerate(np.split(self._keys.imag.copy(), self._starts[1:-1, 0])):
            places[at] = own.searchsorted(numbers[:, at], "right")
        return places


class Binner:
    """Finds rows' bins for many sets of bins, with one look-up for each column.

    The cuts of a column's sets part its values into slots, and each set has a bin for each slot.
    """

    def __init__(self, sets: Sequence[Bins], inputs: Inputs) -> None:
        found: dict[str, set[float]] = {name: set() for name in inputs.numbers}
        for bins in sets:
            found.get(bins.column, set()).update(bins.cuts())
        cuts = {name: sorted(each) for name, each in found.items()}
        self._cuts = Cuts(list(cuts.values()))
        # The least value of each slot. A category's first slot is that of an unknown level.
        least = {name: np.array([-math.inf, *each]) for name, each in cuts.items()}
        least |= {name: np.arange(-1.0, len(c.levels)) for name, c in inputs.categories.items()}
        place = {name: at for at, name in enumerate(least)}
        self._columns = np.array([place[bins.column] for bins in sets], np.intp)
        own = [bins.bins_of(least[bins.column]) for bins in sets]
        #: How many slots each set has, and its bin for each of them, end to end.
        self.slots, self.table = tuple(map(len, own)), np.concatenate(own)
        self._offsets = (np.cumsum([0, *self.slots])[:-1] + (self._columns >= len(cuts)))[:, None]

    def look_up(self, values: Values) -> Array:
        """For each set and row, the entry of `table`, which a caller may recode."""
        slots = self._cuts.places(np.fmin(values.unfilled, math.inf))
        if len(values.codes):
            slots = np.concatenate([slots, values.codes])
        entries: Ints = slots.take(self._columns, axis=0).astype(np.intp, copy=False)
        entries += self._offsets
        return self.table.take(entries)


def cell_sums(
    cells: Sequence[Array] | Array, sizes: Sequence[int], weights: Floats | None
) -> Floats:
    """The weights in each cell of some tables, end to end. `cells` has each row's, by table."""
    if isinstance(cells, np.ndarray) and cells.size <= _FEW_TO_SUM:
        ends = np.cumsum([0, *sizes])
        repeated = None if weights is None else np.tile(weights, len(cells))
        return np.bincount((cells + ends[:-1, None]).ravel(), repeated, ends[-1]).astype(float)
    sums = [np.bincount(own, weights, size) for own, size in zip(cells, sizes, strict=True)]
    return np.concatenate(sums, dtype=float)
