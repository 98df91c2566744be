"""CSV and its relatives."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from logitd.core.errors import InputError, quoted
from logitd.core.limits import Limits
from logitd.readers.dialect import as_utf8, find_separator, first_lines, split_rows
from logitd.readers.frame import Buffer, Frame, RawColumn
from logitd.readers.heading import NUMBER, find_heading, is_empty, sheet_frame
from logitd.readers.options import TableOptions


def read_delimited(file: Buffer, options: TableOptions, limits: Limits) -> Frame:
    content, notices = as_utf8(file, options.encoding)
    lines = first_lines(content)
    if re.match(r'\s*(\[\s*)?\{\s*"', "".join(lines[:3])):
        raise InputError("the file is JSON: send its records in the field `data` instead", "file")
    separator = options.separator or find_separator(lines, options)
    if separator == " ":
        content = re.sub(rb"(?m)^ +|(?<= ) +| +(?=\r|$)", b"", content)
        lines = first_lines(content)
    rows, starts = split_rows(lines, separator)
    heading = find_heading(rows, options)
    below = [len(row) for row in rows[heading.first_data_row :] if any(row)]
    if not below:
        raise InputError("the file has no rows of data", "file")
    # The header and the rows may differ by a trailing separator, and no more.
    width = Counter(below).most_common(1)[0][0]
    if width > len(heading.names) + 1 or any(heading.names[width:]):
        raise _mismatch(len(heading.names), width)
    heading.names = heading.names[:width]
    limits.check_columns(width)
    skipped = len("".join(lines[: starts[heading.first_data_row]]).encode())
    if len(content) * max(8 // width, 1) > limits.max_cells:
        limits.check_cells(_count_lines(content), width)
    body, has_quotes = pa.py_buffer(content).slice(skipped), content.find(b'"', 0) >= 0
    columns = _parse(body, separator, width, has_quotes)
    if has_quotes and _count_lines(body) > len(columns[0]):
        _refuse_swallowed_rows(columns, separator)
    if width > len(heading.names) and not is_empty(columns[-1]):
        raise _mismatch(len(heading.names), width)
    frame = sheet_frame(heading, [RawColumn(column) for column in columns])
    frame.notices += notices
    frame.hints_decimal_comma = separator == ";" and width > 1
    return frame


def _count_lines(content: Buffer) -> int:
    octets = np.frombuffer(content, np.uint8)
    return max(int(np.count_nonzero(octets == end)) for end in b"\r\n")


def _refuse_swallowed_rows(columns: list[pa.ChunkedArray], separator: str) -> None:
    """A stray quote makes one cell of the rows up to the next quote, or to the file's end."""
    text = f"[^{separator}\r\n]*"
    firsts = [column[0].as_py() or "" for column in columns if len(column)]
    cells = [r"[-+\d.,eE ]*" if NUMBER.fullmatch(first.strip()) else text for first in firsts]
    like_a_row = f"[\r\n]{f'[{separator}]'.join(cells)}([\r\n]|$)"
    for column in columns:
        if (row := pc.index(pc.match_substring_regex(column, like_a_row), True).as_py()) >= 0:
            message = (
                f"a quote in row {row} is left open, so the rows after it are read as one cell"
            )
            raise InputError(f"{message}: remove it, or write it twice within quotes", "file")


def _mismatch(names: int, cells: int) -> InputError:
    return InputError(
        f"the header has {names} cells, and most rows have {cells}. "
        "Name every column, quote cells with the separator, or set `separator` or `header_row`",
        "separator",
    )


def _parse(body: pa.Buffer, separator: str, width: int, has_quotes: bool) -> list[pa.ChunkedArray]:
    """Every cell as text: what it means is decided later, with the whole column in view."""
    faults: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f'{separator} \t"\x1a'):
            return "skip"
        faults.append(row)
        return "error"

    def read(use_threads: bool) -> pa.Table:
        names = [str(i) for i in range(width)]
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=use_threads, block_size=2**20),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                ignore_empty_lines=width > 1,
                newlines_in_values=has_quotes,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    # Only a read on one thread knows which row is at fault.
    for use_threads in (len(body) > 2**21, False):
        faults.clear()
        try:
            return list(read(use_threads).columns)
        except pa.ArrowInvalid:
            continue
    if not faults:
        raise InputError("the table can't be read: is a quote left open?", "file")
    raise InputError(
        f"row {faults[0].number - 1} has {faults[0].actual_columns} cells, not {width}: "
        f"{quoted(faults[0].text)}. Remove it if it is a note, or quote cells with {separator!r}",
        "file",
    )
