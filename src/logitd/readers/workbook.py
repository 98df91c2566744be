"""Excel workbooks."""

import io
import zipfile

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from logitd.core.data.spelling import folded, spelled
from logitd.core.errors import InputError, TooLargeError, listed, quoted
from logitd.core.limits import Limits
from logitd.readers.cells import from_values
from logitd.readers.frame import Buffer, Frame, RawColumn
from logitd.readers.heading import SAMPLE_ROWS, find_heading, sheet_frame
from logitd.readers.options import TableOptions


def read_workbook(file: Buffer, options: TableOptions, limits: Limits) -> Frame:
    try:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(file)).infolist())
        if unpacked > limits.max_body_bytes:
            limit = f"{limits.max_body_bytes:,} (max_body_bytes)"
            raise TooLargeError(f"the workbook unpacks to {unpacked:,} bytes, past {limit}", "file")
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(file)), options.sheet)
    except (zipfile.BadZipFile, CalamineError, NotImplementedError) as error:
        raise InputError(
            f"the file is no readable xlsx workbook: {quoted(str(error))}", "file"
        ) from None
    limits.check_columns(sheet.total_width)
    limits.check_cells(sheet.height, sheet.width)
    # Rows are counted from the sheet's top, and its unused margin holds no cells.
    margin: list[list[str]] = [[]] * (sheet.start or (0, 0))[0]
    rows = sheet.to_python()
    sample = [[spelled(cell) for cell in row] for row in rows[:SAMPLE_ROWS]]  # type: ignore[arg-type]
    heading = find_heading(margin + sample, options)
    columns = [
        from_values(name, [None if cell == "" else cell for cell in cells], typed=False)
        for name, *cells in zip(
            heading.names, *rows[heading.first_data_row - len(margin) :], strict=True
        )
    ]
    # So that a column without a name is numbered by its place in the sheet.
    left = (sheet.start or (0, 0))[1]
    heading.names = [""] * left + heading.names
    return sheet_frame(
        heading, [RawColumn(pa.chunked_array([pa.nulls(len(columns[0].values))]))] * left + columns
    )


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    if wanted is not None:
        for name in book.sheet_names:
            if folded(name) == folded(wanted):
                return book.get_sheet_by_name(name)
        raise InputError(
            f"no sheet {quoted(wanted)}; there are {listed(book.sheet_names)}", "sheet"
        )
    visible = [
        each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
    ]
    filled = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
    # A sheet of one column or one row, beside a table, is a note on it.
    filled = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    if len(filled) != 1:
        found = listed(sheet.name for sheet in filled) or "none"
        raise InputError(
            f"say in `sheet` which sheet to read; those with data are: {found}", "sheet"
        )
    return filled[0]
