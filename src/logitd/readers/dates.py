"""Dates as text: how to spot them, and how to put them in order."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.errors import InputError, quoted

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE_PATTERN = (
    r"(?i)^(\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|(19|20)\d\d-[01]\d$|\d\d?:\d\d"
    rf"|\d\d?[- .]+{_MONTH}[- ,.]+\d{{2,4}}|{_MONTH}[ .]+\d\d?,? \d{{4}})"
)
#: Such as 01.2021, which also reads as a number.
MONTH_AND_YEAR = r"^(0[1-9]|1[0-2])\.(19|20)\d\d$"
_DAYS = (
    *("%m %Y", "%b %Y", "%B %Y", "%b %y"),
    *("%Y %m %d", "%Y %m", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *("%d %b %Y", "%d %b %y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def seconds(texts: list[str]) -> Floats:
    """Each date as a number. All must share a spelling, and it must leave their order certain."""
    return np.array([_seconds(each) for each in _moments(texts, "time")])


def months(texts: list[str], option: str) -> list[str]:
    return [f"{each.year:04}-{each.month:02}" for each in _moments(texts, option)]


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _moments(texts: list[str], option: str) -> list[datetime]:
    if (iso := _read_all(texts, datetime.fromisoformat)) is not None:
        return iso
    spaced = [re.sub(r"[-/., 年月日]+", " ", text).strip() for text in texts]
    # Two-digit years come first in some countries, but not between dots.
    days = (*_DAYS, "%y %m %d") if texts and "." not in texts[0][:8] else _DAYS
    tried = (_read_all(spaced, partial(_spelled, day)) for day in days)
    readings = [reading for reading in tried if reading is not None]
    orders = [np.argsort([_seconds(each) for each in reading]) for reading in readings]
    if readings and all((order == orders[0]).all() for order in orders):
        return readings[0]
    cause = (
        "could have the day, the month or the year first"
        if readings
        else "are not all dates of one known spelling"
    )
    message = (
        f"the times, such as {quoted(texts[0])}, {cause}: write them as 2024-01-31, or as numbers"
    )
    raise InputError(message, option)


def _spelled(day: str, text: str) -> datetime:
    for clock in _CLOCKS:
        with suppress(ValueError):
            return datetime.strptime(text, day + clock)
    raise ValueError(text)


def _read_all(texts: list[str], read: Callable[[str], datetime]) -> list[datetime] | None:
    try:
        return [read(text) for text in texts]
    except ValueError:
        return None
