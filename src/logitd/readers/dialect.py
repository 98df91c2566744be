"""How a text file is written: its encoding and its separator."""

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

from logitd.core.data.spelling import folded
from logitd.core.errors import InputError, quoted
from logitd.core.schema import Notice
from logitd.readers.frame import Buffer
from logitd.readers.heading import NUMBER, SAMPLE_ROWS
from logitd.readers.options import TableOptions

_MARKS = {
    codecs.BOM_UTF8: "utf_8_sig",
    codecs.BOM_UTF16_LE: "utf_16",
    codecs.BOM_UTF16_BE: "utf_16",
}
_ENCODINGS = ["utf_8", "utf_16_le", "utf_16_be", "cp1252", "gb18030"]
# Commas come last, since they also turn up as decimal marks and in text.
_SEPARATORS = "\t;|,"
_SAMPLE_BYTES = 1_000_000


def as_utf8(file: Buffer, encoding: str | None) -> tuple[Buffer, list[Notice]]:
    """A byte-order mark or a stated encoding is the answer. Only without both is it guessed."""
    encoding = next((name for mark, name in _MARKS.items() if file[: len(mark)] == mark), encoding)
    if folded(encoding or "utf-8") in ("utf-8", "utf8") and _is_utf8(file):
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
            notices = [Notice(code="encoding_guessed", message=message)]
    if text is None or "\0" in text:
        raise InputError(
            f"the file holds a NUL, or is not text in {quoted(encoding or 'a usual encoding')}, "
            "nor Parquet, Arrow or a workbook. If it is text, set `encoding`",
            "encoding",
        )
    return text.lstrip("\ufeff").encode(errors="replace"), notices


def _is_utf8(file: Buffer) -> bool:
    """Such a file is parsed where it lies: a copy would take as long as the parse."""
    ends = pa.py_buffer(np.array([0, len(file)], np.int64))
    with suppress(pa.ArrowInvalid):
        pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(file)).validate(full=True)
        return file.find(b"\0", 0) < 0
    return False


def first_lines(content: Buffer) -> list[str]:
    sample = content[:_SAMPLE_BYTES].splitlines(keepends=True)
    whole = sample if len(content) <= _SAMPLE_BYTES else sample[:-1] or sample
    return [line.decode(errors="replace") for line in whole[: 2 * SAMPLE_ROWS]]


def split_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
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


def find_separator(lines: list[str], options: TableOptions) -> str:
    """The first of those that cut the most lines alike."""
    lines, alike = [line for line in lines[:50] if line.strip()], {}
    if lines and re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', lines[0]):
        return " "
    for separator in (each for each in _SEPARATORS if any(each in line for line in lines)):
        widths = [len(row) for row in split_rows(lines, separator)[0] if any(row)] or [1]
        width, count = max(Counter(widths).items(), key=lambda item: item[::-1])
        # A lone column of decimal commas has a header with no comma.
        lone = (
            separator == ","
            and widths[0] == 1
            and options.header is not False
            and _is_decimal(lines[1:])
        )
        alike[separator] = count if width > 1 and not lone else 0
    if any(alike.values()):
        return max(alike, key=alike.__getitem__)
    # Spaces are tried last, and only if they cut the first line too. Else there is one column.
    first, last = (line.split() for line in (lines[0], lines[-1])) if lines else ([], [])
    spaced = len(first) > 1 and (len(first) == len(last) or len(last) > 2)
    return " " if spaced and any(map(NUMBER.fullmatch, last)) else ";"


def _is_decimal(lines: list[str]) -> bool:
    return all(re.fullmatch(r"\s*(-?[\d.]+(,\d+)?)?\s*", line) for line in lines)
