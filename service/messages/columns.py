"""The reply of /columns: how a table is read, before a fit depends on it."""

from contextlib import suppress
from typing import Literal

import numpy as np
from pydantic import Field

from logitd.core.data.outcome import default_event
from logitd.core.data.table import GAP, Coded
from logitd.core.errors import InputError
from logitd.core.limits import Limits
from logitd.core.schema import Notice, Scalar, Strict
from logitd.readers.assembly import with_gaps
from logitd.readers.cells import Cells
from logitd.readers.column_types import ColumnReader
from logitd.readers.frame import Frame
from logitd.readers.plan import Plan
from logitd.readers.sheets import blank
from logitd.readers.typed_columns import TypedColumn, table_of
from logitd.service.messages.requests import DataFields

_FEW_VALUES = 10
_EXAMPLES = 5


class ColumnDetails(Strict):
    name: str
    type: Literal["number", "category"] | None = Field(
        description="Null where it would not be fitted"
    )
    unit: str | None
    gaps: float = Field(description="The share of rows with no value")
    values: list[str] = Field(description="Its first few")
    left_out: str | None = Field(description="Why it would be, unless `features` names it")
    problem: str | None = Field(description="Why /fit would refuse it")


class ColumnList(Strict):
    columns: list[str]
    rows: int
    labels: dict[str, list[str]] = Field(description="The values of each column that has few")
    events: dict[str, str] = Field(
        description="By column: the label that /fit would take for the event"
    )
    sheets: list[str] = Field(description="Of a workbook")
    details: list[ColumnDetails]
    warnings: list[Notice]


def column_list(frame: Frame, request: DataFields, limits: Limits) -> ColumnList:
    frame = frame.for_training()
    limits.check_table(frame.rows, len(frame.names))
    limits.check_lengths(frame.names, "a column's name")
    names = list(frame.names)
    plan = Plan(names, range(len(names)), {}, {}, optional=() if frame.is_matrix else set(names))
    columns = ColumnReader(frame, plan, limits, request.decimal, request.gaps).features()
    levels = [_levels(column) for column in columns]
    labels = {
        name: sorted(map(str, found.levels))
        for name, found in zip(names, levels, strict=True)
        if 0 < len(found.levels) <= _FEW_VALUES
    }
    return ColumnList(
        columns=names,
        rows=frame.rows,
        labels=labels,
        events={name: event for name, own in labels.items() if (event := default_event(own))},
        sheets=list(frame.sheets),
        details=[_details(*each, request.gaps) for each in zip(columns, levels, strict=True)],
        warnings=[*frame.notices, *(notice for each in columns for notice in each.notices)],
    )


def _levels(column: TypedColumn) -> Coded:
    """Its cells as text. Of a column with many values, only the first rows."""
    with suppress(InputError):
        head = Cells.of(column.name, column.raw.values[:1_000]).levels()
        return (
            head
            if len(head.levels) > _FEW_VALUES
            else Cells.of(column.name, column.raw.values).levels()
        )
    return Coded.of([])


def _details(column: TypedColumn, levels: Coded, gaps: list[Scalar]) -> ColumnDetails:
    rows, is_fitted = len(column.raw.values), column.values is not None and not column.fault
    empty = np.count_nonzero(blank(column.raw.values))
    if is_fitted:
        table = with_gaps(table_of([column], rows), gaps)
        empty = np.count_nonzero(np.isnan(table.numbers)) + np.count_nonzero(table.codes == GAP)
    return ColumnDetails(
        name=column.name,
        type=("category" if isinstance(column.values, Coded) else "number") if is_fitted else None,
        unit=column.unit,
        gaps=empty / max(rows, 1),
        values=[str(level)[:60] for level in levels.levels[:_EXAMPLES]],
        left_out=column.left_out,
        problem=column.fault.message if column.fault else None,
    )
