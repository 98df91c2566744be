"""Which class is the event, and the rows that have a class."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitd.core.arrays import Array, Floats, Mask
from logitd.core.data.partitions import Partitions
from logitd.core.data.roles import KEYS, ROLES
from logitd.core.data.rows import Rows
from logitd.core.data.spelling import loosely, plain, sort_order
from logitd.core.data.table import GAP, Coded, Column, Dataset, Table
from logitd.core.errors import InputError, listed, quoted
from logitd.core.options import FitOptions
from logitd.core.schema import Notice, Scalar, Strict

_KNOWN_PAIRS = [
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("neg", "pos"),
    ("negative", "positive"),
]
_MOST_CLASSES = 1_000
_LARGEST_WEIGHT = 1e15


class Classes(Strict):
    positive: Scalar
    negative: Scalar

    def signs(self, y: Column) -> Floats:
        """1 for the positive class, -1 for the negative, 0 for any other, NaN for a gap."""
        wanted = {loosely(self.positive): 1.0, loosely(self.negative): -1.0}
        if isinstance(y, Coded):
            return np.array([*(wanted.get(loosely(each), 0) for each in y.levels), np.nan])[y.codes]
        signs = y * 0
        for value, sign in wanted.items():
            signs += (y == _as_number(value)) * sign
        return signs


def _as_number(value: str) -> float:
    try:
        return float({"true": "1", "false": "0"}.get(value, value))
    except ValueError:
        return math.nan


@dataclass(frozen=True)
class TrainingRows:
    """The rows that can be learned from, and an account of the others."""

    parts: Partitions[Rows[Table]]
    classes: Classes
    input_rows: int
    notices: list[Notice]


def training_rows(data: Partitions[Dataset], options: FitOptions) -> TrainingRows:
    counts, gaps, input_rows = data.total(lambda part: _count_classes(part, options))
    classes, others = _choose_classes(counts, options)
    notices = [
        Notice(code="rows_dropped", message=f"{count:,} rows with no {role} were left out")
        for role, count in gaps.items()
    ]
    if 2 * max(gaps.values(), default=0) > input_rows:
        raise InputError(
            f"{notices[0].message}: over half of all. Send only complete rows", "missing"
        )
    if others:
        message = f"{others:,} rows of other classes were left out"
        notices.append(Notice(code="other_classes", message=message))
    return TrainingRows(
        data.derive(lambda part: _usable(part, classes)), classes, input_rows, notices
    )


def check_weights(weights: Floats, start: int = 0) -> None:
    bad = (weights < 0) | (weights > _LARGEST_WEIGHT) | ((weights > 0) & (weights < 1e-100))
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"weights must be from 0 to {_LARGEST_WEIGHT:g}; row {start + row} has {weights[row]}",
            "weights",
        )


def _gaps(column: Column) -> Mask:
    return np.asarray(column.codes == GAP if isinstance(column, Coded) else np.isnan(column))


def _count_classes(data: Dataset, options: FitOptions) -> tuple[Counter[Any], Counter[str], int]:
    """Values are counted with their type, since Python takes True for 1."""
    gaps: Counter[str] = Counter()
    for role, column in data.roles.items():
        if (empty := _gaps(column)).any():
            name = ROLES[role].option
            if options.missing == "error" or role in KEYS:
                row = data.start + int(empty.argmax())
                raise InputError(f"row {row} has no {name}: fill it in, or leave the row out", name)
            gaps[name] = int(empty.sum())
    if (weights := data.numbers("weights")) is not None:
        check_weights(weights, data.start)
    if (offset := data.numbers("offset")) is not None and (np.abs(offset) > 1e6).any():
        row = int((np.abs(offset) > 1e6).argmax())
        raise InputError(f"offset {offset[row]} in row {data.start + row} is no logit", "offset")
    values, counts = _distinct(data.roles["y"])
    found = {(type(value), value): count for value, count in zip(values, counts, strict=True)}
    return +Counter(found), gaps, len(data.table)


def _distinct(y: Column) -> tuple[list[Scalar], list[int]]:
    if isinstance(y, Coded):
        counts = np.bincount(y.codes + 1, minlength=len(y.levels) + 1)[1:]
        present = np.flatnonzero(counts)[:_MOST_CLASSES]
        return [y.levels[i] for i in present], counts[present].tolist()
    ends = y.min(initial=np.inf), y.max(initial=-np.inf)
    values, counts = np.array(ends), np.array([np.count_nonzero(y == end) for end in ends])
    if counts.sum() != len(y):
        values, counts = np.unique(y[~np.isnan(y)], return_counts=True)
    if np.isinf(values[counts > 0]).any():
        raise InputError("the target holds an infinite number", "target")
    return [plain(v) for v in values[:_MOST_CLASSES].tolist()], counts[:_MOST_CLASSES].tolist()


def _choose_classes(counts: Counter[Any], options: FitOptions) -> tuple[Classes, int]:
    """The classes, each in its commonest spelling, and how many rows have neither."""
    spellings: dict[str, Scalar] = {}
    for (_, value), _ in counts.most_common():
        spellings.setdefault(loosely(value), value)
    values = list(spellings.values())
    found = listed(values[i] for i in sort_order(values)) or "none"
    for field in ("positive", "negative"):
        if (value := getattr(options, field)) is not None and loosely(value) not in spellings:
            raise InputError(f"{field} is {quoted(value)}, but the labels are {found}", field)
    if options.positive is not None and options.negative is not None:
        positive, negative = loosely(options.positive), loosely(options.negative)
        if positive == negative:
            raise InputError("`positive` and `negative` are the same label", "negative")
    elif len(values) != 2:
        way_out = " Name `positive` and `negative` to leave the others out" * (len(values) > 2)
        raise InputError(
            f"the outcome needs two classes, and its labels are: {found}.{way_out}", "y"
        )
    else:
        positive = (
            _event(spellings, found) if options.positive is None else loosely(options.positive)
        )
        (negative,) = spellings.keys() - {positive}
    others = sum(
        n for (_, value), n in counts.items() if loosely(value) not in (positive, negative)
    )
    return Classes(positive=spellings[positive], negative=spellings[negative]), others


def _event(spellings: dict[str, Scalar], found: str) -> str:
    if all(math.isfinite(_as_number(value)) for value in spellings):
        return max(spellings, key=_as_number)
    for pair in _KNOWN_PAIRS:
        if set(pair) == spellings.keys():
            return pair[1]
    raise InputError(f"the labels are {found}: say in `positive` which is the event", "positive")


def _usable(data: Dataset, classes: Classes) -> Rows[Table]:
    sign = classes.signs(data.roles["y"])
    weights, offset = data.numbers("weights"), data.numbers("offset")
    keys = {role: _sortable(data.roles[role]) for role in KEYS if role in data.roles}
    usable = np.abs(sign) == 1
    if weights is not None:
        usable &= weights > 0
    if offset is not None:
        usable &= ~np.isnan(offset)
    return Rows(data.table, sign, weights, offset, keys, data.start).where(usable)


def _sortable(column: Column) -> Array:
    """Readers put a key's levels in sort order, so its codes sort as it does."""
    return column.codes if isinstance(column, Coded) else column
