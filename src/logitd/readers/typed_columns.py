"""A column with the outcome of typing it, and a table of such columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

from logitd.core.arrays import Floats
from logitd.core.data.partitions import in_threads
from logitd.core.data.table import Coded, Doubt, Table
from logitd.core.errors import InputError, listed, quoted
from logitd.core.schema import Notice
from logitd.readers.frame import RawColumn
from logitd.readers.text_numbers import TextNumbers

type Typed = pa.ChunkedArray | Floats | Coded
_FULLY_WORDED_FAULTS = 5


@dataclass
class TypedColumn:
    """One column on its way to a type. In the end it has values, is left out, or has a fault."""

    name: str
    raw: RawColumn
    #: "number" refuses a cell that is none; "score" marks it, so that its row alone goes unscored.
    #: "cost" does that too, in a column that need be no feature.
    want: Literal["infer", "number", "score", "cost", "levels"]
    may_be_left_out: bool = False
    #: Between the two steps, where it waits for the table's evidence on the decimal mark.
    text: TextNumbers | None = None
    values: Typed | None = None
    unit: str | None = None
    left_out: str | None = None
    fault: InputError | None = None
    notices: list[Notice] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)


def refuse_faults(columns: Sequence[TypedColumn]) -> None:
    """One refusal for all columns, so that one more request can settle them."""
    faults = {column.name: column.fault for column in columns if column.fault}
    if not faults:
        return
    worded = list(faults.values())[:_FULLY_WORDED_FAULTS]
    message = ". Also, ".join(fault.message for fault in worded)
    if others := list(faults)[len(worded) :]:
        message += f". /columns tells what is wrong with {listed(others, 200)}"
    raise type(worded[0])(message, *worded[0].loc)


def table_of(
    columns: Sequence[TypedColumn],
    rows: int,
    names: Sequence[str] = (),
    others: Collection[str] = (),
) -> Table:
    """`others` are the columns among `names` that are read elsewhere."""
    kept = [column for column in columns if column.values is not None]
    if not kept and not others:
        reasons = "; ".join(f"{quoted(each.name)} is {each.left_out}" for each in columns[:5])
        raise InputError(
            f"no column is left to be a feature: {reasons}. `features` keeps those that it names",
            "features",
        )
    texts = {each.name: each.values for each in kept if isinstance(each.values, Coded)}
    numbers = stacked([each for each in kept if each.name not in texts], rows)
    own = dict.fromkeys(each.name for each in kept)
    table = Table.of([e for e in names or own if e in own or e in others], numbers.T, texts)
    table.orders = {each.name: each.raw.order for each in kept if each.raw.order}
    return table


def stacked(columns: list[TypedColumn], rows: int) -> Floats:
    """One row for each column."""
    result = np.empty((len(columns), rows))

    def fill(position: int) -> None:
        column, done = columns[position].values, 0
        assert column is not None and not isinstance(column, Coded)
        if not isinstance(column, pa.ChunkedArray):
            result[position] = column
            return
        if column.type != pa.float64():
            column = column.cast(pa.float64(), safe=False)
        for chunk in column.chunks:
            result[position, done : done + len(chunk)] = chunk.to_numpy(zero_copy_only=False)
            done += len(chunk)

    if rows > 20_000:
        in_threads(fill, range(len(columns)))
    else:
        for position in range(len(columns)):
            fill(position)
    return result
