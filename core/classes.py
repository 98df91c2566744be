"""Which label is the event, and the rows that have one."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.arrays import Array, Floats, Mask
from core.errors import Frozen, InputError, Notice, listed, quoted
from core.options import FitOptions
from core.parts import Parts
from core.rows import Rows, Sample
from core.table import GAP, Coded, Column, Dataset, Label, loosely, plain, sort_order

_KNOWN_PAIRS = [
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("neg", "pos"),
    ("negative", "positive"),
]
_KEYS = ("cluster", "groups", "time", "fold_ids")
_MOST_LABELS = 1_000
_LARGEST_WEIGHT = 1e15


class Classes(Frozen):
    positive: Label
    negative: Label

    def signs(self, y: Column) -> Floats:
        """1 for the positive label, -1 for the negative, 0 for any other, NaN for a gap."""
        wanted = {loosely(self.positive): 1.0, loosely(self.negative): -1.0}
        if isinstance(y, Coded):
            return np.array([*(wanted.get(loosely(each), 0) for each in y.levels), np.nan])[y.codes]
        signs = y * 0
        for label, sign in wanted.items():
            signs += (y == _as_number(label)) * sign
        return signs


def _as_number(label: str) -> float:
    try:
        return float({"true": "1", "false": "0"}.get(label, label))
    except ValueError:
        return math.nan


@dataclass(frozen=True)
class Labelled:
    """The rows that can be learned from, and an account of the others."""

    samples: Parts[Sample]
    classes: Classes
    input_rows: int
    notices: list[Notice]


def label_rows(data: Parts[Dataset], options: FitOptions) -> Labelled:
    counts, gaps, input_rows = data.total(lambda part: _count_labels(part, options))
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
    return Labelled(data.derive(lambda part: _usable(part, classes)), classes, input_rows, notices)


def check_weights(weights: Floats, start: int = 0) -> None:
    bad = (weights < 0) | (weights > _LARGEST_WEIGHT) | ((weights > 0) & (weights < 1e-100))
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"weights must be from 0 to {_LARGEST_WEIGHT:g}; row {start + row} has {weights[row]}",
            "weights",
        )


def numbers_of(data: Dataset, role: str) -> Floats | None:
    column = data.roles.get(role)
    assert not isinstance(column, Coded)
    return column


def _gaps(column: Column) -> Mask:
    return np.asarray(column.codes == GAP if isinstance(column, Coded) else np.isnan(column))


def _count_labels(data: Dataset, options: FitOptions) -> tuple[Counter[Any], Counter[str], int]:
    """Labels are counted with their type, since Python takes True for 1."""
    gaps: Counter[str] = Counter()
    for role, column in data.roles.items():
        if (empty := _gaps(column)).any():
            name = "target" if role == "y" else role
            if options.missing == "error" or role in _KEYS:
                row = data.start + int(empty.argmax())
                raise InputError(f"row {row} has no {name}: fill it in, or leave the row out", name)
            gaps[name] = int(empty.sum())
    if (weights := numbers_of(data, "weights")) is not None:
        check_weights(weights, data.start)
    if (offset := numbers_of(data, "offset")) is not None and (np.abs(offset) > 1e6).any():
        row = int((np.abs(offset) > 1e6).argmax())
        raise InputError(f"offset {offset[row]} in row {data.start + row} is no logit", "offset")
    labels, counts = _distinct(data.roles["y"])
    found = {(type(label), label): count for label, count in zip(labels, counts, strict=True)}
    return +Counter(found), gaps, len(data.table)


def _distinct(y: Column) -> tuple[list[Label], list[int]]:
    if isinstance(y, Coded):
        counts = np.bincount(y.codes + 1, minlength=len(y.levels) + 1)[1:]
        present = np.flatnonzero(counts)[:_MOST_LABELS]
        return [y.levels[i] for i in present], counts[present].tolist()
    ends = y.min(initial=np.inf), y.max(initial=-np.inf)
    values, counts = np.array(ends), np.array([np.count_nonzero(y == end) for end in ends])
    if counts.sum() != len(y):
        values, counts = np.unique(y[~np.isnan(y)], return_counts=True)
    if np.isinf(values[counts > 0]).any():
        raise InputError("the target holds an infinite number", "target")
    return [plain(v) for v in values[:_MOST_LABELS].tolist()], counts[:_MOST_LABELS].tolist()


def _choose_classes(counts: Counter[Any], options: FitOptions) -> tuple[Classes, int]:
    """The classes, each in its commonest spelling, and how many rows have neither."""
    spellings: dict[str, Label] = {}
    for (_, label), _ in counts.most_common():
        spellings.setdefault(loosely(label), label)
    labels = list(spellings.values())
    found = listed(labels[i] for i in sort_order(labels)) or "none"
    for field in ("positive", "negative"):
        if (label := getattr(options, field)) is not None and loosely(label) not in spellings:
            raise InputError(f"{field} is {quoted(label)}, but the labels are {found}", field)
    if options.positive is not None and options.negative is not None:
        positive, negative = loosely(options.positive), loosely(options.negative)
        if positive == negative:
            raise InputError("`positive` and `negative` are the same label", "negative")
    elif len(labels) != 2:
        way_out = " Name `positive` and `negative` to leave the others out" * (len(labels) > 2)
        raise InputError(
            f"the outcome needs two classes, and its labels are: {found}.{way_out}", "y"
        )
    else:
        positive = (
            _event(spellings, found) if options.positive is None else loosely(options.positive)
        )
        (negative,) = spellings.keys() - {positive}
    others = sum(
        n for (_, label), n in counts.items() if loosely(label) not in (positive, negative)
    )
    return Classes(positive=spellings[positive], negative=spellings[negative]), others


def _event(spellings: dict[str, Label], found: str) -> str:
    if all(math.isfinite(_as_number(label)) for label in spellings):
        return max(spellings, key=_as_number)
    for pair in _KNOWN_PAIRS:
        if set(pair) == spellings.keys():
            return pair[1]
    raise InputError(f"the labels are {found}: say in `positive` which is the event", "positive")


def _usable(data: Dataset, classes: Classes) -> Sample:
    sign = classes.signs(data.roles["y"])
    weights, offset = numbers_of(data, "weights"), numbers_of(data, "offset")
    keys = {role: _sortable(data.roles[role]) for role in _KEYS if role in data.roles}
    usable = np.abs(sign) == 1
    if weights is not None:
        usable &= weights > 0
    if offset is not None:
        usable &= ~np.isnan(offset)
    return Rows(data.table, sign, weights, offset, keys, data.start).where(usable)


def _sortable(column: Column) -> Array:
    """Readers put a key's levels in sort order, so its codes sort as it does."""
    return column.codes if isinstance(column, Coded) else column
