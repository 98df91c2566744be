"""Columns that give the outcome away, and so were probably recorded after it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.table import GAP, Table
from logitd.core.errors import listed
from logitd.core.schema import Notice

# With fewer rows of a class, a perfect column is no surprise.
_LEAST_ROWS = 15
# Youden's J of a column's best cut: sensitivity and specificity average 95%.
_LEAK = 0.9
# A level of fewer rows holds one class by chance, so it earns nothing.
_LEAST_LEVEL_ROWS = 5
# A flag is suspect if it marks so many of the events, and is this unlikely to mark only them.
_FLAGGED_EVENTS, _BY_CHANCE = 0.05, 1e-6


class _Flag(NamedTuple):
    """The rows that have a level; or those whose number is not its usual one, such as 0."""

    column: str
    value: str | float

    def marks(self, table: Table) -> Mask:
        if isinstance(self.value, str):
            levels, at = table.levels[self.column], list(table.levels).index(self.column)
            is_level = np.array([*(level == self.value for level in levels), not self.value])
            return np.asarray(is_level[table.codes[at]])
        numbers = table.numbers[:, table.numeric_names.index(self.column)]
        return np.asarray(np.fmin(numbers, np.inf) != self.value)


def leak_notices(sample: list[Rows[Table]], parts: Partitions[Rows[Table]]) -> Iterator[Notice]:
    """`sample` has about as many rows of each class, from all of `parts`."""
    columns = _Columns(sample)
    if np.bincount(columns.positive, columns.counts, 2).min() < _LEAST_ROWS:
        return
    leaks = [name for name, youden in columns.powers() if youden >= _LEAK]
    flags = [flag for flag in columns.event_flags() if flag.column not in leaks]

    def marked_others(rows: Rows[Table]) -> Ints:
        return np.array([np.count_nonzero(rows.sign[flag.marks(rows.x)] < 0) for flag in flags])

    others = parts.total(marked_others) if flags else np.empty(0)
    flagged = dict.fromkeys(flag.column for flag, n in zip(flags, others, strict=True) if not n)
    for names, finding in (
        (leaks, "nearly gives the outcome by itself"),
        (list(flagged), "has a value that only positive rows have"),
    ):
        if names:
            message = (
                f"{listed(names)} {finding}. If it is known only after the outcome, it won't be "
                "there for new rows: list it in `exclude`"
            )
            yield Notice(code="possible_leak", message=message)


class _Columns:
    """A sample's columns, each in one piece."""

    def __init__(self, sample: list[Rows[Table]]) -> None:
        self.positive = np.concatenate([rows.sign > 0 for rows in sample])
        self.counts = np.concatenate([rows.counts for rows in sample])
        self._weights = np.concatenate([rows.repeats for rows in sample])
        self._names = sample[0].x.numeric_names
        # Gaps count as one value.
        self._numbers = np.fmin(
            np.concatenate([rows.x.numbers.T for rows in sample], axis=1), np.inf
        )
        #: For each category, its levels and each row's. A gap is the first level, which is empty.
        self._categories: dict[str, tuple[list[str], Ints]] = {}
        for at, name in enumerate(sample[0].x.levels):
            seen = {"": 0}
            codes = np.concatenate([_shared_codes(rows.x, at, name, seen) for rows in sample])
            self._categories[name] = list(seen), codes

    def powers(self) -> Iterator[tuple[str, float]]:
        """Each column's Youden's J."""
        positive, weights = self.positive, self._weights
        shares = weights * np.where(positive, 1 / (weights @ positive), -1 / (weights @ ~positive))
        yield from zip(self._names, _best_cuts(self._numbers, shares), strict=True)
        for name, (_, codes) in self._categories.items():
            telling = np.bincount(codes, self.counts) >= _LEAST_LEVEL_ROWS
            yield name, float(np.abs(np.bincount(codes, shares)) @ telling / 2)

    def event_flags(self) -> Iterator[_Flag]:
        """Those that mark many of the events here, and no other row."""
        events, positive = self.counts * self.positive, self.positive
        by_chance = math.log(_BY_CHANCE) / math.log(events.sum() / self.counts.sum())
        least = max(_FLAGGED_EVENTS * events.sum(), by_chance)
        others = self._numbers[:, ~positive]
        for at in np.flatnonzero((others == others[:, :1]).all(axis=1)).tolist():
            if events @ (self._numbers[at] != others[at, 0]) >= least:
                yield _Flag(self._names[at], float(others[at, 0]))
        for name, (levels, codes) in self._categories.items():
            is_pure = np.bincount(codes, ~positive) == 0
            for code in np.flatnonzero(is_pure & (np.bincount(codes, events) >= least)).tolist():
                yield _Flag(name, levels[code])


def _best_cuts(columns: Floats, shares: Floats) -> list[float]:
    """For each column, the largest gap between the two classes' distributions (Kolmogorov-Smirnov).

    `shares` sum to 1 over the positive rows and to -1 over the others.
    """
    order = np.argsort(columns)
    ordered = np.take_along_axis(columns, order, axis=1)
    running = np.abs(np.cumsum(shares[order], axis=1))[:, :-1]
    return list((running * (ordered[:, 1:] > ordered[:, :-1])).max(axis=1).tolist())


def _shared_codes(table: Table, at: int, name: str, seen: dict[str, int]) -> Ints:
    """Partitions of a source number their levels differently. A gap gets the code 0."""
    present, codes = np.unique(table.codes[at], return_inverse=True)
    levels = table.levels[name]
    lookup = [0 if code == GAP else seen.setdefault(levels[code], len(seen)) for code in present]
    return np.array(lookup, np.intp)[codes]
