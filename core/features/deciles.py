"""About ten ranges for each number, with round edges: for counting rows, not for fitting them."""

from itertools import islice

import numpy as np

from logitd.core.arrays import Array, Floats
from logitd.core.features.edges import edges_between

DECILES = 10
#: Edges come from so many rows; more would slow a fit.
ROWS_FOR_EDGES = 1_000
_CELLS_IN_CACHE = 50_000


def in_order(columns: Floats) -> list[Floats]:
    """Each row of `columns` sorted, without its gaps."""
    return [column[: column.searchsorted(np.inf)] for column in np.sort(columns)]


def decile_edges(ordered: list[Floats]) -> list[list[float]]:
    spans = [_near_deciles(column) for column in ordered]
    # One call for all columns, since its cost is mostly fixed.
    found = iter(edges_between(*np.concatenate([np.empty((2, 0)), *spans], axis=1)).tolist())
    return [sorted(set(islice(found, span.shape[1]))) for span in spans]


def _near_deciles(ordered: Floats) -> Floats:
    """The ends of the stretches in which edges may lie. Few values each get a bin."""
    steps, reach = (ordered[1:] > ordered[:-1]).nonzero()[0], 0
    if len(steps) >= DECILES:
        deciles = np.arange(1, DECILES) * len(ordered) // DECILES
        steps, reach = steps.take(steps.searchsorted(deciles), mode="clip"), len(ordered) // 50
    return (
        ordered.take([steps - reach, steps + 1 + reach], mode="clip")
        if len(steps)
        else np.empty((2, 0))
    )


def edge_table(edges: list[list[float]]) -> Floats:
    """By edge and then column. No value reaches the NaN that stands for an absent edge."""
    table = np.full((DECILES - 1, len(edges), 1), np.nan)
    for at, own in enumerate(edges):
        table[: len(own), at, 0] = own
    return table


def decile_codes(numbers: Floats, edges: Floats) -> Array:
    """One row for each number. With so few edges, comparing with each is faster than a search."""
    codes: Array = np.empty(numbers.shape[::-1], np.uint8)
    step = max(_CELLS_IN_CACHE // max(numbers.shape[1], 1), 256)
    for start in range(0, len(numbers), step):
        stretch = np.ascontiguousarray(numbers[start : start + step].T)
        np.add.reduce((stretch >= edges).view(np.uint8), out=codes[:, start : start + step])
    return codes
