"""From a Frame to a Dataset. Every row takes this way, whatever form it came in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.data.partitions import Partitions
from logitd.core.data.reading import PERCENT, LeftOut, Reading, RoleColumn, TrainingData
from logitd.core.data.roles import ROLES
from logitd.core.data.spelling import gap_numbers, level_key, spelled
from logitd.core.data.table import GAP, Coded, Column, Dataset, Doubt, Table
from logitd.core.errors import InputError, listed, quoted
from logitd.core.limits import Limits
from logitd.core.model.scorer import Scorer
from logitd.core.schema import Notice, Scalar
from logitd.readers.column_types import ColumnReader
from logitd.readers.frame import Frame, RawColumn
from logitd.readers.lists import json_frame, levels_of
from logitd.readers.options import GivenRoles, TableOptions, TrainingOptions
from logitd.readers.plan import Plan, scoring_plan, training_plan
from logitd.readers.roles import classes, ids, times
from logitd.readers.subjects import FoundSubjects, find_subjects, subjects_at
from logitd.readers.typed_columns import refuse_faults, table_of

_ROLE_READERS: dict[str, Callable[[str, RawColumn], Column]] = {
    "classes": classes,
    "ids": ids,
    "times": times,
}
_COUNTING = {"y", "weights", "trials"}
_NO_SUBJECTS = Notice(
    code="groups_missing",
    message="the model was fitted on rows in groups, and nothing tells whose these rows are, so "
    "they get no intervals or verdicts. Give `groups`, or set it to false if no subject repeats",
)


def training_data(frame: Frame, options: TrainingOptions, limits: Limits) -> TrainingData:
    frame = frame.for_training()
    _check_size(frame, len(frame.names), options.roles(), limits)
    reader = ColumnReader(
        frame, training_plan(frame, options, limits), limits, options.decimal, options.gaps
    )
    data = _with_subjects(dataset_of(reader), reader.plan, options)
    for name in (name for name, own in data.costs.items() if 2 * np.sum(own >= 0) < len(own)):
        message = f"most rows have no cost in {quoted(name)}: it must hold numbers from 0 up"
        raise InputError(message, "thresholds")
    folds = data.roles.get("fold_ids")
    found = described(data.partitioned(), reader, options)
    found.matrix = list(data.table.names) if frame.is_matrix else []
    found.fold_names = folds.levels if isinstance(folds, Coded) else None
    return found


def _with_subjects(data: Dataset, plan: Plan, options: TrainingOptions) -> Dataset:
    """Clusters count in every figure. Groups do that too, and also stay whole in every split.

    Subjects that were not given as groups leave the split to `time`, so that a panel still has one.
    """
    roles = dict(data.roles) | ({"cluster": plan.subjects.ids} if plan.subjects else {})
    if "cluster" in roles and options.groups is None and "time" not in roles:
        roles["groups"] = roles["cluster"]
    return replace(data, roles=roles)


def _subject_column(plan: Plan, options: TrainingOptions) -> RoleColumn | None:
    roles = options.roles()
    given = plan.subjects.name if plan.subjects else roles.get("groups", roles.get("cluster"))
    return None if given is None else RoleColumn(column=given if isinstance(given, str) else None)


def described(
    parts: Partitions[Dataset], reader: ColumnReader, options: TrainingOptions
) -> TrainingData:
    """`parts`, with what `reader` found out about their columns."""
    columns = reader.columns
    left_out = [
        LeftOut(column=each.name, reason=each.left_out) for each in columns if each.left_out
    ]
    notices = [*reader.frame.notices, *(notice for each in columns for notice in each.notices)]
    if reader.plan.subjects:
        notices.append(reader.plan.subjects.notice(beside_time=options.time is not None))
    if left_out:
        message = (
            f"the fit left out {listed(each.column for each in left_out)}; `left_out` says why. "
            "To keep a column, name it in `features`, `categorical`, `text`, `dates` or `vectors`"
        )
        notices.append(Notice(code="columns_left_out", message=message))
    reading = Reading(
        decimal=reader.decimals.mark(reader.decimals.proofs),
        offset=RoleColumn(column=options.offset) if isinstance(options.offset, str) else None,
        groups=_subject_column(reader.plan, options),
        sampling_weights=options.weights if isinstance(options.weights, str) else None,
        gaps=options.gaps,
        dates=reader.others.orders,
        widths=reader.others.widths,
        units={each.name: each.unit for each in columns if each.unit},
    )
    return TrainingData(parts, notices, left_out, reading)


def scoring_data(frame: Frame, model: Scorer, options: TableOptions, limits: Limits) -> Dataset:
    """Subjects matter only to figures, so they are looked for only in rows that have outcomes."""
    data = _scoring_data(frame, model, options, limits)
    return _with_model_subjects(data, frame, model, options) if "y" in data.roles else data


def new_rows(frame: Frame, model: Scorer, options: TableOptions, limits: Limits) -> Dataset:
    """Rows to evaluate or revise a model on."""
    return _with_model_subjects(_scoring_data(frame, model, options, limits), frame, model, options)


def _with_model_subjects(
    data: Dataset, frame: Frame, model: Scorer, options: TableOptions
) -> Dataset:
    """Where the request names none: those of the model's column, or of one that is found."""
    if options.groups is not None:
        return data
    column = model.reading.group_column
    if column is not None and frame.has(column):
        found: FoundSubjects | None = subjects_at(frame, frame.find(column))
    else:
        named = [*model.layout.inputs.columns, *options.roles().values()]
        taken = {frame.find(each) for each in named if isinstance(each, str)}
        found = find_subjects(frame, taken, are_counted=options.counts_rows())
        data.notices = [*data.notices, *([found.notice()] if found else [])]
    if found:
        data.roles = {**data.roles, "groups": found.ids}
    elif model.reading.groups and "y" in data.roles:
        data.lacks_subjects, data.notices = True, [*data.notices, _NO_SUBJECTS]
    return data


