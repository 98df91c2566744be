"""Deal rows out at random. A row with a count is dealt as that many rows would be."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from logitd.core.arrays import Array, Floats, Ints, Mask
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Features, Rows
from logitd.core.errors import InputError

#: Gives each row of a partition a number. It travels to wherever the partition is.
type Numbering[X: Features] = Callable[[Rows[X]], Array]
# Counts are written out as copies while that keeps the table within this many rows, or within
# this many times its size. A larger count is dealt by binomial draws, which need no copies.
_MOST_COPIES = 1_000_000
_MOST_GROWTH = 4


@dataclass(frozen=True)
class Fold:
    """A view of the rows: those held out, and those that their model may learn from."""

    number: int
    held_out: Callable[[Rows[Any]], Rows[Any]]
    training: Callable[[Rows[Any]], Rows[Any]]

    @classmethod
    def of_rows[X: Features](cls, number: int, assign: Numbering[X]) -> Self:
        return cls(
            number,
            lambda rows: rows.where(assign(rows) == number),
            lambda rows: rows.where(assign(rows) != number),
        )


def looked_up[X: Features](
    parts: Partitions[Rows[X]], numbers: Array, size: Callable[[Rows[X]], int] = len
) -> Numbering[X]:
    """Hand each partition its stretch of `numbers`."""
    starts, sizes = zip(*parts.each(lambda rows: (rows.start, size(rows))), strict=True)
    stretches = dict(zip(starts, np.split(numbers, np.cumsum(sizes)[:-1]), strict=True))
    return lambda rows: stretches[rows.start]


def too_few(count: int, found: float, units: str) -> InputError:
    return InputError(
        f"{count} folds need at least {count} {units}, and there are {found:g}", "folds"
    )


@dataclass(frozen=True)
class _Copies:
    """The units that are dealt: rows, or the copies that their counts stand for."""

    most: int

    @classmethod
    def of[X: Features](cls, parts: Partitions[Rows[X]]) -> Self:
        return cls(max(_MOST_GROWTH, _MOST_COPIES // max(parts.total(len), 1)))

    def written_out[X: Features](self, rows: Rows[X]) -> Ints:
        """How many copies each row has. A count that is too large has none."""
        counts = np.ceil(rows.counts).astype(np.intp)
        return np.where(counts > self.most, 0, counts)

    def signs[X: Features](self, rows: Rows[X]) -> Floats:
        return np.repeat(rows.sign, self.written_out(rows)) if rows.has_counts else rows.sign

    def count[X: Features](self, rows: Rows[X]) -> int:
        return len(self.signs(rows))

    def fold[X: Features](
        self, number: int, assign: Numbering[X], draw: Callable[[Ints, int], Ints]
    ) -> Fold:
        """`assign` numbers the copies, and `draw` gives this fold's share of the large counts."""

        def share(rows: Rows[X], *, held_out: bool) -> Rows[X]:
            in_fold = assign(rows) == number
            if not rows.has_counts:
                return rows.where(in_fold if held_out else ~in_fold)
            whole, copies = np.ceil(rows.counts).astype(np.intp), self.written_out(rows)
            owners = np.repeat(np.arange(len(rows)), copies)[in_fold]
            held = np.bincount(owners, minlength=len(rows)) + draw(whole - copies, rows.start)
            return rows.with_weights((held if held_out else whole - held) * (rows.counts / whole))

        return Fold(number, partial(share, held_out=True), partial(share, held_out=False))


def dealt_folds[X: Features](
    parts: Partitions[Rows[X]], count: int, seed: int, *, stratify: bool
) -> list[Fold]:
    """Shuffle each class and deal it out. A partition needs only the number of rows before it."""
    copies = _Copies.of(parts)

    def strata(rows: Rows[X]) -> list[Mask]:
        signs = copies.signs(rows)
        return [signs < 0, signs > 0] if stratify else [np.ones(len(signs), bool)]

    def measure(rows: Rows[X]) -> tuple[int, list[int], float]:
        return rows.start, [int(mask.sum()) for mask in strata(rows)], np.ceil(rows.counts).sum()

    starts, counted, units = zip(*parts.each(measure), strict=True)
    if sum(units) < count:
        raise too_few(count, sum(units), "rows")
    sizes = np.array(counted)
    before = dict(zip(starts, sizes.cumsum(axis=0) - sizes, strict=True))
    totals = sizes.sum(axis=0).tolist()

    def assign(rows: Rows[X]) -> Array:
        masks = strata(rows)
        folds = np.empty(len(masks[0]), np.int32)
        for stratum, mask in enumerate(masks):
            members = np.flatnonzero(mask)
            ranks = before[rows.start][stratum] + np.arange(len(members))
            places = _shuffled(ranks, totals[stratum], [seed, stratum])
            folds[members] = (places + sum(totals[:stratum])) % count
        return folds

    known = looked_up(parts, parts.gather(assign), copies.count) if parts.in_memory else assign
    return [copies.fold(k, known, partial(_multinomial, k, count, seed)) for k in range(count)]


def _multinomial(fold: int, folds: int, seed: int, counts: Ints, start: int) -> Ints:
    """One fold's share of an even multinomial draw. Halving finds it without the other folds'."""
    low, high = 0, folds
    while high - low > 1 and counts.any():
        middle = (low + high) // 2
        random = np.random.default_rng([seed, start, low, high])
        left = random.binomial(counts, (middle - low) / (high - low))
        low, high, counts = (low, middle, left) if fold < middle else (middle, high, counts - left)
    return counts


def drawn_share[X: Features](parts: Partitions[Rows[X]], share: float, seed: int) -> Fold:
    """A plain random draw, whatever the class."""
    copies = _Copies.of(parts)
    aside = drawn(parts.total(copies.count), share, seed)

    def draw(counts: Ints, start: int) -> Ints:
        return np.random.default_rng([seed, start]).binomial(counts, share)

    return copies.fold(1, looked_up(parts, aside, copies.count), draw)


def drawn(count: int, share: float, seed: int) -> Mask:
    return np.random.default_rng(seed).permutation(count) < round(share * count)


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
