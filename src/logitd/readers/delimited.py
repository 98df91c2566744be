"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter, deque
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pydantic_core

from logitd.core.errors import InputError, quoted
from logitd.core.limits import Limits
from logitd.readers.dialect import as_utf8, find_separator, first_lines, split_rows
from logitd.readers.frame import Buffer, Frame, RawColumn
from logitd.readers.heading import NUMBER, find_heading
from logitd.readers.lists import json_frame, json_table
from logitd.readers.options import TableOptions
from logitd.readers.sheets import is_empty, sheet_frame


def read_delimited(file: Buffer, options: TableOptions, limits: Limits) -> Frame:
    content, notices = as_utf8(file, options.encoding)
    lines = first_lines(content)
    if re.match(r'\s*(\[\s*)?\{\s*"', "".join(lines[:3])):
        return _json_file(content)
    # R's write.table puts a backslash before a quote within quotes, where others double it.
    if content.find(b"\\", 0) >= 0 and re.search(rb'\\" ?[^\W\d]', content):
        content = bytes(content).replace(b'\\"', b'""')
        lines = first_lines(content)
    separator = options.separator or find_separator(lines, options)
    if separator == " ":
        content = re.sub(rb"(?m)^ +|(?<= ) +| +(?=\r|$)", b"", content)
        lines = first_lines(content)
    rows, starts = split_rows(lines, separator)
    heading = find_heading(rows, options)
    below = [row for row in rows[heading.first_data_row :] if any(row)]
    if not below:
        raise InputError("the file has no rows of data", "file")
    first_line = starts[heading.first_data_row]
    width = Counter(map(len, below)).most_common(1)[0][0]
    if width == len(heading.names) + 1 and _has_row_names(below, lines[first_line], separator):
        heading.names.insert(0, "")
    # Else the header and the rows may differ by a trailing separator, and no more.
    if width > len(heading.names) + 1 or any(heading.names[width:]):
        raise _mismatch(len(heading.names), width)
    heading.names = heading.names[:width]
    limits.check_columns(width)
    if len(content) * max(8 // width, 1) > limits.max_cells:
        limits.check_cells(_count_lines(content), width)
    columns = _columns(content, len("".join(lines[:first_line]).encode()), separator, width)
    if width > len(heading.names) and not is_empty(columns[-1]):
        raise _mismatch(len(heading.names), width)
    frame = sheet_frame(heading, [RawColumn(column) for column in columns])
    frame.notices += notices
    frame.hints_decimal_comma = separator == ";" and width > 1
    return frame


def _json_file(content: Buffer) -> Frame:
    try:
        return json_frame(json_table(_json_value(bytes(content))))
    except ValueError as error:
        message = (
            f'the file is JSON, but no table ({error}). From pandas, use to_json(orient="records")'
        )
        raise InputError(message, "file") from None


def _json_value(content: bytes) -> object:
    """In JSON lines, a record ends with the first line."""
    first, _, rest = content.lstrip().partition(b"\n")
    if not (first.startswith(b"{") and first.rstrip().endswith(b"}")):
        return pydantic_core.from_json(content)
    value = pydantic_core.from_json(first)
    if not rest.strip() and all(isinstance(each, list | dict) for each in value.values()):
        return value
    records = []
    for number, line in enumerate(content.splitlines(), 1):
        try:
            records += [pydantic_core.from_json(line)] if line.strip() else []
        except ValueError as error:
            raise ValueError(f"line {number}: {str(error).partition(' at line')[0]}") from None
    return records


def _has_row_names(rows: list[list[str]], first_line: str, separator: str) -> bool:
    """R's write.table begins each row with its name, and gives that no cell in the header."""
    names = [row[0] for row in rows]
    if len(set(names)) < len(names) or not any(row[-1] for row in rows):
        return False
    if separator in "\t ":
        return not any(NUMBER.fullmatch(name) and not name.isdigit() for name in names)
    # A cell too many may also come from a comma within one.
    return first_line[0] == '"' or names == [str(i + 1) for i in range(len(names))]


def _columns(content: Buffer, start: int, separator: str, width: int) -> list[pa.ChunkedArray]:
    body, has_quotes = pa.py_buffer(content).slice(start), content.find(b'"', 0) >= 0
    parse = partial(_parse, body, separator, width, has_quotes=has_quotes)
    columns = parse()
    if not has_quotes:
        return columns
    if _count_lines(body) > len(columns[0]):
        _refuse_swallowed_rows(body, columns, separator)
    if content.find(b"NA", start) < 0:
        return columns
    # R quotes all text, and so tells its gap from the text "NA".
    from_r = [_has_na_among_quoted(column, content, separator) for column in columns]
    with_gaps = parse(unquoted_na_is_gap=True) if any(from_r) else columns
    return [
        new if found else old for old, new, found in zip(columns, with_gaps, from_r, strict=True)
    ]


def _has_na_among_quoted(column: pa.ChunkedArray, content: Buffer, separator: str) -> bool:
    if not pc.any(pc.equal(column, "NA")).as_py():
        return False
    # Any writer quotes text that holds a separator, so only plainer text tells, or the header.
    others = column.filter(pc.invert(pc.match_substring_regex(column, f'^NA$|[{separator}"\r\n]')))
    if not len(others):
        return content[:1] == b'"'
    return content.find(f'"{others[0].as_py()}"'.encode(), 0) >= 0


def _count_lines(content: Buffer) -> int:
    octets = np.frombuffer(content, np.uint8)
    return max(int(np.count_nonzero(octets == end)) for end in b"\r\n")


def _refuse_swallowed_rows(body: pa.Buffer, columns: list[pa.ChunkedArray], separator: str) -> None:
    """A stray quote makes one cell of the rows up to the next quote, or to the file's end.

    A proper cell may have a line that looks like a row too, but hardly several of them.
    """
    text = f"[^{separator}\r\n]*"
    firsts = [column[0].as_py() or "" for column in columns if len(column)]
    cells = [r"[-+\d.,eE ]*" if NUMBER.fullmatch(first.strip()) else text for first in firsts]
    like_a_row = f"[\r\n]+{f'[{separator}]'.join(cells)}"
    for times in (2, 1)[len(columns) == 1 :]:
        pattern = f"({like_a_row}){{{times}}}([\r\n]|$)"
        found = (
            pc.index(pc.match_substring_regex(column, pattern), True).as_py() for column in columns
        )
        row = next((row for row in found if row >= 0), None)
        if row is not None and (times > 1 or not _quotes_are_proper(body, separator)):
            message = (
                f"a quote in row {row} is left open, so the rows after it are read as one cell"
            )
            raise InputError(f"{message}: remove it, or write it twice within quotes", "file")


def _quotes_are_proper(body: pa.Buffer, separator: str) -> bool:
    lines = io.TextIOWrapper(pa.BufferReader(body), "utf-8", "replace", newline="")
    try:
        deque(csv.reader(lines, delimiter=separator, strict=True), maxlen=0)
    except csv.Error:
        return False
    return True


def _mismatch(names: int, cells: int) -> InputError:
    return InputError(
        f"the header has {names} cells, and most rows have {cells}. "
        "Name every column, quote cells with the separator, or set `separator` or `header_row`",
        "separator",
    )


def _parse(
    body: pa.Buffer,
    separator: str,
    width: int,
    *,
    has_quotes: bool,
    unquoted_na_is_gap: bool = False,
) -> list[pa.ChunkedArray]:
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
                null_values=["", "NA"] if unquoted_na_is_gap else [""],
                quoted_strings_can_be_null=not unquoted_na_is_gap,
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