def _scoring_data(frame: Frame, model: Scorer, options: TableOptions, limits: Limits) -> Dataset:
    roles, gaps = options.roles(), model.reading.gaps + options.gaps
    column = model.reading.sampling_weights if roles.keys() & _COUNTING == {"y"} else None
    if is_weighted := column is not None and frame.has(column):
        roles["weights"] = str(column)
    _check_size(frame, model.layout.row_cells, roles, limits)
    plan = scoring_plan(frame, model, roles, options)
    reader = ColumnReader(frame, plan, limits, options.decimal, gaps)
    data = dataset_of(reader)
    if is_weighted:
        message = f"the model was fitted with the sampling weights in {quoted(column)}, so they "
        message += "weigh these rows too. If they should not, leave that column out"
        data.weight_kind, data.notices = "sampling", [Notice(code="weights_found", message=message)]
    if (
        model.layout.inputs.deriving
        or reader.columns
        or frame.omitted
        or frame.empty_rows is not None
        or model.reading.units
    ):
        data.doubts = list(_doubts(reader, data.table, model))
    return data


def _doubts(reader: ColumnReader, table: Table, model: Scorer) -> Iterator[Doubt]:
    frame, plan, inputs = reader.frame, reader.plan, model.layout.inputs
    yield from reader.others.doubts
    if frame.empty_rows is not None:
        yield Doubt(None, frame.empty_rows, lambda _: "the row is empty")
    if frame.omitted:
        for name, position in zip(plan.names, plan.positions, strict=True):
            yield Doubt(name, frame.omitted(position), lambda _: "the record lacks this key")
    with_unit = {}
    for column in reader.columns:
        yield from column.doubts
        if column.text and column.text.units is not None:
            with_unit[column.name] = column.text.cells.by_value(column.text.units != "")
    for name, unit in model.reading.units.items():
        if unit == PERCENT and (number := inputs.numbers.get(name)) and number.range:
            values = table.numbers[:, inputs.position[name]]
            unclear = _may_be_fractions(values, number.range, number.supported) & ~with_unit.get(
                name, np.False_
            )
            reason = "training had percentages, and this could be one or a fraction: add its % sign"
            yield Doubt(name, np.flatnonzero(unclear), partial(_always, reason))


