"""Columns that are no features, whatever they seem to predict: ids, dates and free text."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitd.core.arrays import Floats
from logitd.core.errors import InputError
from logitd.readers.cells import Cells, is_number, is_text
from logitd.readers.dates import DATE_PATTERN
from logitd.readers.id_names import (
    may_name_a_topic,
    names_a_numbering,
    names_a_subject,
    names_an_id,
)

# A linear model has a coefficient for each level, with nothing to hold a rare one back.
FEW_CODES = 50
EMPTY = "empty"
INDEX = "a saved row index"
DATES = "dates or times; list the column in `dates` to learn from them, or name it as `time`"
ID = "an id; if its values are a few codes, list it in `categorical`"
CODE = f"a code with many values; only `shapes` take one with over {FEW_CODES} for a category"
TEXT = "an id or free text; if it is text, list it in `text`"
LISTS = "lists or objects; list the column in `vectors` to learn from their entries"
#: No reason to leave a column out: its numbers are codes that repeat, and so a category.
LEVELS = "levels"

# What pandas, Dask and R call a row index that was saved.
INDEX_NAME = re.compile(
    r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__|\.\.\.1|[Rr]ow\.?names"
)
# These name an id if the values only rise: an acronym, or the name of a column that had none.
_OPAQUE_NAME = re.compile(r"[A-Z]{1,4}|[xX]\.?\d*")
_DATE_NAME = re.compile(
    r"(?i:(?<![a-z])(?<!to.)(date|timestamp|datum|fecha|born|dob|opened|closed|created|updated|issued)(?![a-z]))"
    r"|[a-z]Date|_(at|on|dt)$"
)
# A spreadsheet's days since 1900; dates such as 20240131; Unix seconds and milliseconds.
_DATE_NUMBERS = ((10_000, 55_000), (19_000_101, 20_991_231), (3e8, 4e9), (3e11, 4e12))
_LEAST_RISING = 50
# With fewer values, `user` or `account` is more likely a kind than an id.
_LEAST_SUBJECTS = 20
# A measurement would have this many ties by chance; to have none, the values were handed out.
_EXPECTED_TIES = 12
_DENSE = 10
_LONG_TEXT = 80


def repeated_subjects(name: str, values: pa.ChunkedArray, *, may_be_unique: bool) -> int:
    """How many subjects a column that is named for them has. 0 unless they are ids that repeat."""
    try:
        cells = Cells.of(name, values).without_gap_words()
    except InputError:
        return 0
    distinct, counts = cells.distinct, cells.counts
    if is_text(distinct.type):
        amounts = cells.matching(r"^\d*[.,]\d*[1-9]\d*$")
        is_topic = may_name_a_topic(name) and 2 * cells.matching(r"^\S*\d\S*$").sum() < len(counts)
        if 2 * amounts.sum() > len(counts) or is_topic:
            return 0
    elif is_number(distinct.type):
        numbers = np.asarray(distinct.cast(pa.float64(), safe=False))
        if not _is_mostly_whole(numbers):
            return 0
        counts = counts[~np.isnan(numbers)]
    elif pa.types.is_temporal(distinct.type):
        return 0
    subjects = int(np.count_nonzero(counts))
    return subjects if _LEAST_SUBJECTS <= subjects < counts.sum() + may_be_unique else 0


def _why_not_a_code(name: str, distinct: int, rows: int, most_codes: int) -> str | None:
    """For a column that is named like an id. None if its values are levels."""
    if (names_a_subject(name) and distinct >= _LEAST_SUBJECTS) or 2 * distinct > rows:
        return ID
    return CODE if distinct > most_codes else None


def judged_numbers(
    name: str, numbers: pa.ChunkedArray | Floats, most_codes: int, *, by_name_alone: bool
) -> str | None:
    """Why they are no amounts: a reason to leave them out, or LEVELS.

    In a table of counts every value may come once, so there only the name can tell.
    """
    if _DATE_NAME.search(name) and _may_be_dates(np.asarray(numbers, float)):
        return DATES
    if not _is_mostly_whole(np.asarray(numbers[:100], float)):
        return None
    if not by_name_alone and _OPAQUE_NAME.fullmatch(name) and only_rises(numbers):
        return ID
    values = np.asarray(numbers, float)
    values = values[np.isfinite(values)]
    rows = len(values)
    span = float(np.ptp(values)) + 1 if rows else 0
    is_dense = not by_name_alone and rows <= span <= min(
        _DENSE * rows, rows**2 / (2 * _EXPECTED_TIES)
    )
    is_id, is_numbered, is_subject = (
        test(name) for test in (names_an_id, names_a_numbering, names_a_subject)
    )
    if not (is_dense or is_id or is_numbered or is_subject) or not _is_mostly_whole(values):
        return None
    if not (is_id or is_subject) and (values % 1).any():
        return None
    distinct = len(np.unique(values))
    if (is_id and distinct > 2) or (is_subject and distinct >= _LEAST_SUBJECTS):
        return _why_not_a_code(name, distinct, rows, most_codes) or LEVELS
    if (is_numbered and distinct > 0.9 * rows > 9) or (is_dense and distinct == rows):
        return ID
    return None


@np.errstate(invalid="ignore")
def _is_mostly_whole(numbers: Floats) -> bool:
    """A few ids of a published table may have been garbled into fractions."""
    return bool(10 * np.count_nonzero(numbers % 1 > 0) <= len(numbers))


def _may_be_dates(numbers: Floats) -> bool:
    return any(not ((numbers < low) | (numbers > high)).any() for low, high in _DATE_NUMBERS)


def only_rises(numbers: pa.ChunkedArray | Floats) -> bool:
    """Whole numbers that rise from each row to the next: an id, or what the rows are sorted by."""
    parts = (np.asarray(part, float) for part in (numbers[:_LEAST_RISING], numbers))
    return len(numbers) >= _LEAST_RISING and all(
        (part[1:] > part[:-1]).all() and (part == np.floor(part)).all() for part in parts
    )


def _differs_too_often(distinct: int, rows: int) -> bool:
    """The more values there are, the smaller the share of rows at which they stop being levels."""
    return any(
        distinct >= least and distinct > share * rows
        for least, share in ((10, 0.9), (30, 0.5), (1_000, 0.2))
    )


def why_not_levels(cells: Cells, most_codes: int = FEW_CODES) -> str | None:
    rows, distinct = cells.rows_in(cells.filled), int(cells.filled.sum())
    if 2 * cells.rows_in(cells.matching(DATE_PATTERN)) > rows:
        return DATES
    if _differs_too_often(distinct, rows):
        is_prose = 2 * cells.matching(r"\S\s+\S+\s+\S").sum() > distinct
        if is_prose or 2 * distinct > rows:
            return TEXT
        if distinct > most_codes:
            return CODE
    is_subject = names_a_subject(cells.name) and not may_name_a_topic(cells.name)
    if (is_subject and distinct >= _LEAST_SUBJECTS) or (
        distinct > FEW_CODES and names_an_id(cells.name)
    ):
        return _why_not_a_code(cells.name, distinct, rows, most_codes)
    is_long = distinct > 20 and pc.mean(pc.utf8_length(cells.distinct)).as_py() > _LONG_TEXT
    return TEXT if is_long else None


def is_mixed_id(cells: Cells) -> bool:
    """Such as ticket numbers, of which some have letters: too many to be typing errors."""
    is_whole = not (cells.any_number & cells.matching("[.,]")).any()
    many_words = cells.words.sum() > max(10, cells.filled.sum() / 20)
    return bool(is_whole and many_words and why_not_levels(cells))
