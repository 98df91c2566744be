"""A column that results are given by, such as a month or a region."""

import re

import numpy as np

from logitd.core.data.spelling import level_key, sort_order, spelled
from logitd.core.data.table import GAP, Coded
from logitd.core.errors import quoted
from logitd.core.features.inputs import MISSING
from logitd.core.schema import Notice
from logitd.readers import roles
from logitd.readers.dates import DATE_PATTERN, months
from logitd.readers.frame import Frame

# Past so many different dates, a column is grouped by month.
_MOST_DATES = 36


def level_column(frame: Frame, name: str) -> tuple[Coded, list[Notice]]:
    """Each row's group, in sort order. Spellings of one level are one group, and so are gaps."""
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
    names = [distinct[at] for at in sort_order(distinct)]
    if (found.codes == GAP).any() and MISSING not in names:
        names.append(MISSING)
    places = {level: at for at, level in enumerate(names)}
    lookup = np.array([*map(places.__getitem__, levels), places.get(MISSING, GAP)], np.intp)
    return Coded(lookup[found.codes], names), notices
