"""Columns that are no features, whatever they seem to predict: ids, dates and free text."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitd.core.arrays import Floats
from logitd.readers.cells import Cells
from logitd.readers.dates import DATE_PATTERN

EMPTY = "empty"
INDEX = "a saved row index"
DATES = "dates or times; turn them into a number such as an age, or name the column as `time`"
ID = "an id; if its values are a few codes, list it in `categorical`"
TEXT = "an id or free text, as it differs in most rows"

# What pandas, Dask and readr call a row index that was saved.
INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__|\.\.\.1")
_THINGS = (
    "account|acct|applicant|application|case|client|cust|customer|employee|encounter|loan|member|"
    "order|passenger|patient|person|policy|record|row|sample|serial|subject|transaction|user"
)
_NUMBERING = "no|nr|nbr|num|number|key|code|ref|index|idx"
_ID_NAME = re.compile(rf"\b(id|uuid|guid)\b|\b({_THINGS}) ?(id|{_NUMBERING})$")
_NUMBERING_NAME = re.compile(rf"\b({_NUMBERING})$")
# A measurement would have this many ties by chance; to have none, the values were handed out.
_EXPECTED_TIES = 12
_DENSE = 10
_LONG_TEXT = 80


def _words(name: str) -> str:
    """`PassengerId` and `passenger_id` both become `passenger id`."""
    return " ".join(re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)).strip().lower()


def why_not_numbers(
    name: str, numbers: pa.ChunkedArray | Floats, *, by_name_alone: bool
) -> str | None:
    """In a table of counts every value may come once, so there only the name can tell."""
    if (np.asarray(numbers[:100], float) % 1 > 0).any():
        return None
    words = _words(name)
    values = np.asarray(numbers, float)
    values = values[np.isfinite(values)]
    rows = len(values)
    span = float(np.ptp(values)) + 1 if rows else 0
    is_dense = not by_name_alone and rows <= span <= min(
        _DENSE * rows, rows**2 / (2 * _EXPECTED_TIES)
    )
    has_id_name, has_numbering_name = _ID_NAME.search(words), _NUMBERING_NAME.search(words)
    if not (is_dense or has_id_name or has_numbering_name) or (values % 1).any():
        return None
    distinct = len(np.unique(values))
    if has_id_name and distinct > 2:
        return ID
    if (has_numbering_name and distinct > 0.9 * rows > 9) or (is_dense and distinct == rows):
        return ID
    return None


def why_not_levels(cells: Cells) -> str | None:
    rows, distinct = cells.rows_in(cells.filled), int(cells.filled.sum())
    if 2 * cells.rows_in(cells.matching(DATE_PATTERN)) > rows:
        return DATES
    # The more values there are, the smaller the share of rows at which they stop being levels.
    if any(
        distinct >= least and distinct > share * rows
        for least, share in ((10, 0.9), (30, 0.5), (1_000, 0.2))
    ):
        return TEXT
    if distinct > 50 and _ID_NAME.search(_words(cells.name)):
        return ID
    is_long = distinct > 20 and pc.mean(pc.utf8_length(cells.distinct)).as_py() > _LONG_TEXT
    return TEXT if is_long else None


def is_mixed_id(cells: Cells) -> bool:
    """Such as ticket numbers, of which some have letters: too many to be typing errors."""
    is_whole = not (cells.any_number & cells.matching("[.,]")).any()
    many_words = cells.words.sum() > max(10, cells.filled.sum() / 20)
    return bool(is_whole and many_words and why_not_levels(cells))
