"""Excel workbooks."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetVisibleEnum,
)

from logitd.core.data.spelling import folded, spelled
from logitd.core.errors import InputError, TooLargeError, listed, quoted
from logitd.core.limits import Limits
from logitd.readers.formats import format_of
from logitd.readers.frame import Buffer, Frame, RawColumn
from logitd.readers.heading import SAMPLE_ROWS, find_heading
from logitd.readers.lists import from_values
from logitd.readers.options import TableOptions
from logitd.readers.sheets import sheet_frame

# A cell with a value. Its tag is the only place that tells how far a sheet reaches.
_CELL_COLUMN = re.compile(rb'[<:]c [^<>]*?\br="([A-Za-z]{1,3})\d+"[^<>]*+(?<!/)>')
_CELL_ROW = re.compile(rb'[<:]c [^<>]*?\br="[A-Za-z]+(\d{1,9})"[^<>]*+(?<!/)>')
# In an xls file, the record of a sheet's first and last row and column.
_DIMENSIONS = re.compile(rb"(?s)\0\x02\x0e\0(..\0\0..[\0\1]\0.\0.[\0\1])\0\0")
# calamine holds every cell between a sheet's corners, so one far-off cell could fill memory.
_MOST_EMPTY_CELLS = 1_000_000
_MOST_EMPTY_FOR_EACH = 50


def read_workbook(file: Buffer, options: TableOptions, limits: Limits) -> Frame:
    try:
        totals = set()
        if format_of(file) == "xls":
            _check_stated_reach(file)
        else:
            for part in _parts(zipfile.ZipFile(io.BytesIO(file)), limits):
                _check_reach(part)
                totals.add(_row_of_totals(part))
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(file))
        sheet = _choose_sheet(workbook, options.sheet)
    except (zipfile.BadZipFile, zlib.error, EOFError, CalamineError, RuntimeError) as error:
        raise InputError(
            f"the file is no readable Excel workbook: {quoted(str(error))}", "file"
        ) from None
    limits.check_columns(sheet.total_width)
    limits.check_cells(sheet.height, sheet.width)
    # Rows and columns are counted from the sheet's corner, and its unused margins hold no cells.
    top, left = sheet.start or (0, 0)
    rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
    sample = [[spelled(_shown(cell)) for cell in row] for row in rows[:SAMPLE_ROWS]]
    heading = find_heading([[] for _ in range(top)] + sample, options)
    rows = rows[heading.first_data_row - top :]
    _fill_merged(rows, sheet, heading.first_data_row, left)
    columns = [_column(name, cells) for name, *cells in zip(heading.names, *rows, strict=True)]
    heading.names = [""] * left + heading.names
    margin = RawColumn(pa.chunked_array([pa.nulls(len(rows))]))
    frame = sheet_frame(heading, [margin] * left + columns)
    frame.sheets = workbook.sheet_names
    if heading.first_data_row + frame.rows in totals:
        frame.ends_with_totals = lambda: True
    return frame


def _parts(archive: zipfile.ZipFile, limits: Limits) -> Iterator[bytes]:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > limits.max_body_bytes:
        limit = f"{limits.max_body_bytes:,} (max_body_bytes)"
        raise TooLargeError(f"the workbook unpacks to {unpacked:,} bytes, past {limit}", "file")
    return map(archive.read, archive.infolist())


def _check_reach(part: bytes) -> None:
    if letters := _CELL_COLUMN.findall(part):
        last = max(set(letters), key=lambda each: (len(each), each.upper())).upper()
        width = sum((letter - 64) * 26**place for place, letter in enumerate(last[::-1]))
        height = max(map(int, set(_CELL_ROW.findall(part))), default=0)
        if width * height > max(_MOST_EMPTY_CELLS, _MOST_EMPTY_FOR_EACH * len(letters)):
            raise TooLargeError(
                f"a sheet has {len(letters):,} cells, but reaches column {last.decode()} "
                f"and row {height:,}: delete the stray cells out there",
                "file",
            )


def _check_stated_reach(file: Buffer) -> None:
    corners = (struct.unpack("<IIHH", each) for each in _DIMENSIONS.findall(file))
    reach = sum(max(bottom - top, 0) * max(right - left, 0) for top, bottom, left, right in corners)
    # A cell with a value takes at least 6 bytes.
    if reach > max(_MOST_EMPTY_CELLS, _MOST_EMPTY_FOR_EACH * len(file) / 6):
        message = f"the sheets span {reach:,} cells, nearly all empty: delete the stray ones"
        raise TooLargeError(message, "file")


def _row_of_totals(part: bytes) -> int | None:
    """A sheet's last row, counted from 1, if a formula there sums up the rows above.

    Its values can't tell: a program that writes a formula stores 0 for it.
    """
    last = part[part.rfind(b"<row ") :]
    if not (found := re.match(rb'<row r="(\d{1,9})"', last)):
        return None
    row = int(found[1])
    # Of a table's column by name, or of a range from near the top to the row above.
    summed = rb"(\d+,\w*\[[^<>]*\]|(\d+,)?[A-Z$]+\d:[A-Z$]+%d)" % (row - 1)
    return row if re.search(rb">(SUM|AVERAGE|SUBTOTAL)\(%b\)</f>" % summed, last) else None


def _shown(cell: Any) -> Any:
    return cell.value if isinstance(cell, CellError) else cell


def _column(name: str, cells: list[Any]) -> RawColumn:
    errors = None
    if CellError in set(map(type, cells)):
        errors, cells = (
            np.array([type(cell) is CellError for cell in cells]),
            list(map(_shown, cells)),
        )
    column = from_values(name, [None if cell == "" else cell for cell in cells], typed=False)
    column.errors = errors
    return column


def _fill_merged(rows: list[list[Any]], sheet: CalamineSheet, top: int, left: int) -> None:
    """A merged cell keeps its value in its first corner. `rows` begin at `top` and `left`."""
    budget = sheet.height * sheet.width
    for (first_row, first_column), (last_row, last_column) in sheet.merged_cell_ranges or []:
        covered = rows[first_row - top : last_row - top + 1] if first_row >= top else []
        span = slice(first_column - left, last_column - left + 1)
        if covered and first_column >= left and (cells := covered[0][span]):
            if (budget := budget - len(covered) * len(cells)) < 0:
                raise InputError("the sheet's merged cells overlap", "file")
            for row in covered:
                row[span] = cells[:1] * len(cells)


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    if wanted is not None:
        for name in book.sheet_names:
            if folded(name) == folded(wanted):
                return book.get_sheet_by_name(name, load_merged_cells=True)
        raise InputError(
            f"no sheet {quoted(wanted)}; there are {listed(book.sheet_names)}",
            "sheet",
            choices=book.sheet_names,
        )
    visible = [
        each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
    ]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=True) for name in visible)
    filled = [sheet for sheet in sheets if sheet.height]
    # A sheet of one column or one row, beside a table, is a note on it.
    filled = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    if len(filled) != 1:
        found = listed(sheet.name for sheet in filled) or "none"
        raise InputError(
            f"say in `sheet` which sheet to read; those with data are: {found}",
            "sheet",
            choices=[sheet.name for sheet in filled],
        )
    return filled[0]
