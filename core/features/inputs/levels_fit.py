"""Learn the effects of many levels, and of their combinations."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Array, Floats, Ints
from logitd.core.data.table import Coded
from logitd.core.features.prevalidation import FoldedRows, WideDesign, sparse_ones
from logitd.core.features.vocabulary import that_matter

# A combination's prior deviation, beside a level's.
_PAIR_DEVIATION = 0.8
_FIRST_SIZE = 0.35
# Pairs of categories are fitted while they have so many cells in all, and a model keeps so many.
_PAIR_CELLS, _MOST_PAIRS, _MOST_KEPT = 4_000_000, 100, 50_000


class LevelsFit(NamedTuple):
    #: For each large category, its levels' effects.
    effects: list[Array]
    #: Each row's pre-validated sum of those and of the pairs'.
    scores: Floats
    #: For each pair: its members, its cells and their effects.
    pairs: list[tuple[tuple[int, int], Ints, Array]]


def fit_levels(columns: list[Coded], large: int, rows: FoldedRows) -> LevelsFit:
    """So many of `columns` come first and are `large`. The others are fitted only to adjust for."""
    size = len(columns[0])
    pairs = [pair for pair in combinations(range(len(columns)), 2) if pair[0] < large]
    pairs = sorted(pairs, key=lambda pair: pair[1])[: min(_PAIR_CELLS // size, _MOST_PAIRS)]
    cells, codes = [], [each.codes for each in columns]
    for one, other in pairs:
        crossed = columns[one].codes * len(columns[other].levels) + columns[other].codes
        distinct, own = np.unique(crossed, return_inverse=True)
        cells.append(distinct)
        codes.append(own)
    sizes = [len(each.levels) for each in columns] + list(map(len, cells))
    starts = np.cumsum([0, *sizes])
    places = np.array(codes, np.int32) + starts[:-1, None].astype(np.int32)
    design = WideDesign(sparse_ones(np.arange(size + 1) * len(codes), places.T.ravel(), starts[-1]))
    variances = np.repeat([1] * len(columns) + [_PAIR_DEVIATION**2] * len(pairs), sizes)[:, None]
    ridge = rows.fitted(design, variances, _FIRST_SIZE)
    mean, first = ridge.coef.mean(axis=1), starts[len(columns)]
    adjusted_for = ridge.coef[places[large : len(columns)], rows.fold].sum(axis=0)
    spread = np.bincount(places.ravel()) * mean**2
    is_kept = np.zeros(len(mean), bool)
    is_kept[first + that_matter(spread[first:], float(spread.sum()), _MOST_KEPT)] = True
    effects, kept = np.split(mean, starts[1:-1]), np.split(is_kept, starts[1:-1])
    own_pairs = zip(pairs, cells, effects[len(columns) :], kept[len(columns) :], strict=True)
    return LevelsFit(
        effects[:large], ridge.scores - adjusted_for, [(p, c[k], e[k]) for p, c, e, k in own_pairs]
    )


def rows_of_others(column: Coded, rows: FoldedRows) -> tuple[Ints, Ints]:
    """Each level's rows; and for each row, those of its level that a new row like it would find.

    Those are all but itself, or all but its subject's.
    """
    counts = np.ceil(rows.counts)
    totals, own = np.bincount(column.codes, counts).astype(np.intp), 1
    if keys := [
        each for each in rows.parts.each(lambda part: part.keys.get("groups")) if each is not None
    ]:
        subjects = np.unique(np.concatenate(keys), return_inverse=True)[1]
        cells = np.unique(subjects * len(totals) + column.codes, return_inverse=True)[1]
        return totals, totals[column.codes] - np.bincount(cells, counts).astype(np.intp)[cells]
    return totals, totals[column.codes] - own
