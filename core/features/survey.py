"""What the training rows hold, column by column: the inputs, and all that terms learn from."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Mask, dot, quantiles
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.spelling import level_key, sort_order, spelled
from logitd.core.data.table import GAP, Table
from logitd.core.errors import InputError, listed, quoted
from logitd.core.features.inputs import MISSING, CategoryInput, Inputs, NumberInput
from logitd.core.limits import Limits
from logitd.core.options import FitOptions
from logitd.core.schema import Notice


@dataclass(slots=True)
class Survey:
    #: Without the rows that are dropped for their gaps.
    parts: Partitions[Rows[Table]]
    options: FitOptions
    inputs: Inputs
    #: The number of rows, and of gaps by column, before any are dropped.
    rows: int
    gaps: Counter[str]
    notices: list[Notice]

    def known_values(self, name: str) -> tuple[Floats, Floats | None]:
        """A numeric column's values without its gaps, and their weights."""
        return _known_values(self.parts, name, self.inputs.position[name])


def survey_of(parts: Partitions[Rows[Table]], options: FitOptions, limits: Limits) -> Survey:
    census = parts.total(lambda rows: _census(rows, options, limits))
    table, notices = census.shape[0], _gap_notices(census, options)
    _check_names(table, options)
    if census.incomplete and options.missing == "drop":
        parts = parts.derive(lambda rows: rows.where(_complete(_find_gaps(rows))))
    levels: dict[str, Counter[str]] = defaultdict(Counter)
    for (name, level), count in census.levels.items():
        levels[name][level] = count
    numeric = {name: i for i, name in enumerate(table.numeric_names)}
    inputs = Inputs(
        [
            _number(name, numeric[name], parts, options)
            if name in numeric
            else _category(name, levels[name], options, census, notices)
            for name in table.names
        ]
    )
    for name, category in inputs.categories.items():
        limits.check_levels(name, len(category.levels))
    return Survey(parts, options, inputs, census.rows, census.gaps, notices)


class _Census(NamedTuple):
    rows: int
    incomplete: int
    gaps: Counter[str]
    #: Rows by column and level, among those that will be used.
    levels: Counter[tuple[str, str]]
    #: The first part's columns, without rows.
    shape: list[Table]


def _find_gaps(rows: Rows[Table]) -> Mask:
    """One row for each numeric column and then each text column."""
    return np.concatenate([np.isnan(rows.x.numbers.T), rows.x.codes == GAP])


def _complete(gaps: Mask) -> Mask:
    return np.asarray(~gaps.any(axis=0))


def _census(rows: Rows[Table], options: FitOptions, limits: Limits) -> _Census:
    table = rows.x
    incomplete, gaps = 0, Counter[str]()
    # One product shows that there is no gap and no infinity, as is usual.
    if not np.isfinite(dot(np.ones(len(rows)), table.numbers).sum()) or (table.codes == GAP).any():
        _refuse_infinite(rows)
        found, names = _find_gaps(rows), [*table.numeric_names, *table.levels]
        gaps = +Counter(dict(zip(names, found.sum(axis=1).tolist(), strict=True)))
        if gaps and options.missing == "error":
            row = int(found.any(axis=0).argmax())
            columns = listed(names[i] for i in np.flatnonzero(found[:, row]))
            raise InputError(
                f"row {rows.positions[row]} has no value in {columns}; columns with gaps include "
                f'{listed(gaps)}. Fill them in, or set `missing` to "drop" or "impute"',
                "missing",
            )
        incomplete = int(found.any(axis=0).sum())
        if options.missing == "drop":
            table = rows.where(_complete(found)).x
    levels = Counter[tuple[str, str]]()
    for codes, (name, spellings) in zip(table.codes, table.levels.items(), strict=True):
        counts = np.bincount(codes - GAP, minlength=1)[1:]
        present = np.flatnonzero(counts)
        limits.check_levels(name, len(present))
        for code, count in zip(present.tolist(), counts[present].tolist(), strict=True):
            levels[name, spellings[code]] += count
    shape = Table(
        table.names, np.empty((0, 0)), np.empty((0, 0), np.intp), dict.fromkeys(table.levels, ())
    )
    return _Census(len(rows), incomplete, gaps, levels, [shape])


def _refuse_infinite(rows: Rows[Table]) -> None:
    for row, column in np.argwhere(np.abs(rows.x.numbers) > 1e300)[:1]:
        raise InputError(
            f"column {quoted(rows.x.numeric_names[column])} has "
            f"{rows.x.numbers[row, column]} in row {rows.positions[row]}, "
            "which is too large to compute with"
        )


def _gap_notices(census: _Census, options: FitOptions) -> list[Notice]:
    if not census.gaps:
        return []
    columns = ", ".join(
        f"{quoted(name)} ({count:,})" for name, count in census.gaps.most_common(20)
    )
    if options.missing == "impute":
        return [Notice(code="imputed", message=f"gaps were filled in {columns}")]
    what = f"{census.incomplete:,} of {census.rows:,} rows have gaps, in {columns}"
    if 2 * census.incomplete > census.rows:
        way_out = 'Set `missing` to "impute", or list the emptiest columns in `exclude`'
        raise InputError(f"{what}. Dropping them would lose over half. {way_out}", "missing")
    return [Notice(code="rows_dropped", message=f"{what}, and were left out of the fit")]


def _check_names(table: Table, options: FitOptions) -> None:
    crossed = [name for names in options.interactions for name in names]
    for field, used, allowed, kind in (
        ("interactions", crossed, table.names, "features"),
        ("splines", options.splines, table.numeric_names, "numeric features"),
        ("reference", options.reference, table.levels, "categorical features"),
        ("categorical", options.categorical, table.levels, "features"),
    ):
        for name in used:
            if name not in allowed:
                known = listed(allowed if field != "categorical" else table.names) or "none"
                raise InputError(f"{field} names {quoted(name)}; the {kind} are: {known}", field)


def _category(
    name: str, counts: Counter[str], options: FitOptions, census: _Census, notices: list[Notice]
) -> CategoryInput:
    levels = list(counts) if name in options.categorical else _merged(name, counts, notices)
    levels = [levels[i] for i in sort_order(levels)]
    gap_is_level = options.missing == "impute" and name in census.gaps
    if (gap_is_level or not levels) and MISSING not in levels:
        levels.append(MISSING)
    if len(levels) == 1:
        message = f"column {quoted(name)} has the one level {quoted(levels[0])}, and so no effect"
        notices.append(Notice(code="single_level", message=message))
    if name in options.reference:
        wanted = spelled(options.reference[name])
        code = CategoryInput(name=name, levels=levels).codes([wanted])[0]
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


def _number(
    name: str, position: int, parts: Partitions[Rows[Table]], options: FitOptions
) -> NumberInput:
    if options.missing != "impute":
        return NumberInput(name=name)
    median = quantiles(*_known_values(parts, name, position), np.array([0.5]))
    return NumberInput(name=name, fill=float(median[0]))


def _known_values(
    parts: Partitions[Rows[Table]], name: str, position: int
) -> tuple[Floats, Floats | None]:
    values = parts.gather(lambda rows: rows.x.numbers[:, position])
    known = ~np.isnan(values)
    if not known.any():
        raise InputError(f"column {quoted(name)} has no values: list it in `exclude`", "features")
    weighted = parts.total(lambda rows: int(rows.weights is not None))
    return values[known], parts.gather(lambda rows: rows.repeats)[known] if weighted else None
