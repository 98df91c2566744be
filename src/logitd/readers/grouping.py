"""A column that results are given by, such as a month or a region."""

import calendar
import re
from typing import Any

import numpy as np

from logitd.core.data.spelling import level_key, sort_order, spelled
from logitd.core.data.table import GAP, Coded
from logitd.core.errors import InputError, quoted
from logitd.core.features.inputs import MISSING
from logitd.core.schema import Notice
from logitd.readers import roles
from logitd.readers.dates import DATE_PATTERN, months, seconds
from logitd.readers.frame import Frame

# Past so many different dates, a column is grouped by month.
_MOST_DATES = 36
_QUARTER = re.compile(r"(?i)[qh](\d)[-/ ]*(\d{4}|\d\d)")
_PLACES = {"sept": 9} | {
    name.lower(): place
    for names in (calendar.month_name, calendar.month_abbr, calendar.day_name, calendar.day_abbr)
    for place, name in enumerate(names)
}


def level_column(frame: Frame, name: str) -> tuple[Coded, list[Notice]]:
    """Each row's group, in calendar or sort order. A level's spellings are one, as are gaps."""
    found, notices = roles.ids(name, frame.load(frame.find(name, "by"))), []
    levels = [spelled(level) for level in found.levels]
    if len(levels) > _MOST_DATES and all(re.match(DATE_PATTERN, level) for level in levels):
        levels = months(levels, "by")
        notices.append(
            Notice(code="by_month", message=f"the dates in {quoted(name)} are grouped by month")
        )
    spelling: dict[str, str] = {}
    levels = [spelling.setdefault(level_key(level), level) for level in levels]
    distinct = list(spelling.values())
    names = [distinct[at] for at in _calendar_order(distinct) or sort_order(distinct)]
    if (found.codes == GAP).any() and MISSING not in names:
        names.append(MISSING)
    places = {level: at for at, level in enumerate(names)}
    lookup = np.array([*map(places.__getitem__, levels), places.get(MISSING, GAP)], np.intp)
    return Coded(lookup[found.codes], names), notices


def _calendar_order(levels: list[str]) -> list[int]:
    """Empty unless all are dates, months, quarters or weekdays."""
    if all(re.fullmatch(r"-?\d+(\.\d{1,3})?", level) for level in levels):
        return []
    places: list[Any] = [_PLACES.get(level_key(level)) for level in levels]
    if None in places:
        places = [found and found.groups()[::-1] for found in map(_QUARTER.fullmatch, levels)]
    if None in places:
        try:
            places = seconds(levels).tolist()
        except InputError:
            return []
    return sorted(range(len(levels)), key=places.__getitem__)
