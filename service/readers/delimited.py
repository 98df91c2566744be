"""CSV and its relatives."""

import codecs
import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from core.errors import InputError, Notice, quoted
from core.limits import Limits
from service.payload import Buffer
from service.readers.frame import Frame
from service.readers.heading import SAMPLE_ROWS, find_heading, is_empty, sheet_frame
from service.requests import FileFields

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "gb18030"]
# Commas come last, since they also turn up as decimal marks and in text.
_SEPARATORS = "\t;|,"
_SAMPLE_BYTES = 1_000_000


def read_delimited(file: Buffer, fields: FileFields, limits: Limits) -> Frame:
    content, notices = _as_utf8(file, fields.encoding)
    lines = _first_lines(content)
    separator = fields.separator or _find_separator(lines, fields)
    if separator == " ":
        content = re.sub(rb"(?m)^ +|(?<= ) +| +(?=\r|$)", b"", content)
        lines = _first_lines(content)
    rows, starts = _split(lines, separator)
    heading = find_heading(rows, fields)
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
        octets = np.frombuffer(content, np.uint8)
        limits.check_cells(max(int(np.count_nonzero(octets == end)) for end in b"\r\n"), width)
    body = pa.py_buffer(content).slice(skipped)
    columns = _parse(body, separator, width, has_quotes=content.find(b'"', 0) >= 0)
    if width > len(heading.names) and not is_empty(columns[-1]):
        raise _mismatch(len(heading.names), width)
    frame = sheet_frame(heading, columns)
    frame.notices += notices
    frame.hints_decimal_comma = separator == ";"
    return frame


def _as_utf8(file: Buffer, encoding: str | None) -> tuple[Buffer, list[Notice]]:
    if not encoding and _is_utf8(file):
        return file, []
    content, text, notices = bytes(file), None, []
    with suppress(LookupError, ValueError):
        if encoding:
            text = content.decode(encoding)
        elif match := charset_normalizer.from_bytes(
            content, cp_isolation=_ENCODINGS, threshold=1
        ).best():
            text = str(match)
            message = (
                f"the text was read as {match.encoding}. If names look garbled, set `encoding`"
            )
            notices = [] if match.bom else [Notice(code="encoding_guessed", message=message)]
    if text is None or "\0" in text:
        raise InputError(
            f"the file holds a NUL, or is not text in {quoted(encoding or 'a usual encoding')}, "
            "nor Parquet, Arrow or xlsx. Unpack it if it is compressed, or set `encoding`",
            "encoding",
        )
    return text.lstrip("\ufeff").encode(errors="replace"), notices


def _is_utf8(file: Buffer) -> bool:
    """Such a file is parsed where it lies: a copy would take as long as the parse."""
    ends = pa.py_buffer(np.array([0, len(file)], np.int64))
    with suppress(pa.ArrowInvalid):
        pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(file)).validate(full=True)
        return file.find(b"\0", 0) < 0 and file[:3] != codecs.BOM_UTF8
    return False


def _first_lines(content: Buffer) -> list[str]:
    sample = content[:_SAMPLE_BYTES].splitlines(keepends=True)
    whole = sample if len(content) <= _SAMPLE_BYTES else sample[:-1] or sample
    return [line.decode(errors="replace") for line in whole[: 2 * SAMPLE_ROWS]]


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows' cells, and the line on which each row starts."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    try:
        for row in islice(reader, SAMPLE_ROWS):
            rows.append([cell.strip() for cell in row])
            starts.append(reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"line {starts[-1]} can't be read ({error}): is a quote left open?", "file"
        ) from None
    return rows, starts


def _find_separator(lines: list[str], fields: FileFields) -> str:
    """The first that cuts nearly as many lines alike as any does."""
    text, alike = "".join(lines), {}
    for separator in (each for each in _SEPARATORS if each in text):
        widths = [len(row) for row in _split(lines[:50], separator)[0] if any(row)] or [1]
        width, count = max(Counter(widths).items(), key=lambda item: item[::-1])
        # A lone column of decimal commas has a header with no comma.
        lone = (
            separator == "," and width == 2 and set(widths[:1]) == {1} and _is_decimal(lines[1:50])
        )
        alike[separator] = count if width > 1 and not (lone and fields.header is not False) else 0
    if any(alike.values()):
        return next(each for each, count in alike.items() if count >= 0.9 * max(alike.values()))
    # Spaces are tried last, and only on rows with several numbers. Else there is one column.
    words = text.strip().splitlines()[-1].split() if text.strip() else []
    return " " if sum(word[-1].isdigit() for word in words) > 1 and len(words) > 2 else ";"


def _is_decimal(lines: list[str]) -> bool:
    return all(re.fullmatch(r"\s*(-?[\d.]+(,\d+)?)?\s*", line) for line in lines)


def _mismatch(names: int, cells: int) -> InputError:
    return InputError(
        f"the header has {names} cells, and most rows have {cells}. "
        "Set `separator` or `header_row`, or quote cells that hold the separator",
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
                delimiter=separator, newlines_in_values=has_quotes, invalid_row_handler=on_ragged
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
