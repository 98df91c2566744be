"""Learn an encoding from training rows."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Mask, dot, quantiles
from core.encoding import MISSING, Category, Encoding, Numeric
from core.errors import InputError, Notice, listed, quoted
from core.limits import Limits
from core.options import FitOptions
from core.parts import Parts
from core.rows import Sample
from core.splines import choose_knots
from core.table import GAP, Table, level_key, sort_order, spelled


class _Survey(NamedTuple):
    rows: int
    incomplete: int
    gaps: Counter[str]
    #: Rows by column and level, among those that will be used.
    levels: Counter[tuple[str, str]]
    #: The first part's columns, without rows.
    shape: list[Table]


def learn_encoding(
    samples: Parts[Sample], options: FitOptions, limits: Limits
) -> tuple[Encoding, Parts[Sample], list[Notice]]:
    """The encoding, the rows that it can encode, and what the user should know of both."""
    survey = samples.total(lambda sample: _survey(sample, options, limits))
    table, notices = survey.shape[0], _gap_notices(survey, options)
    _check_names(table, options)
    if survey.incomplete and options.missing == "drop":
        samples = samples.derive(lambda sample: sample.where(_complete(_find_gaps(sample))))
    levels: dict[str, Counter[str]] = defaultdict(Counter)
    for (name, level), count in survey.levels.items():
        levels[name][level] = count
    numeric = {name: i for i, name in enumerate(table.numeric_names)}
    inputs = [
        _numeric(name, numeric[name], samples, options, survey, notices)
        if name in numeric
        else _category(name, levels[name], options, survey, notices)
        for name in table.names
    ]
    for each in inputs:
        limits.check_levels(each.name, len(each.levels) if isinstance(each, Category) else 0)
    encoding = Encoding(
        inputs=inputs, interactions=options.interactions, intercept=options.intercept
    )
    columns, cells = encoding.size()
    limits.check_columns(columns)
    if samples.in_memory:
        limits.check_cells(survey.rows, cells)
    return encoding, samples, notices


def _find_gaps(sample: Sample) -> Mask:
    """One row for each numeric column and then each text column."""
    return np.concatenate([np.isnan(sample.x.numbers.T), sample.x.codes == GAP])


def _complete(gaps: Mask) -> Mask:
    return np.asarray(~gaps.any(axis=0))


def _survey(sample: Sample, options: FitOptions, limits: Limits) -> _Survey:
    table, rows = sample.x, len(sample)
    incomplete, gaps = 0, Counter[str]()
    # One product shows that there is no gap and no infinity, as is usual.
    if not np.isfinite(dot(np.ones(rows), table.numbers).sum()) or (table.codes == GAP).any():
        _refuse_infinite(sample)
        found, names = _find_gaps(sample), [*table.numeric_names, *table.levels]
        gaps = +Counter(dict(zip(names, found.sum(axis=1).tolist(), strict=True)))
        if gaps and options.missing == "error":
            row = int(found.any(axis=0).argmax())
            columns = listed(names[i] for i in np.flatnonzero(found[:, row]))
            raise InputError(
                f"row {sample.positions[row]} has no value in {columns}; columns with gaps include "
                f'{listed(gaps)}. Fill them in, or set `missing` to "drop" or "impute"',
                "missing",
            )
        incomplete = int(found.any(axis=0).sum())
        if options.missing == "drop":
            table = sample.where(_complete(found)).x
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
    return _Survey(rows, incomplete, gaps, levels, [shape])


def _refuse_infinite(sample: Sample) -> None:
    for row, column in np.argwhere(np.abs(sample.x.numbers) > 1e300)[:1]:
        raise InputError(
            f"column {quoted(sample.x.numeric_names[column])} has "
            f"{sample.x.numbers[row, column]} in row {sample.positions[row]}, "
            "which is too large to compute with"
        )


def _gap_notices(survey: _Survey, options: FitOptions) -> list[Notice]:
    if not survey.gaps:
        return []
    columns = ", ".join(
        f"{quoted(name)} ({count:,})" for name, count in survey.gaps.most_common(20)
    )
    if options.missing == "impute":
        return [Notice(code="imputed", message=f"gaps were filled in {columns}")]
    what = f"{survey.incomplete:,} of {survey.rows:,} rows have gaps, in {columns}"
    if 2 * survey.incomplete > survey.rows:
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


def _numeric(
    name: str,
    position: int,
    samples: Parts[Sample],
    options: FitOptions,
    survey: _Survey,
    notices: list[Notice],
) -> Numeric:
    if options.missing != "impute" and name not in options.splines:
        return Numeric(name=name)
    values = samples.gather(lambda sample: sample.x.numbers[:, position])
    known = ~np.isnan(values)
    if not known.any():
        raise InputError(f"column {quoted(name)} has no values: list it in `exclude`", "features")
    values, weights = values[known], _weights(samples, known)
    fill = knots = None
    if options.missing == "impute":
        fill = float(quantiles(values, weights, np.array([0.5]))[0])
    if degrees := options.splines.get(name):
        knots = choose_knots(values, weights, degrees)
        if len(knots) <= degrees:
            message = f"ties in {quoted(name)} leave its spline {len(knots) - 1} degrees of freedom"
            notices.append(Notice(code="spline_reduced", message=message))
        knots = knots if len(knots) > 1 else None
    return Numeric(
        name=name, fill=fill, flags_gaps=fill is not None and name in survey.gaps, knots=knots
    )


def _weights(samples: Parts[Sample], rows: Mask) -> Floats | None:
    if not samples.total(lambda sample: int(sample.weights is not None)):
        return None
    return samples.gather(lambda sample: sample.repeats)[rows]


def _category(
    name: str, counts: Counter[str], options: FitOptions, survey: _Survey, notices: list[Notice]
) -> Category:
    levels = list(counts) if name in options.categorical else _merged(name, counts, notices)
    levels = [levels[i] for i in sort_order(levels)]
    gap_is_level = options.missing == "impute" and name in survey.gaps
    if (gap_is_level or not levels) and MISSING not in levels:
        levels.append(MISSING)
    if len(levels) == 1:
        message = f"column {quoted(name)} has the one level {quoted(levels[0])}, and so no effect"
        notices.append(Notice(code="single_level", message=message))
    if name in options.reference:
        wanted = spelled(options.reference[name])
        code = Category(name=name, levels=levels).codes([wanted])[0]
        if code < 0:
            message = (
                f"{quoted(name)} has no level {quoted(wanted)}; its levels are {listed(levels)}"
            )
            raise InputError(message, "reference", name)
        levels.insert(0, levels.pop(code))
    return Category(name=name, levels=levels, gap_is_level=gap_is_level)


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
