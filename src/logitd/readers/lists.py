"""Frames of what is in memory already: a matrix, or JSON's lists."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from logitd.core.arrays import Floats
from logitd.core.data.spelling import folded, level_of, spelled
from logitd.core.data.table import Coded
from logitd.core.errors import InputError, listed, quoted
from logitd.readers.cells import Cells
from logitd.readers.frame import Frame, RawColumn, Wanted

JsonTable = list[dict[str, Any]] | dict[str, list[Any]]
_NUMBERS = {int, float, NoneType}
_FIRST = np.zeros(1, np.intp)


class NestedError(InputError):
    pass


def matrix_frame(matrix: Floats, given: list[str] | None, wanted: Wanted = ()) -> Frame:
    """Its columns have the `given` names, or else those of a model's `wanted` inputs."""
    names = _matrix_names(matrix.shape[1], given, wanted)

    def load(position: int) -> RawColumn:
        return RawColumn(pa.chunked_array([matrix[:, position]]))

    def typed_numbers(positions: Sequence[int]) -> Floats:
        is_all = positions == range(len(names)) or positions == list(range(len(names)))
        return matrix if is_all else matrix[:, positions]

    return Frame(names, len(matrix), load, typed_numbers=typed_numbers, is_matrix=True)


def _matrix_names(width: int, given: list[str] | None, wanted: Wanted) -> list[str]:
    if given is None:
        fitting = [names for names in wanted if len(names) == width]
        if wanted and not fitting:
            message = f"X has {width} columns; the model's {len(wanted[0])} are {listed(wanted[0])}"
            raise InputError(message, "X")
        return fitting[0] if fitting else [f"x{i + 1}" for i in range(width)]
    if len(given) != width:
        message = f"X has {width} columns, and feature_names has {len(given)}"
        raise InputError(message, "feature_names")
    if len(set(given)) < len(given):
        twice = Counter(given).most_common(1)[0][0]
        raise InputError(f"feature_names repeats {quoted(twice)}", "feature_names")
    return given


def json_frame(data: JsonTable) -> Frame:
    if isinstance(data, dict):
        columns = list(data.values())
        return _list_frame(
            list(data),
            len(columns[0]),
            lambda at: list(chain.from_iterable(map(columns.__getitem__, at))),
        )
    names = list(dict.fromkeys(chain.from_iterable(data)) if len(data) > 1 else data[0])
    is_ragged = len(names) * len(data) > sum(map(len, data))
    records, names = _spelled_alike(data, names) if is_ragged else (data, names)
    frame = _list_frame(
        names, len(records), lambda at: [each.get(names[i]) for i in at for each in records]
    )
    if is_ragged:
        frame.omitted = lambda i: np.flatnonzero([names[i] not in each for each in records])
    return frame


def _spelled_alike(
    records: list[dict[str, Any]], names: list[str]
) -> tuple[list[dict[str, Any]], list[str]]:
    """Keys that differ only in letter case are one column, unless a record tells them apart."""
    first: dict[str, str] = {}
    spelling = {name: first.setdefault(folded(name), name) for name in names}
    if len(first) < len(names):
        renamed = [{spelling[key]: value for key, value in each.items()} for each in records]
        if list(map(len, renamed)) == list(map(len, records)):
            return renamed, list(first.values())
    return records, names


def _list_frame(names: list[str], rows: int, cells: Callable[[Sequence[int]], list[Any]]) -> Frame:
    def load(position: int) -> RawColumn:
        return from_values(names[position], cells([position]), typed=True)

    def typed_numbers(positions: Sequence[int]) -> Floats | None:
        values = cells(positions)
        if set(map(type, values)) <= _NUMBERS:
            with suppress(OverflowError):
                return np.array(values, float).reshape(len(positions), rows).T
        return None

    return Frame(names, rows, load, typed_numbers=typed_numbers, cells=cells)


def from_values(name: str, values: Sequence[Any], *, typed: bool) -> RawColumn:
    """A column of Python values. Where their types are mixed, the text is read as a CSV's is."""
    refuse_nested(name, values)
    kinds = set(map(type, values)) - {type(None)}
    for allowed, arrow_type in (
        ({int}, pa.int64()),
        ({int, float}, pa.float64()),
        ({bool}, pa.bool_()),
        ({str}, pa.string()),
    ):
        if kinds <= allowed:
            try:
                return RawColumn(pa.chunked_array([values], arrow_type), "text" if typed else None)
            except OverflowError, pa.ArrowInvalid:
                break  # Integers too long for a number to hold.
    texts = [None if value is None or value != value else spelled(value) for value in values]
    numbers = [value if _is_finite_number(value) else math.nan for value in values]
    return RawColumn(pa.chunked_array([texts], pa.string()), numbers=np.array(numbers, float))


def _is_finite_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def refuse_nested(name: str, values: Sequence[Any]) -> None:
    if not {list, dict}.isdisjoint(map(type, values)):
        row = next(i for i, value in enumerate(values) if isinstance(value, list | dict))
        message = f"column {quoted(name)} has a list or an object in row {row}"
        raise NestedError(f"{message}. Only a column in `vectors` may", "data")


def levels_of(frame: Frame, positions: dict[str, int]) -> dict[str, Coded]:
    """Columns as levels, whatever they hold."""
    # One record is the commonest request, and has no distinct values to find.
    cells = frame.cells(list(positions.values())) if frame.rows == 1 and frame.cells else []
    if set(map(type, cells)) == {str} and all(levels := list(map(spelled, cells))):
        return {name: Coded(_FIRST, [each]) for name, each in zip(positions, levels, strict=True)}
    return {name: _levels(frame, position) for name, position in positions.items()}


def _levels(frame: Frame, position: int) -> Coded:
    name = frame.names[position]
    if frame.cells is None:
        return Cells.of(name, frame.load(position).values).levels()
    cells = frame.cells([position])
    if set(map(type, cells)) != {str}:
        refuse_nested(name, cells)
        return Coded.of(map(level_of, cells))
    # Each distinct text is spelled once. Other values can't be keys, as Python takes True for 1.
    levels = {text: level_of(text) for text in set(cells)}
    return Coded.of(map(levels.__getitem__, cells))


def json_table(value: object) -> JsonTable:
    """Records or columns, also as pandas' to_json writes them. Raises ValueError for all else."""
    if isinstance(value, list) and value:
        if set(map(type, value)) != {dict}:
            row = next(i for i, record in enumerate(value) if not isinstance(record, dict))
            raise ValueError(f"row {row} is no object. Rows of numbers go in X")
        return value
    if not isinstance(value, dict) or not value:
        raise ValueError("give a list of records, or an object of columns, with at least one row")
    first = next(iter(value.values()))
    if set(map(type, value.values())) == {dict}:
        if any(column.keys() != first.keys() for column in value.values()):
            raise ValueError('the columns differ in their rows. From pandas, use orient="records"')
        return {name: [column[row] for row in first] for name, column in value.items()}
    for name, column in value.items():
        if not isinstance(column, list):
            raise ValueError(f"column {quoted(name)} is no list. Send one record as [{{...}}]")
        if len(column) != len(first):
            raise ValueError(
                f"column {quoted(name)} has {len(column)} rows, the first {len(first)}"
            )
    return value
