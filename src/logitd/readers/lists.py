"""Frames of what is in memory already: a matrix, or JSON's lists. pyarrow loads only if needed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.spelling import level_of
from logitd.core.data.table import Coded
from logitd.core.errors import InputError, quoted
from logitd.readers.frame import Frame, RawColumn

JsonTable = list[dict[str, Any]] | dict[str, list[Any]]
_NUMBERS = {int, float, NoneType}


def matrix_frame(matrix: Floats, names: list[str]) -> Frame:
    def load(position: int) -> RawColumn:
        import pyarrow as pa

        return RawColumn(pa.chunked_array([matrix[:, position]]))

    def typed_numbers(positions: Sequence[int]) -> Floats:
        return matrix if list(positions) == list(range(len(names))) else matrix[:, positions]

    return Frame(names, len(matrix), load, typed_numbers=typed_numbers, is_matrix=True)


def json_frame(data: JsonTable) -> Frame:
    if isinstance(data, dict):
        columns = list(data.values())
        return _list_frame(list(data), len(columns[0]), columns.__getitem__)
    names = list(dict.fromkeys(chain.from_iterable(data)))
    return _list_frame(names, len(data), lambda i: [record.get(names[i]) for record in data])


def _list_frame(names: list[str], rows: int, cells: Callable[[int], Sequence[Any]]) -> Frame:
    def load(position: int) -> RawColumn:
        from logitd.readers.cells import from_values

        return from_values(names[position], cells(position), typed=True)

    def typed_numbers(positions: Sequence[int]) -> Floats | None:
        values = list(chain.from_iterable(map(cells, positions)))
        if set(map(type, values)) <= _NUMBERS:
            with suppress(OverflowError):
                return np.array(values, float).reshape(len(positions), rows).T
        return None

    return Frame(names, rows, load, typed_numbers=typed_numbers, cells=cells)


def refuse_nested(name: str, values: Sequence[Any]) -> None:
    if not {list, dict}.isdisjoint(map(type, values)):
        row = next(i for i, value in enumerate(values) if isinstance(value, list | dict))
        raise InputError(f"column {quoted(name)} has a list or an object in row {row}", "data")


def levels_of(frame: Frame, position: int) -> Coded:
    """A column as levels, whatever it holds."""
    name = frame.names[position]
    if frame.cells is None:
        from logitd.readers.cells import Cells

        return Cells.of(name, frame.load(position).values).levels()
    cells = frame.cells(position)
    refuse_nested(name, cells)
    return Coded.of(map(level_of, cells))
