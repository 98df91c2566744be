"""Small factors that share one joint index, so that a pass counts them all at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from logitd.core.arrays import Floats, Ints

# Two bundles are counted against each other, and that table should stay in the cache.
_MOST_CELLS = 150
_ROWS_PER_CELL = 40


@dataclass(slots=True)
class Bundle:
    """Neighbouring factors, or a lone one."""

    #: Their columns in the design.
    span: slice
    #: Each row's combination of their levels.
    codes: Ints
    size: int
    #: For each combination, a 1 in the columns of its levels. None for a lone factor.
    levels: Floats | None

    def by_level(self, by_cell: Floats) -> Floats:
        """Sums over the combinations along the last axis, as sums over each factor's levels."""
        return by_cell if self.levels is None else by_cell @ self.levels

    def count(self, weights: Floats) -> Floats:
        return np.asarray(np.bincount(self.codes, weights, self.size), float)

    def times(self, coef: Floats) -> Floats:
        own = coef[self.span]
        return (own if self.levels is None else self.levels @ own).take(self.codes)


def bundled(index: Ints, factors: Sequence[slice]) -> list[Bundle]:
    most, groups = min(_MOST_CELLS, index.shape[1] // _ROWS_PER_CELL), list[list[int]]()
    sizes = [each.stop - each.start for each in factors]
    for at, size in enumerate(sizes):
        if groups and math.prod(sizes[each] for each in groups[-1]) * size <= most:
            groups[-1].append(at)
        else:
            groups.append([at])
    bundles = []
    for first, *others in groups:
        codes, last = index[first] - factors[first].start, first + len(others)
        for at in others:
            codes *= sizes[at]
            codes += index[at]
            codes -= factors[at].start
        shape, span = (
            tuple(sizes[first : last + 1]),
            slice(factors[first].start, factors[last].stop),
        )
        bundles.append(Bundle(span, codes, math.prod(shape), _levels(shape) if others else None))
    return bundles


@lru_cache(256)
def _levels(shape: tuple[int, ...]) -> Floats:
    members = np.unravel_index(np.arange(math.prod(shape)), shape)
    return np.hstack([np.eye(size)[codes] for size, codes in zip(shape, members, strict=True)])