def _always(reason: str, _: int) -> str:
    return reason


def _may_be_fractions(
    numbers: Floats, seen: tuple[float, float], supported: tuple[float, float]
) -> Mask:
    """Bare numbers for a column of percentages, of which 0.4 could as well mean 40%."""
    fits_as_fraction = (100 * numbers >= supported[0]) & (100 * numbers <= supported[1])
    is_odd_as_percent = (np.abs(numbers) <= 1) & ((numbers < seen[0]) | (numbers > seen[1]))
    return np.asarray((numbers != 0) & (fits_as_fraction | is_odd_as_percent))


def _check_size(frame: Frame, columns: int, roles: GivenRoles, limits: Limits) -> None:
    if not frame.rows:
        raise InputError("the data has no rows", "data")
    limits.check_table(frame.rows, columns)
    if not frame.is_matrix:
        limits.check_lengths(frame.names, "a column's name")
    for role, values in roles.items():
        if isinstance(values, list) and len(values) != frame.rows:
            message = f"{role} has {len(values)} values, and the data has {frame.rows} rows"
            raise InputError(message, role)


def dataset_of(reader: ColumnReader) -> Dataset:
    table = with_gaps(_table(reader), reader.gaps) if reader.gaps else _table(reader)
    roles = reader.plan.roles.items()
    data = Dataset(table, {role: _role(reader, role, at) for role, at in roles})
    if reader.plan.costs:
        data.costs = {name: reader.costs(name, at) for name, at in reader.plan.costs.items()}
    return data


def _table(reader: ColumnReader) -> Table:
    plan, frame = reader.plan, reader.frame
    if not plan.names:
        raise InputError("no column is left to be a feature", "features")
    numeric, texts, others = plan.positions, {}, {}
    if plan.kinds:
        at = dict(zip(plan.names, plan.positions, strict=True))
        texts = {name: at.pop(name) for name in plan.names if name in plan.kinds}
        for name in [name for name in texts if plan.kinds[name] != "levels"]:
            others[name] = reader.others.read(name, texts.pop(name), plan.kinds[name])
        numeric = list(at.values())
    # In training, only a matrix says that all its columns are numbers and features.
    if (plan.model or frame.is_matrix) and (numbers := frame.typed_numbers(numeric)) is not None:
        table = Table.of(plan.names, numbers, levels_of(frame, texts) if texts else None)
    else:
        refuse_faults(columns := reader.features())
        table = table_of(columns, frame.rows, plan.names, others)
    table.others = others
    return table


def _role(reader: ColumnReader, role: str, at: int | list[Any]) -> Column:
    frame, position = (reader.frame, at) if isinstance(at, int) else (json_frame({role: at}), 0)
    if not ROLES[role].is_key and (numbers := frame.typed_numbers([position])) is not None:
        return np.ascontiguousarray(numbers[:, 0])
    read = reader.numbers if ROLES[role].kind == "numbers" else _ROLE_READERS[ROLES[role].kind]
    return read(frame.names[position], frame.load(position))


def with_gaps(table: Table, gaps: Sequence[Scalar]) -> Table:
    """A number is a gap by its value and a level by its key, however either was written."""
    keys = {level_key(spelled(gap)) for gap in gaps}
    codes = table.codes.copy()
    for row, levels in zip(codes, table.levels.values(), strict=True):
        row[
            np.isin(row, [code for code, level in enumerate(levels) if level_key(level) in keys])
        ] = GAP
    return replace(
        table,
        numbers=np.where(np.isin(table.numbers, gap_numbers(gaps)), np.nan, table.numbers),
        codes=codes,
    )
