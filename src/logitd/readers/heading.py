"""Where a sheet's table begins, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from logitd.core.data.spelling import GAP_WORDS, folded
from logitd.core.errors import InputError, quoted
from logitd.core.schema import Notice
from logitd.readers.options import TableOptions

#: How many rows are looked at.
SAMPLE_ROWS = 200
NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")


@dataclass(slots=True)
class Heading:
    #: Empty where a column has no name.
    names: list[str]
    first_data_row: int
    notices: list[Notice]


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _has_values(row: list[str]) -> bool:
    """Whether it has a number or a word for a gap, which no name or title is."""
    return any(NUMBER.fullmatch(cell) or re.match(GAP_WORDS, cell) for cell in row)


def find_heading(rows: list[list[str]], options: TableOptions) -> Heading:
    """`rows` are the first rows' cells, as text without padding."""
    top = _first_row(rows, options) if options.header_row is None else options.header_row
    if top >= len(rows) or not any(rows[top]):
        raise InputError("the file has no table, or none at `header_row`", "file")
    notices = []
    if any(map(any, rows[:top])):
        message = f"the text above the table was skipped, as by a `header_row` of {top}"
        notices.append(Notice(code="title_skipped", message=message))
    if options.header is False:
        return Heading([""] * len(rows[top]), top + options.skip_rows, notices)
    if options.header is None:
        _refuse_if_data(rows[top], rows[top + 1 :])
    return Heading(rows[top], top + 1 + options.skip_rows, notices)


def _first_row(rows: list[list[str]], options: TableOptions) -> int:
    """Where the table begins, below any title."""
    used = [i for i, row in enumerate(rows) if any(row)]
    if not used:
        return len(rows)
    if options.header is False:
        return next((i for i in used[:-1] if not _is_title_of_data(rows[i:])), used[-1])
    target = folded(options.target or "")
    naming = (i for i in used if target and _filled(rows[i]) > 1 and target in map(folded, rows[i]))
    return next(chain(naming, _header_like(rows, used), used[-1:]))


def _is_title_of_data(rows: list[list[str]]) -> bool:
    """A row of data may have gaps, so it takes a strong sign to skip one."""
    first, last = rows[0], next(row for row in reversed(rows) if any(row))
    if len(first) < len(last):
        return True
    lone_word = _filled(first) == 1 and first[0] and not _has_values(first)
    return bool(lone_word) and len(last) > 1 and (not any(rows[1]) or _has_values(last[:1]))


def _header_like(rows: list[list[str]], used: list[int]) -> Iterator[int]:
    """Rows about as full as the table's, unless a blank line parts them from another such."""
    usual = Counter(_filled(rows[i]) for i in reversed(used)).most_common(1)[0][0]
    length = Counter(len(rows[i]) for i in reversed(used)).most_common(1)[0][0]
    for i, following in pairwise(used):
        if 2 * _filled(rows[i]) > usual and len(rows[i]) >= min(length - 1, usual):
            set_apart = following > i + 1 and not _has_values(rows[following])
            if not (set_apart and any(map(_has_values, rows[following:]))):
                yield i


def _refuse_if_data(header: list[str], below: list[list[str]]) -> None:
    numbers = [cell for cell in header if NUMBER.fullmatch(cell)]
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
