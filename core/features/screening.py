"""Warnings about single columns: one that gives the outcome away, or holds a code among amounts."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.outcome import TrainingRows
from logitd.core.data.rows import Rows
from logitd.core.data.spelling import plain
from logitd.core.data.table import GAP, Table
from logitd.core.errors import listed, quoted
from logitd.core.options import FitOptions
from logitd.core.schema import Notice

_SAMPLED_ROWS = 10_000
_ROWS_PER_CLASS = 1_000
# With fewer rows of a class, a perfect column is no surprise.
_LEAST_ROWS = 15
# Youden's J of a column's best cut: sensitivity and specificity average 95%.
_LEAK = 0.9
_MOST_CODES = 3
_LEAST_DISTINCT = 5


def screen(data: TrainingRows, options: FitOptions) -> list[Notice]:
    """It looks at evenly spaced rows, and so costs the same on a table of any size."""
    counts = data.class_rows
    stride, strides = 1 + counts.sum() // _SAMPLED_ROWS, 1 + counts // _ROWS_PER_CLASS

    def sample(rows: Rows[Table]) -> tuple[list[Floats], list[Rows[Table]]]:
        by_class = [
            np.flatnonzero(rows.sign == sign)[::step]
            for sign, step in zip((-1, 1), strides, strict=True)
        ]
        return [rows.x.numbers[::stride].T.copy()], [rows.take(np.concatenate(by_class))]

    spaced, balanced = data.parts.total(sample)
    numbers = np.sort(np.concatenate(spaced, axis=1))
    names = balanced[0].x.numeric_names
    codes = {
        name: found
        for name, row in zip(names, numbers, strict=True)
        if (found := _codes_among(row))
    }
    notices = []
    if leaks := [name for name, youden in _single_column_power(balanced) if youden >= _LEAK]:
        message = (
            f"{listed(leaks)} nearly gives the outcome by itself. If it is known only after the "
            "outcome, it won't be there for new rows: list it in `exclude`"
        )
        notices.append(Notice(code="possible_leak", message=message))
    if codes and not options.shapes:
        shown = "; ".join(
            f"{listed(found)} in {quoted(name)}" for name, found in list(codes.items())[:10]
        )
        message = (
            f"repeated values far from the rest of their column were fitted as amounts: {shown}. "
            "If they are codes, list them in `gaps`"
        )
        notices.append(Notice(code="special_value", message=message))
    return notices


def _codes_among(ordered: Floats) -> list[int | float]:
    known = ordered[: ordered.searchsorted(np.inf)]
    if len(known) < 3 or (known[0] < known[1] and known[-2] < known[-1]):
        return []
    starts = np.flatnonzero(np.diff(known, prepend=-np.inf, append=np.inf))
    return special_values(known[starts[:-1]], np.diff(starts) > 1)


def special_values(values: Floats, repeated: Mask) -> list[int | float]:
    """Of a column's distinct and rising values, the repeated extremes that look like codes.

    They lie further from the rest than the rest is wide, or are such as -99 in a column that has
    no other negative value.
    """
    lows, highs = (int(np.cumprod(end[:_MOST_CODES]).sum()) for end in (repeated, repeated[::-1]))
    for low, high in sorted(product(range(lows + 1), range(highs + 1)), key=sum, reverse=True):
        rest = values[low : max(len(values) - high, 0)]
        if len(rest) < _LEAST_DISTINCT:
            continue
        width = rest[-1] - rest[0]
        below = (
            not low
            or rest[0] - values[low - 1] > width
            or (rest[0] >= 0 and _is_nines(-values[low - 1]))
        )
        if below and (not high or values[-high] - rest[-1] > width):
            return [
                plain(each)
                for each in [*values[:low].tolist(), *values[len(values) - high :].tolist()]
            ]
    return []


def _is_nines(value: float) -> bool:
    return set(str(plain(float(value)))) == {"9"}


def _single_column_power(sample: list[Rows[Table]]) -> Iterator[tuple[str, float]]:
    positive = np.concatenate([rows.sign > 0 for rows in sample])
    counts = np.concatenate([rows.counts for rows in sample])
    if np.bincount(positive, counts, 2).min() < _LEAST_ROWS:
        return
    weights = np.concatenate([rows.repeats for rows in sample])
    shares = weights * np.where(positive, 1 / (weights @ positive), -1 / (weights @ ~positive))
    numbers = np.concatenate([rows.x.numbers.T for rows in sample], axis=1)
    yield from zip(sample[0].x.numeric_names, _best_cuts(numbers, shares), strict=True)
    for at, name in enumerate(sample[0].x.levels):
        seen: dict[str, int] = {}
        codes = np.concatenate([_shared_codes(rows.x, at, name, seen) for rows in sample])
        # A level of a few rows holds one class by chance, so it earns nothing.
        telling = np.bincount(codes, counts) >= _LEAST_DISTINCT
        yield name, float(np.abs(np.bincount(codes, shares)) @ telling / 2)


def _best_cuts(columns: Floats, shares: Floats) -> list[float]:
    """For each column, the largest gap between the two classes' distributions (Kolmogorov-Smirnov).

    `shares` sum to 1 over the positive rows and to -1 over the others. Gaps count as one value.
    """
    columns = np.where(np.isnan(columns), np.inf, columns)
    order = np.argsort(columns)
    ordered = np.take_along_axis(columns, order, axis=1)
    running = np.abs(np.cumsum(shares[order], axis=1))[:, :-1]
    return list((running * (ordered[:, 1:] > ordered[:, :-1])).max(axis=1).tolist())


def _shared_codes(table: Table, at: int, name: str, seen: dict[str, int]) -> Ints:
    """Partitions of a source number their levels differently. A gap gets the code 0."""
    present, codes = np.unique(table.codes[at], return_inverse=True)
    levels = table.levels[name]
    lookup = [
        0 if code == GAP else seen.setdefault(levels[code], len(seen) + 1) for code in present
    ]
    return np.array(lookup, np.intp)[codes]
