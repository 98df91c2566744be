"""The Frame of a sheet, be it CSV or a workbook's: its index, its empty rows and its totals."""

import math
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitd.core.arrays import Mask
from logitd.readers.frame import Frame, RawColumn
from logitd.readers.heading import Heading

_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sums?|summe|gesamt|totale|totaal|合计|总计):?")
_LEAST_ROWS_SUMMED = 3


def blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_string(column.type):
        return column.is_null(nan_is_null=True)
    return pc.or_(pc.utf8_is_space(column), pc.equal(column, "")).fill_null(True)


def is_empty(column: pa.ChunkedArray) -> bool:
    return all(pc.all(blank(part), min_count=0).as_py() for part in (column[:20], column))


def sheet_frame(heading: Heading, columns: list[RawColumn]) -> Frame:
    """The table without its unnamed empty columns, nor the empty rows at its end."""
    names = heading.names + [""] * (len(columns) - len(heading.names))
    # With no header, a column's place is all that names it, so none may be left out.
    kept = [
        i
        for i, column in enumerate(columns)
        if names[i] or not any(names) or not is_empty(column.values)
    ]
    index = f"x{kept[0] + 1}" if len(kept) > 1 and any(names) and not names[kept[0]] else None
    empty = _empty_rows(columns)
    end = 0 if empty.all() else len(empty) - int(empty[::-1].argmin())

    def load(position: int) -> RawColumn:
        column = columns[kept[position]]
        return column if end == len(empty) else column.take(np.arange(end))

    return Frame(
        [names[i] or f"x{i + 1}" for i in kept],
        end,
        load,
        heading.notices,
        way_out=". If the file was misread, set `header_row` or `separator`",
        is_index=lambda name: name == index,
        # In a sheet of one column, an empty row is how a gap looks.
        empty_rows=np.flatnonzero(empty[:end]) if len(columns) > 1 and empty[:end].any() else None,
        ends_with_totals=lambda: _ends_with_totals([columns[i].values[:end] for i in kept]),
    ).without_repeats()


def _empty_rows(columns: list[RawColumn]) -> Mask:
    empty = np.ones(len(columns[0].values), bool)
    for column in columns:
        empty &= np.asarray(blank(column.values))
        if not empty.any():
            break
    return empty


def _ends_with_totals(columns: list[pa.ChunkedArray]) -> bool:
    """The last row says so and no other does; or it has a blank, and two sums of the rows above."""
    if len(columns[0]) <= _LEAST_ROWS_SUMMED:
        return False
    last = [str(column[-1].as_py() or "").strip() for column in columns]
    says_so = any(
        _TOTAL.fullmatch(cell)
        and not pc.any(pc.match_substring(column[:-1], cell, ignore_case=True)).as_py()
        for cell, column in zip(last, columns, strict=True)
    )
    return says_so or (not all(last) and sum(map(_ends_with_sum, columns)) >= 2)


def _ends_with_sum(column: pa.ChunkedArray) -> bool:
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        # Most columns are ruled out by their last cell and their first few.
        last, head = (
            np.asarray(part.cast(pa.float64()), float) for part in (column[-1:], column[:-1][:100])
        )
        if last[0] > np.nanmax(head, initial=0):
            above = np.asarray(column[:-1].cast(pa.float64()), float)
            return int((above > 0).sum()) > 1 and math.isclose(
                np.nansum(above), last[0], rel_tol=1e-3
            )
    return False
