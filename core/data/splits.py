"""Seeded splits of the rows: into folds, and into rows to learn from and to certify on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Array, Ints, Mask
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows, X
from logitd.core.errors import InputError

#: Gives each row of a part a number. It travels to wherever the part is.
_Numbering = Callable[[Rows[X]], Array]


@dataclass(frozen=True)
class Fold:
    """A view of the rows: those in fold `number`, and those that its model may learn from."""

    number: int
    assign: Callable[..., Array]
    #: In time-ordered folds, the time at which this one begins.
    begins: float | None = None

    def held_out(self, rows: Rows[X]) -> Rows[X]:
        return rows.where(self.assign(rows) == self.number)

    def training(self, rows: Rows[X]) -> Rows[X]:
        folds = self.assign(rows)
        if self.begins is None:
            return rows.where(folds != self.number)
        return rows.where((folds < self.number) & (rows.keys["time"] < self.begins))


def key_names(parts: Partitions[Rows[X]]) -> set[str]:
    return set(parts.each(lambda rows: list(rows.keys))[0])


def folds_of(parts: Partitions[Rows[X]], count: int, seed: int, *, stratify: bool) -> list[Fold]:
    """Folds that obey the rows' `time` and `groups`, where they have them."""
    keys = key_names(parts) if parts.in_memory else set()
    if "time" in keys:
        return _in_time_order(parts, np.arange(1, count + 1) / (count + 1))
    if "groups" in keys:
        assign = _looked_up(parts, _deal_groups(parts, count, seed, stratify))
    else:
        assign = _deal_rows(parts, count, seed, stratify)
    return [Fold(number, assign) for number in range(count)]


def given_folds(parts: Partitions[Rows[X]]) -> list[Fold]:
    """The caller's own `fold_ids`, in their sort order."""
    ids = np.unique(parts.gather(lambda rows: np.unique(rows.keys["fold_ids"])))
    return [Fold(int(each), lambda rows: rows.keys["fold_ids"]) for each in ids]


def calibration_split(parts: Partitions[Rows[X]], share: float, seed: int) -> Fold:
    """Rows to set aside: a plain random draw, whole groups, or the latest rows."""
    keys = key_names(parts)
    if "time" in keys:
        return _in_time_order(parts, np.array([1 - share]))[0]
    rows = parts.total(len)
    units = _group_numbers(parts) if "groups" in keys else np.arange(rows)
    count = int(units.max()) + 1
    aside = np.random.default_rng(seed).permutation(count) < round(share * count)
    return Fold(1, _looked_up(parts, aside[units].astype(np.intp)))


def one_of_each_group(groups: Array, seed: int) -> Ints:
    """Positions of one row, drawn at random, from each group."""
    order = np.random.default_rng(seed).permutation(len(groups))
    return order[np.unique(groups[order], return_index=True)[1]]


def _looked_up(parts: Partitions[Rows[X]], numbers: Array) -> _Numbering[X]:
    """Hand each part its stretch of `numbers`, which has one for every row."""
    starts, sizes = zip(*parts.each(lambda rows: (rows.start, len(rows))), strict=True)
    stretches = dict(zip(starts, np.split(numbers, np.cumsum(sizes)[:-1]), strict=True))
    return lambda rows: stretches[rows.start]


def _too_few(count: int, found: int, units: str) -> InputError:
    return InputError(
        f"{count} folds need at least {count} {units}, and there are {found}", "folds"
    )


def _deal_rows(parts: Partitions[Rows[X]], count: int, seed: int, stratify: bool) -> _Numbering[X]:
    """Shuffle each class and deal it out. A part needs only to know how many rows precede it."""

    def strata(rows: Rows[X]) -> list[Mask]:
        return [rows.sign < 0, rows.sign > 0] if stratify else [np.ones(len(rows), bool)]

    counted = parts.each(lambda rows: (rows.start, [int(mask.sum()) for mask in strata(rows)]))
    sizes = np.array([size for _, size in counted])
    before = dict(zip((start for start, _ in counted), sizes.cumsum(axis=0) - sizes, strict=True))
    totals = sizes.sum(axis=0).tolist()
    if sum(totals) < count:
        raise _too_few(count, sum(totals), "rows")

    def assign(rows: Rows[X]) -> Array:
        folds = np.empty(len(rows), np.int32)
        for stratum, mask in enumerate(strata(rows)):
            members = np.flatnonzero(mask)
            ranks = before[rows.start][stratum] + np.arange(len(members))
            places = _shuffled(ranks, totals[stratum], [seed, stratum])
            folds[members] = (places + sum(totals[:stratum])) % count
        return folds

    return _looked_up(parts, parts.gather(assign)) if parts.in_memory else assign


def _shuffled(ranks: Ints, size: int, seed: list[int]) -> Ints:
    """Where a seeded permutation of range(size) sends `ranks`, without building all of it.

    A Feistel network permutes a power of two; what lands past `size` goes round again.
    """
    bits = max(int(size - 1).bit_length(), 6)
    widths = bits // 2, bits - bits // 2
    random = np.random.default_rng(seed)
    tables = [random.integers(0, 1 << widths[i % 2], 1 << widths[1 - i % 2]) for i in range(6)]
    places, pending = ranks.copy(), np.arange(len(ranks))
    while len(pending):
        values = places[pending]
        left, right = values >> widths[1], values & ((1 << widths[1]) - 1)
        for table in tables:
            left, right = right, left ^ table.take(right)
        places[pending] = values = left << widths[1] | right
        pending = pending[values >= size]
    return places


def _group_numbers(parts: Partitions[Rows[X]]) -> Ints:
    return np.unique(parts.gather(lambda rows: rows.keys["groups"]), return_inverse=True)[1]


def _deal_groups(parts: Partitions[Rows[X]], count: int, seed: int, stratify: bool) -> Ints:
    """Deal out shuffled groups, large ones first and back and forth, to even the folds out."""
    groups = _group_numbers(parts)
    sizes = np.bincount(groups)
    if len(sizes) < count:
        raise _too_few(count, len(sizes), "groups")
    has_event = np.bincount(groups, parts.gather(lambda rows: rows.sign > 0)) > 0
    lots = np.random.default_rng(seed).permutation(len(sizes))
    order = np.lexsort((lots, -np.log2(sizes).astype(int), ~has_event & stratify))
    lap, seat = np.divmod(np.argsort(order), count)
    return np.where(lap % 2, count - 1 - seat, seat)[groups]


def _in_time_order(parts: Partitions[Rows[X]], shares: Array) -> list[Fold]:
    """Folds that begin at these shares of the rows. Earlier rows are only ever learned from.

    Rows of one time stay together, and a group goes where its first row does.
    """
    times = parts.gather(lambda rows: rows.keys["time"])
    if "groups" in key_names(parts):
        groups = _group_numbers(parts)
        first = np.full(int(groups.max()) + 1, np.inf)
        np.minimum.at(first, groups, times)
        times = first[groups]
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) <= len(shares):
        message = (
            f"this split needs {len(shares) + 1} distinct times, and there are {len(distinct)}"
        )
        raise InputError(message, "time")
    # The nearest change of time to each share, moved on where that would leave a fold empty.
    nearest = np.searchsorted(np.cumsum(counts) - counts / 2, shares * len(times))
    steps = np.arange(len(shares))
    starts = np.maximum.accumulate(np.clip(nearest - steps, 1, len(distinct) - len(shares))) + steps
    begins = distinct[starts]
    assign = _looked_up(parts, np.searchsorted(begins, times, side="right"))
    return [Fold(number + 1, assign, float(time)) for number, time in enumerate(begins)]
