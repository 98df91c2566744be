"""Warnings about single columns: above all, of a value in one that is no amount."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.data.outcome import TrainingRows
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.spelling import plain
from logitd.core.data.table import Table
from logitd.core.errors import listed, quoted
from logitd.core.features.edges import in_order
from logitd.core.features.leaks import leak_notices
from logitd.core.features.summary import extremes_of
from logitd.core.options import FitOptions
from logitd.core.schema import Notice

_SAMPLED_ROWS = 10_000
_ROWS_PER_CLASS = 1_000
# A value is wild if it lies so many times further from the rest than that is wide.
_WILD, _LEAST_ROWS = 4, 15
_MOST_CODES = 3
_LEAST_DISTINCT = 5


def screen(data: TrainingRows, options: FitOptions) -> list[Notice]:
    """It looks at evenly spaced rows, and so costs the same on a table of any size."""
    counts = data.class_rows
    stride, strides = 1 + counts.sum() // _SAMPLED_ROWS, 1 + counts // _ROWS_PER_CLASS

    def sample(rows: Rows[Table]) -> tuple[list[Floats], list[Rows[Table]], list[Floats]]:
        by_class = [
            np.flatnonzero(rows.sign == sign)[::step]
            for sign, step in zip((-1, 1), strides, strict=True)
        ]
        ends = [] if options.shapes else [extremes_of(rows.x.numbers, np.fmin, np.fmax)]
        return [rows.x.numbers[::stride].T.copy()], [rows.take(np.concatenate(by_class))], ends

    spaced, balanced, ends = data.parts.total(sample)
    notices = list(leak_notices(balanced, data.parts))
    if options.shapes:
        return notices
    known = in_order(np.concatenate(spaced, axis=1))
    names = balanced[0].x.numeric_names
    codes = {name: _codes_among(row) for name, row in zip(names, known, strict=True)}
    wild = {
        names[at]: [value for value in found if value not in codes[names[at]]]
        for at, found in _wild_values(data.parts, known, np.array(ends))
    }
    if shown := _shown(codes):
        message = (
            f"repeated values far from the rest of their column were fitted as amounts: {shown}. "
            "If they are codes, list them in `gaps`"
        )
        notices.append(Notice(code="special_value", message=message))
    if shown := _shown(wild):
        message = (
            f"a value far from all others in its column can set its slope alone: {shown}. "
            "If it is a mistake, correct it or list it in `gaps`. `shapes` are not swayed by it"
        )
        notices.append(Notice(code="wild_value", message=message))
    return notices


def _shown(values: dict[str, list[int | float]]) -> str:
    found = [f"{listed(own)} in {quoted(name)}" for name, own in values.items() if own]
    return "; ".join(found[:10])


def _wild_values(
    parts: Partitions[Rows[Table]], sample: list[Floats], ends: Floats
) -> Iterator[tuple[int, list[int | float]]]:
    """Each column that has a few values far from the rest, and those values.

    A sample may miss them, but the ends of the column show where a second look is worth a pass.
    """
    lows, highs = ends[:, 0].min(axis=0).tolist(), ends[:, 1].max(axis=0).tolist()
    bulks = {
        at: (low, high)
        for at, own in enumerate(sample)
        if len(own) >= _LEAST_ROWS
        for low, high in [own[[_MOST_CODES, -1 - _MOST_CODES]].tolist()]
        if 0 < _WILD * (high - low) < max(low - lows[at], highs[at] - high)
    }

    def beyond(rows: Rows[Table]) -> tuple[list[Floats], ...]:
        columns = ((rows.x.numbers[:, at], *bulk) for at, bulk in bulks.items())
        return tuple([own[(own < low) | (own > high)]] for own, low, high in columns)

    for at, pieces in zip(bulks, parts.total(beyond) if bulks else (), strict=True):
        values = np.sort(np.concatenate([bulks[at], *pieces]))
        yield (
            at,
            list(map(plain, np.append(-_far_above(-values[::-1]), _far_above(values)).tolist())),
        )


def _far_above(rising: Floats) -> Floats:
    for rest in range(max(len(rising) - _MOST_CODES, 2), len(rising)):
        if rising[rest] - rising[rest - 1] > _WILD * (rising[rest - 1] - rising[0]):
            return np.unique(rising[rest:])
    return rising[:0]


def _codes_among(known: Floats) -> list[int | float]:
    if len(known) < 3 or (known[0] < known[1] and known[-2] < known[-1]):
        return []
    starts = np.flatnonzero(np.diff(known, prepend=-np.inf, append=np.inf))
    found = special_values(known[starts[:-1]], np.diff(starts) > 1)
    # Where most rows have none of something, such as a capital gain, zero is an amount.
    return [value for value in found if value or 2 * np.count_nonzero(known) > len(known)]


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
