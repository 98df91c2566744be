"""Which class is the event, and the rows that have a class."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from logitd.core.arrays import Array, Floats, Ints, Mask
from logitd.core.data.partitions import Partitions
from logitd.core.data.reading import LeftOut, TrainingData
from logitd.core.data.roles import KEYS, ROLES
from logitd.core.data.rows import Rows
from logitd.core.data.spelling import class_key, plain, sort_order
from logitd.core.data.table import GAP, Coded, Column, Dataset, Table
from logitd.core.data.weights import WeightCheck, Weighting, check_weights
from logitd.core.errors import InputError, listed
from logitd.core.options import MOST_LABELS, FitOptions, Labels
from logitd.core.schema import Notice, Scalar, Strict
from logitd.core.threshold_options import capacity_in

_KNOWN_PAIRS = [
    ("no", "yes"),
    ("n", "y"),
    ("neg", "pos"),
    ("negative", "positive"),
]
_MOST_CLASSES = 1_000


class ClassCountError(InputError):
    pass


def _each(labels: Scalar | list[Scalar]) -> list[Scalar]:
    return labels if isinstance(labels, list) else [labels]


class Classes(Strict):
    positive: Labels
    negative: Labels

    @property
    def are_merged(self) -> bool:
        return isinstance(self.positive, list) or isinstance(self.negative, list)

    @property
    def labels(self) -> list[Scalar]:
        return [*_each(self.positive), *_each(self.negative)]

    @property
    def names(self) -> tuple[str, str]:
        """The negative class and the positive one, as a person would say them."""
        negative, positive = (
            [str(e) for e in _each(own)] for own in (self.negative, self.positive)
        )
        return _either(negative), _either(positive)

    def sign_by_key(self) -> dict[str, float]:
        signs = dict.fromkeys(map(class_key, _each(self.positive)), 1.0)
        return signs | dict.fromkeys(map(class_key, _each(self.negative)), -1.0)

    def signs(self, y: Column) -> Floats:
        """1 for the positive class, -1 for the negative, 0 for any other, NaN for a gap."""
        wanted = self.sign_by_key()
        if isinstance(y, Coded):
            return np.array([*(wanted.get(class_key(each), 0) for each in y.levels), np.nan])[
                y.codes
            ]
        signs = y * 0
        for value, sign in wanted.items():
            signs += (y == _as_number(value)) * sign
        return signs


def _either(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _as_number(value: str) -> float:
    try:
        return float(value)
    except ValueError:
        return math.nan


class Pending(NamedTuple):
    """The rows that have no outcome, where thresholds have to allow for them."""

    parts: Partitions[Rows[Table]]
    #: As in a Dataset.
    is_drawn: bool


@dataclass(frozen=True)
class TrainingRows:
    """The rows that can be learned from, and an account of the others."""

    parts: Partitions[Rows[Table]]
    classes: Classes
    weight_kind: str | None
    input_rows: int
    notices: list[Notice]
    left_out: list[LeftOut]
    pending: Pending | None = None
    #: The labels of the rows that were left out for being of neither class.
    other_labels: Sequence[Scalar] = ()

    @cached_property
    def class_rows(self) -> Ints:
        return self.parts.total(Rows.class_rows)


class _Found(NamedTuple):
    #: Values are counted with their type, since Python takes True for 1.
    classes: Counter[tuple[type, Scalar]]
    gaps: Counter[str]
    rows: int
    weights: WeightCheck
    roles: list[str]


def training_rows(data: TrainingData, options: FitOptions) -> TrainingRows:
    found = data.parts.total(lambda part: _look_over(part, options))
    weighting = Weighting.of(found.roles, found.weights, options.weight_kind)
    if weighting.kind == "sampling" and options.ci == "profile":
        message = 'sampling weights give no likelihood to profile: use ci "wald"'
        raise InputError(f'{message}, or `weight_kind` "frequency" if they count rows', "ci")
    notices = [
        Notice(code="rows_dropped", message=f"{count:,} rows with no {role} were left out")
        for role, count in found.gaps.items()
    ]
    if weighting.kind == "trials":
        classes, others = _classes_of_trials(found.weights, options, notices), 0
    else:
        classes, others = _choose_classes(found.classes, options, notices)
    if 2 * max(found.gaps.values(), default=0) > found.rows and not data.is_drawn:
        raise InputError(
            f"{notices[0].message}: over half of all. Send only complete rows", "missing"
        )
    if others:
        message = f"{others:,} rows of other classes were left out"
        notices.append(Notice(code="other_classes", message=message))
    parts = data.parts.derive(lambda part: _with_offset(rows_with_class(part, classes, weighting)))

    def unknown(part: Dataset) -> Rows[Table]:
        rows = rows_with_class(part, classes, weighting, with_unknown=True)
        return rows.where(rows.sign == 0)

    pending = None
    if data.is_drawn or (found.gaps["target"] and capacity_in(options.thresholds) is not None):
        pending = Pending(data.parts.derive(unknown), data.is_drawn)
    known = classes.sign_by_key()
    labels = [value for _, value in found.classes if others and class_key(value) not in known]
    return TrainingRows(
        parts,
        classes,
        weighting.kind,
        found.rows,
        data.notices + notices,
        data.left_out,
        pending,
        labels[:MOST_LABELS],
    )


def _classes_of_trials(found: WeightCheck, options: FitOptions, notices: list[Notice]) -> Classes:
    if options.positive is not None:
        raise InputError(
            "with `trials`, the target counts the events: leave out `positive`", "positive"
        )
    if found.unclear and not found.shares and not found.above_one:
        message = (
            "the target holds only 0 and 1, and 1 was read as one event, not as all trials. "
            "If a row's trials all have its class, give them as `weights` instead"
        )
        notices.append(Notice(code="events_counted", message=message))
    return Classes(positive=1, negative=0)


def _gaps(column: Column) -> Mask:
    return np.asarray(column.codes == GAP if isinstance(column, Coded) else np.isnan(column))


def _look_over(data: Dataset, options: FitOptions) -> _Found:
    gaps: Counter[str] = Counter()
    for role, column in data.roles.items():
        if (empty := _gaps(column)).any():
            name = ROLES[role].option
            if options.missing == "error" or role in KEYS:
                row = data.start + int(empty.argmax())
                raise InputError(f"row {row} has no {name}: fill it in, or leave the row out", name)
            gaps[name] = int(empty.sum())
    weights = check_weights(data)
    if (offset := data.numbers("offset")) is not None and (np.abs(offset) > 1e6).any():
        row = int((np.abs(offset) > 1e6).argmax())
        raise InputError(f"offset {offset[row]} in row {data.start + row} is no logit", "offset")
    values, counts = _distinct(data.roles["y"])
    found = {(type(value), value): count for value, count in zip(values, counts, strict=True)}
    return _Found(+Counter(found), gaps, len(data.table), weights, list(data.roles))


def _distinct(y: Column) -> tuple[list[Scalar], list[int]]:
    if isinstance(y, Coded):
        counts = np.bincount(y.codes + 1, minlength=len(y.levels) + 1)[1:]
        present = np.flatnonzero(counts)[:_MOST_CLASSES]
        return [y.levels[i] for i in present.tolist()], counts[present].tolist()
    ends = y.min(initial=np.inf), y.max(initial=-np.inf)
    values, counts = np.array(ends), np.array([np.count_nonzero(y == end) for end in ends])
    if counts.sum() != len(y):
        values, counts = np.unique(y[~np.isnan(y)], return_counts=True)
    if np.isinf(values[counts > 0]).any():
        raise InputError("the target holds an infinite number", "target")
    return [plain(v) for v in values[:_MOST_CLASSES].tolist()], counts[:_MOST_CLASSES].tolist()


def _choose_classes(
    counts: Counter[Any], options: FitOptions, notices: list[Notice]
) -> tuple[Classes, int]:
    """The classes, each label in its commonest spelling, and how many rows have neither."""
    spellings: dict[str, Scalar] = {}
    for (_, value), _ in counts.most_common():
        spellings.setdefault(class_key(value), value)
    values = list(spellings.values())
    spellings = {class_key(values[at]): values[at] for at in sort_order(values)}
    found = listed(spellings.values()) or "none"
    positive, negative = (_named(options, field, spellings) for field in ("positive", "negative"))
    if positive.keys() & negative.keys():
        raise InputError("`positive` and `negative` have the same label", "negative")
    if not negative and len(values) != 2 and not isinstance(options.positive, list):
        way_out = " Name `positive` and `negative` to leave the others out" * (len(values) > 2)
        if len(values) > 2 and all(_as_number(each) >= 0 for each in spellings):
            way_out += ". If these are counts of events, or shares, give each row's `trials`"
        raise ClassCountError(
            f"the outcome needs two classes, and its labels are: {found}.{way_out}", "y"
        )
    if not positive:
        event = _event(spellings, found)
        positive = {event: spellings[event]}
    negative = negative or _the_rest(positive, spellings, notices)
    classes = Classes(positive=_one_or_list(positive), negative=_one_or_list(negative))
    known = classes.sign_by_key()
    return classes, sum(n for (_, value), n in counts.items() if class_key(value) not in known)


def _named(options: FitOptions, field: str, spellings: dict[str, Scalar]) -> dict[str, Scalar]:
    """By their keys. Of several labels, some may be absent from these rows."""
    if (given := getattr(options, field)) is None:
        return {}
    labels = {class_key(each): spellings.get(class_key(each), each) for each in _each(given)}
    if labels.keys().isdisjoint(spellings):
        found = listed(spellings.values()) or "none"
        raise InputError(f"{field} is {listed(_each(given))}, but the labels are {found}", field)
    return labels


def _the_rest(
    positive: dict[str, Scalar], spellings: dict[str, Scalar], notices: list[Notice]
) -> dict[str, Scalar]:
    rest = {key: label for key, label in spellings.items() if key not in positive}
    if not 0 < len(rest) <= MOST_LABELS:
        message = f"`positive` leaves {len(rest):,} labels, and the other class takes 1 to"
        raise InputError(f"{message} {MOST_LABELS}", "positive")
    if len(rest) > 1:
        # A misspelt event would become a non-event.
        if absent := [label for key, label in positive.items() if key not in spellings]:
            message = f"no row has {listed(absent)}, and the other labels are "
            raise InputError(f"{message}{listed(rest.values())}: name `negative` too", "negative")
        message = f"{listed(rest.values())} count as negative. To leave some out, name `negative`"
        notices.append(Notice(code="classes_merged", message=message))
    return rest


def _one_or_list(labels: dict[str, Scalar]) -> Scalar | list[Scalar]:
    values = list(labels.values())
    return values if len(values) > 1 else values[0]


def default_event(labels: Sequence[str]) -> str | None:
    """The label that a fit takes for the event, if there are two and it needs no telling."""
    spellings: dict[str, Scalar] = {class_key(label): label for label in labels}
    with suppress(InputError):
        return str(spellings[_event(spellings, "")]) if len(spellings) == 2 else None
    return None


def _event(spellings: dict[str, Scalar], found: str) -> str:
    if all(math.isfinite(_as_number(value)) for value in spellings):
        return max(spellings, key=_as_number)
    for pair in _KNOWN_PAIRS:
        if set(pair) == spellings.keys():
            return pair[1]
    message = f"the labels are {found}: say in `positive` which is the event"
    raise InputError(message, "positive", choices=[str(each) for each in spellings.values()])


def rows_with_class(
    data: Dataset, classes: Classes, weighting: Weighting, *, with_unknown: bool = False
) -> Rows[Table]:
    """The rows that have one of the classes, and a weight above zero.

    `with_unknown` keeps those that have no outcome too, and gives them the sign 0.
    """
    sign = classes.signs(data.roles["y"])
    weights, offset = data.numbers("weights"), data.numbers("offset")
    keys = {role: _sortable(data.roles[role]) for role in KEYS if role in data.roles}
    rows = Rows(
        data.table, sign, weights, offset, keys, data.start, None, weighting.kind, data.costs
    )
    is_unknown = np.isnan(sign) & with_unknown
    if (trials := data.numbers("trials")) is not None:
        events = weighting.events(data)
        counts = np.column_stack([events, trials - events, trials * is_unknown])
        source, kind = np.nonzero(present := counts * (trials > 0)[:, None] > 0)
        return replace(
            rows.take(source), sign=np.array([1.0, -1, 0])[kind], weights=counts[present]
        )
    usable = (np.abs(sign) == 1) | is_unknown
    sign[is_unknown] = 0
    return rows.where(usable if weights is None else usable & (weights > 0))


def _with_offset(rows: Rows[Table]) -> Rows[Table]:
    return rows if rows.offset is None else rows.where(~np.isnan(rows.offset))


def _sortable(column: Column) -> Array:
    """Readers put a key's levels in sort order, so its codes sort as it does."""
    return column.codes if isinstance(column, Coded) else column
