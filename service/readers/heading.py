"""Where a sheet's table begins, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.errors import InputError, Notice, quoted
from service.readers.frame import Frame, RawColumn
from service.requests import FileFields

#: How many rows are looked at.
SAMPLE_ROWS = 200
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")


@dataclass(slots=True)
class Heading:
    #: Empty where a column has no name.
    names: list[str]
    first_data_row: int
    notices: list[Notice]


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _has_numbers(row: list[str]) -> bool:
    return any(map(_NUMBER.fullmatch, row))


def find_heading(rows: list[list[str]], fields: FileFields) -> Heading:
    """`rows` are the first rows' cells, as text without padding."""
    top = _first_row(rows, fields) if fields.header_row is None else fields.header_row
    if top >= len(rows) or not any(rows[top]):
        raise InputError("the file has no table, or none at `header_row`", "file")
    notices = []
    if titles := sum(map(any, rows[:top])):
        message = f"{titles} lines above the table were skipped; `header_row` sets where it begins"
        notices.append(Notice(code="title_skipped", message=message))
    if fields.header is False:
        return Heading([""] * len(rows[top]), top + fields.skip_rows, notices)
    if fields.header is None:
        _refuse_if_data(rows[top], rows[top + 1 :])
    return Heading(rows[top], top + 1 + fields.skip_rows, notices)


def _first_row(rows: list[list[str]], fields: FileFields) -> int:
    """The first row that is about as full as the table's, and is no title by its neighbours."""
    used = [i for i, row in enumerate(rows) if any(row)]
    if not used:
        return len(rows)
    usual = Counter(_filled(rows[i]) for i in reversed(used)).most_common(1)[0][0]
    length = Counter(len(rows[i]) for i in reversed(used)).most_common(1)[0][0]
    for position, i in enumerate(used[:-1]):
        row, following = rows[i], used[position + 1]
        if fields.header is False and len(row) == length and _has_numbers(row):
            return i
        if 2 * _filled(row) <= usual or len(row) < min(length - 1, usual):
            continue
        set_apart = following > i + 1 and not _has_numbers(rows[following])
        if not (set_apart and any(map(_has_numbers, rows[following:]))):
            return i
    return used[-1]


def _refuse_if_data(header: list[str], below: list[list[str]]) -> None:
    numbers = [cell for cell in header if _NUMBER.fullmatch(cell)]
    others = [row for row in below if row != header]
    recurring = [
        cell
        for i, cell in enumerate(header)
        if cell and any(row[i : i + 1] == [cell] for row in others)
    ]
    if numbers or 2 * len(recurring) > len(header):
        raise InputError(
            f"the first row looks like data: it has {quoted((numbers or recurring)[0])}. "
            "Set `header` to false if it is, to true if these are names, "
            "or set `header_row` if the table begins lower",
            "header",
        )


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_string(column.type):
        return column.is_null()
    return pc.or_(pc.utf8_is_space(column), pc.equal(column, "")).fill_null(True)


def is_empty(column: pa.ChunkedArray) -> bool:
    return all(pc.all(_blank(part), min_count=0).as_py() for part in (column[:20], column))


def sheet_frame(heading: Heading, columns: list[pa.ChunkedArray]) -> Frame:
    """The table without its empty rows, nor its unnamed columns that are empty or an index."""
    names = heading.names + [""] * (len(columns) - len(heading.names))
    kept = [
        (name, column)
        for name, column in zip(names, columns, strict=True)
        if name or not is_empty(column)
    ]
    notices, keep = heading.notices, _rows_in_use([column for _, column in kept], heading.notices)
    kept = [(name, keep(column)) for name, column in kept]
    if any(names) and not kept[0][0] and pc.count_distinct(kept[0][1]).as_py() == len(kept[0][1]):
        message = (
            "the first column has no name and differs in every row: it was left out as an index"
        )
        notices.append(Notice(code="index_skipped", message=message))
        kept = kept[1:]
    return Frame(
        [name or f"x{i}" for i, (name, _) in enumerate(kept, start=1)],
        len(kept[0][1]) if kept else 0,
        lambda position: RawColumn(kept[position][1]),
        notices,
    )


def _rows_in_use(
    columns: list[pa.ChunkedArray], notices: list[Notice]
) -> Callable[[pa.ChunkedArray], pa.ChunkedArray]:
    # In a single column, an empty cell is a gap and not an empty row.
    empty = np.full(len(columns[0]) if columns else 0, len(columns) > 1)
    for column in columns:
        empty &= np.asarray(_blank(column))
        if not empty.any():
            return lambda column: column
    if between := int(empty[: len(empty) - int(empty[::-1].argmin())].sum()):
        message = f"{between:,} empty rows were skipped, and are not counted in row numbers"
        notices.append(Notice(code="empty_rows", message=message))
    return lambda column: column.filter(~empty)
