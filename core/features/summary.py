"""One pass over the training rows, which counts their gaps and levels and finds their ranges."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.rows import Rows
from logitd.core.data.table import GAP, Table
from logitd.core.errors import InputError, listed, quoted
from logitd.core.limits import Limits
from logitd.core.options import FitOptions
from logitd.core.schema import Notice

_LARGEST = 1e300
_ABREAST = 128


class ColumnSummary(NamedTuple):
    """What the columns hold. It adds up over partitions."""

    rows: int
    incomplete: int
    gaps: Counter[str]
    #: The weight of each class: in all rows, and in those with no gap.
    classes: Floats
    complete_classes: Floats
    #: The rest is about the rows that will be used. First, the rows by class, and by level.
    class_rows: Ints
    levels: Counter[tuple[str, str]]
    #: For each numeric column: how many values it has, and each partition's least and greatest.
    known: Floats
    extremes: list[Floats]
    #: And how many partitions have a value between those two.
    with_more_values: Ints
    #: Each partition's columns without their rows, and its kind of weights.
    tables: list[Table]
    weight_kinds: list[str | None]
    #: How many partitions tell whose row each is.
    with_subjects: int

    @property
    def table(self) -> Table:
        return self.tables[0]


def summary_of(rows: Rows[Table], options: FitOptions, limits: Limits) -> ColumnSummary:
    table, used = rows.x, rows
    incomplete, gaps = 0, Counter[str]()
    classes = complete_classes = rows.class_weights()
    extremes, known = extremes_of(table.numbers), np.full(table.numbers.shape[1], rows.counts.sum())
    # A gap or an infinity shows in the extremes, so clean data needs no other look.
    if not (np.abs(extremes) <= _LARGEST).all() or (table.codes == GAP).any():
        _refuse_infinite(rows)
        found, names = _find_gaps(rows), [*table.numeric_names, *table.levels]
        once = found[:, rows.first_of_input_row()] if rows.weight_kind == "trials" else found
        gaps = +Counter(dict(zip(names, once.sum(axis=1).tolist(), strict=True)))
        if gaps and options.gap_rule == "error":
            _refuse_gaps(rows, found, names, gaps)
        incomplete, complete = int(once.any(axis=0).sum()), _complete(found)
        complete_classes = np.bincount(rows.sign > 0, rows.repeats * complete, 2).astype(float)
        used = rows.where(complete) if options.gap_rule == "drop" else rows
        extremes = extremes_of(used.x.numbers, np.fmin, np.fmax)
        known = used.counts @ ~np.isnan(used.x.numbers)
    empty = replace(table.take(np.arange(0)), levels=dict.fromkeys(table.levels, ()))
    levels = _count_levels(used, limits)
    return ColumnSummary(
        rows.input_rows(),
        incomplete,
        gaps,
        classes,
        complete_classes,
        used.class_rows(),
        levels,
        known,
        [extremes],
        _has_more_values(used.x.numbers, extremes).astype(np.intp),
        [empty],
        [rows.weight_kind],
        int(rows.subjects is not None),
    )


def complete_rows(rows: Rows[Table]) -> Rows[Table]:
    return rows.where(_complete(_find_gaps(rows)))


def _complete(gaps: Mask) -> Mask:
    return np.asarray(~gaps.any(axis=0))


def _find_gaps(rows: Rows[Table]) -> Mask:
    """One row for each numeric column and then each text column."""
    return np.concatenate([np.isnan(rows.x.numbers.T), rows.x.codes == GAP])


def extremes_of(
    numbers: Floats, least: np.ufunc = np.minimum, most: np.ufunc = np.maximum
) -> Floats:
    """Each column's least and greatest value. With no rows, these are infinite."""
    width, ends = numbers.shape[1], []
    # NumPy pays a fixed cost for each row of a row-major matrix, so rows are laid side by side.
    abreast = len(numbers) // _ABREAST * _ABREAST if numbers.flags.c_contiguous and width else 0
    for pick, start in ((least, np.inf), (most, -np.inf)):
        end = pick.reduce(numbers[abreast:], initial=start)
        if abreast:
            wide = pick.reduce(numbers[:abreast].reshape(-1, _ABREAST * width), initial=start)
            end = pick(end, pick.reduce(wide.reshape(_ABREAST, width)))
        ends.append(end)
    return np.array(ends)


def _has_more_values(numbers: Floats, extremes: Floats) -> Mask:
    """The first few rows settle it for all but flags."""

    def among(values: Floats, ends: Floats) -> Mask:
        return np.asarray(((values > ends[0]) & (values < ends[1])).any(axis=0))

    found = among(numbers[:_ABREAST], extremes)
    if len(numbers) > _ABREAST and not found.all():
        found[~found] = among(numbers[:, ~found], extremes[:, ~found])
    return found


def _count_levels(rows: Rows[Table], limits: Limits) -> Counter[tuple[str, str]]:
    levels = Counter[tuple[str, str]]()
    weights = np.ceil(rows.counts) if rows.has_counts else None
    for codes, (name, spellings) in zip(rows.x.codes, rows.x.levels.items(), strict=True):
        counts = np.bincount(codes - GAP, weights, 1)[1:]
        present = np.flatnonzero(counts)
        limits.check_levels(name, len(present))
        for code, count in zip(present.tolist(), counts[present].tolist(), strict=True):
            levels[name, spellings[code]] += int(count)
    return levels


def _refuse_infinite(rows: Rows[Table]) -> None:
    for row, column in np.argwhere(np.abs(rows.x.numbers) > _LARGEST)[:1]:
        raise InputError(
            f"column {quoted(rows.x.numeric_names[column])} has "
            f"{rows.x.numbers[row, column]} in row {rows.positions[row]}, "
            "which is too large to compute with"
        )


def _refuse_gaps(rows: Rows[Table], found: Mask, names: list[str], gaps: Counter[str]) -> None:
    row = int(found.any(axis=0).argmax())
    columns = listed(names[i] for i in np.flatnonzero(found[:, row]))
    raise InputError(
        f"row {rows.positions[row]} has no value in {columns}; columns with gaps include "
        f'{listed(gaps)}. Fill them in, or set `missing` to "drop" or "impute"',
        "missing",
    )


def gap_notices(summary: ColumnSummary, options: FitOptions) -> list[Notice]:
    if not summary.gaps or options.gap_rule == "bin":
        return []
    columns = ", ".join(
        f"{quoted(name)} ({count:,})" for name, count in summary.gaps.most_common(20)
    )
    if options.gap_rule == "impute":
        return [Notice(code="imputed", message=f"gaps were filled in {columns}")]
    what = f"{summary.incomplete:,} of {summary.rows:,} rows have gaps, in {columns}"
    if 2 * summary.incomplete > summary.rows:
        way_out = 'Set `missing` to "impute", or list the emptiest columns in `exclude`'
        raise InputError(f"{what}. Dropping them would lose over half. {way_out}", "missing")
    before, after = (
        100 * each[1] / each.sum() for each in (summary.classes, summary.complete_classes)
    )
    message = (
        f"{what}, and were left out of the fit. The event rate is {before:.3g}% with them, and "
        f'{after:.3g}% without. To keep them, set `missing` to "impute"'
    )
    return [Notice(code="rows_dropped", message=message)]
