"""What the training rows hold, column by column: the inputs, and all that terms learn from."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats, quantiles
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.spelling import level_key, sort_order, spelled
from logitd.core.data.table import Table
from logitd.core.errors import InputError, listed, quoted
from logitd.core.features.census import Census, census_of, complete_rows, gap_notices
from logitd.core.features.inputs import MISSING, CategoryInput, Inputs, NumberInput
from logitd.core.limits import Limits
from logitd.core.options import FitOptions
from logitd.core.schema import Notice
from logitd.core.shape_options import Shapes

# So many values with none below zero show that a negative one is a code or a mistake.
_NEVER_NEGATIVE_ROWS = 500
# So many rows with two values between them show that a column is a flag, or two codes.
_TWO_VALUES_ROWS = 100


@dataclass(slots=True)
class Survey:
    #: Without the rows that are dropped for their gaps.
    parts: Partitions[Rows[Table]]
    options: FitOptions
    limits: Limits
    inputs: Inputs
    census: Census
    notices: list[Notice]

    @property
    def weight_kind(self) -> str | None:
        return self.census.weight_kinds[0]

    def known_values(self, name: str) -> tuple[Floats, Floats | None]:
        """A numeric column's values without its gaps, and their weights."""
        return _known_values(self.parts, name, self.inputs.position[name])


def survey_of(parts: Partitions[Rows[Table]], options: FitOptions, limits: Limits) -> Survey:
    census = parts.total(lambda rows: census_of(rows, options, limits))
    table = census.shapes[0]
    _check_names(table, options)
    if census.incomplete and options.gap_rule == "drop":
        parts = parts.derive(complete_rows)
    _check_classes(census, options)
    notices = gap_notices(census, options)
    if census.weight_kinds[0] == "sampling":
        # As svyglm does, so that their scale changes nothing.
        mean = census.classes.sum() / census.rows
        parts = parts.derive(lambda rows: rows.with_weights(rows.repeats / mean))
    levels: dict[str, Counter[str]] = defaultdict(Counter)
    for (name, level), count in census.levels.items():
        levels[name][level] = count
    numbers = dict(zip(table.numeric_names, _numbers(parts, census, options), strict=True))
    inputs = Inputs(
        [
            numbers.get(name) or _category(name, levels[name], options, census, notices)
            for name in table.names
        ]
    )
    inputs.check(limits)
    return Survey(parts, options, limits, inputs, census, notices)


def _check_classes(census: Census, options: FitOptions) -> None:
    if not census.classes.all():
        message = "the rows to learn from hold only one class, or none: both are needed"
        raise InputError(message + ", with a weight above zero" * bool(census.weight_kinds[0]), "y")
    if options.gap_rule == "drop" and not census.complete_classes.all():
        side = "positive" if census.complete_classes[0] else "negative"
        raise InputError(
            f"every {side} row has a gap, in {listed(census.gaps)}, so dropping them leaves one "
            'class. Set `missing` to "impute", or list those columns in `exclude`',
            "missing",
        )


def _numbers(
    parts: Partitions[Rows[Table]], census: Census, options: FitOptions
) -> Iterator[NumberInput]:
    extremes = np.array(census.extremes)
    lows, highs = extremes[:, 0].min(axis=0).tolist(), extremes[:, 1].max(axis=0).tolist()
    for at, name in enumerate(census.shapes[0].numeric_names):
        low, high, fill = lows[at], highs[at], None
        if options.gap_rule == "impute" and name in census.gaps:
            fill = float(quantiles(*_known_values(parts, name, at), np.array([0.5]))[0])
        number = number_input(name, low, high, census.known[at], fill)
        if not census.with_more_values[at] and census.known[at] >= _TWO_VALUES_ROWS:
            ends = extremes[:, :, at]
            if len(np.unique(ends[np.isfinite(ends)])) == 2:
                number = number.changed(has_two_values=True, supported=(low, high))
        yield number


def number_input(
    name: str, low: float, high: float, rows: float, fill: float | None = None
) -> NumberInput:
    """`rows` is how many values lay from `low` to `high`."""
    if low > high:
        low = high = 0
    margin = high - low
    floor = 0 if low == 0 and rows >= _NEVER_NEGATIVE_ROWS else -math.inf
    if low > 0:
        # The same margin on the log scale. Below it lie a zero for a gap, and another unit.
        floor = low * (low / high)
    supported = max(low - margin, floor), high + margin
    return NumberInput(name=name, fill=fill, range=(low, high), supported=supported)


def _check_names(table: Table, options: FitOptions) -> None:
    shapes = options.shape_options or Shapes()
    for field, used, allowed, kind in (
        (
            "shapes" if options.shapes else "interactions",
            options.paired_columns(),
            table.names,
            "features",
        ),
        ("shapes", shapes.numeric_columns(), table.numeric_names, "numeric features"),
        ("splines", options.splines, table.numeric_names, "numeric features"),
        ("reference", options.reference, table.levels, "categorical features"),
        ("categorical", options.categorical, table.levels, "features"),
    ):
        for name in used:
            if name not in allowed:
                known = listed(allowed if field != "categorical" else table.names) or "none"
                raise InputError(f"{field} names {quoted(name)}; the {kind} are: {known}", field)


def _category(
    name: str, counts: Counter[str], options: FitOptions, census: Census, notices: list[Notice]
) -> CategoryInput:
    levels = list(counts) if name in options.categorical else _merged(name, counts, notices)
    levels = [levels[i] for i in sort_order(levels)]
    if order := census.shapes[0].orders.get(name):
        rank = {level: i for i, level in enumerate(order)}
        levels.sort(key=lambda level: rank.get(level, len(rank)))
    gap_is_level = options.gap_rule in ("impute", "bin") and name in census.gaps
    if (gap_is_level or not levels) and MISSING not in levels:
        levels.append(MISSING)
    if len(levels) == 1 and not options.shapes:
        message = f"column {quoted(name)} has the one level {quoted(levels[0])}, and so no effect"
        notices.append(Notice(code="single_level", message=message))
    if name in options.reference:
        wanted = spelled(options.reference[name])
        code = CategoryInput(name=name, levels=levels).codes([wanted])[1]
        if code < 0:
            message = (
                f"{quoted(name)} has no level {quoted(wanted)}; its levels are {listed(levels)}"
            )
            raise InputError(message, "reference", name)
        levels.insert(0, levels.pop(code))
    return CategoryInput(name=name, levels=levels, gap_is_level=gap_is_level)


def _merged(name: str, counts: Counter[str], notices: list[Notice]) -> list[str]:
    """The commonest of the spellings that differ only in letter case or the like."""
    kept: dict[str, str] = {}
    for level in sorted(counts, key=lambda level: (-counts[level], level)):
        kept.setdefault(level_key(level), level)
    if others := sorted(counts.keys() - kept.values()):
        message = (
            f"in {quoted(name)}, {listed(others)} counted as another spelling of a level. "
            "List the column in `categorical` to keep them apart"
        )
        notices.append(Notice(code="levels_merged", message=message))
    return list(kept.values())


def _known_values(
    parts: Partitions[Rows[Table]], name: str, position: int
) -> tuple[Floats, Floats | None]:
    values = parts.gather(lambda rows: rows.x.numbers[:, position])
    known = ~np.isnan(values)
    if not known.any():
        raise InputError(f"column {quoted(name)} has no values: list it in `exclude`", "features")
    weighted = parts.total(lambda rows: int(rows.weights is not None))
    return values[known], parts.gather(lambda rows: rows.repeats)[known] if weighted else None
