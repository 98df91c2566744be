"""Dates as text: how to spot them, and how to put them in order."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time
from functools import lru_cache
from string import ascii_lowercase

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.errors import InputError, quoted

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# With no day beside it, a word must be a whole month's name: "Market 2024" is no date.
_LONE_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|(nov|dec)(ember)?)"
)
_WEEKDAY = "(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
_YEAR = r"(19|20)\d\d"
_LIKE_DATES = (
    r"\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d",
    rf"\d\d?(st|nd|rd|th)?[- ./]*{_MONTH}[- ,./]*\d{{2,4}}",
    rf"{_MONTH}[- .]+\d\d?(st|nd|rd|th)?[-, ]+(\d{{4}}|\d\d:)",
    rf"{_YEAR}[-/][01]\d$|[01]?\d[-/]{_YEAR}$",
    rf"{_LONE_MONTH}[- ,./']*({_YEAR}|\d\d)$|({_YEAR}|\d\d?)[- ./]?{_LONE_MONTH}([- ./]\d\d?)?$",
    rf"{_YEAR}[- ]?(q[1-4]|w[0-5]\d)$|q[1-4][- /]?{_YEAR}$",
    # A length of time, as Python and pandas write it.
    r"-?\d+ days?,? \+?\d\d?:\d\d",
)
DATE_PATTERN = rf"(?i)^\[?({_WEEKDAY})?({'|'.join(_LIKE_DATES)})"
#: Rewrites a date so that its parts are apart, and its clock comes last.
_RESPELLINGS = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (rf"^\[?({_WEEKDAY})?|(\]| \([a-z]+\))$|(?<=\d)(st|nd|rd|th)\b", ""),
        (r"^(.*) (\d\d?:\d\d:\d\d(?: utc| gmt| [+-]\d{4})?) (\d{4})$", r"\1 \3 \2"),
        (r"^(\d\d?)([a-z]{3,9})(?=\d)", r"\1 \2 "),
        (r"^([a-z]{3,9})'?(?=\d)", r"\1 "),
        (r"^(\d{4})(?=[a-z]{3})", r"\1 "),
        (r"^(\d\d?\W[a-z]{3}\W(?:\d\d){1,2}):", r"\1 "),
        (r"\bsept\b", "sep"),
    )
]
_QUARTER = re.compile(r"(?i)(\d{4})[- ]?q([1-4])|q([1-4])[- /]?(\d{4})")
#: Such as 01.2021, which also reads as a number.
MONTH_AND_YEAR = r"^(0[1-9]|1[0-2])\.(19|20)\d\d$"
_DAYS = (
    *("%m %Y", "%b %Y", "%B %Y", "%b %y", "%Y %b", "%Y %B", "%Y %b %d"),
    *("%Y %m %d", "%Y %m", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *("%d %b %Y", "%d %b %y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)
#: Two-digit years come first in some countries, but not between dots.
_YEAR_FIRST = "%y %m %d"
_CLOCK = re.compile(
    r"(?i)(?:^|[t\s]+)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([ap]m)?\s*(z|utc|gmt|[+-]\d\d:?(?:\d\d)?)?$"
)
_SEPARATORS = re.compile(r"[-/., 年月日]+")
# Unix time in seconds or milliseconds, from 1973 on.
_UNIX_TIME = re.compile(r"\d{9,10}(\.\d+)?|(\d{12,13})")
_LONGEST_DATE = 60
_LETTERS = frozenset(ascii_lowercase)


def seconds(texts: list[str]) -> Floats:
    """Each date as a number. All must share a spelling, and it must leave their order certain."""
    return np.array(list(map(_seconds, settled(texts, "time")[1])))


def months(texts: list[str], option: str) -> list[str]:
    return [f"{each.year:04}-{each.month:02}" for each in settled(texts, option)[1]]


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def settled(texts: list[str], option: str, whose: str = "") -> tuple[str | None, list[datetime]]:
    """The order of day and month that all share, if they need one, and the dates.

    For `dates` no doubt may be left. For other options, only the dates' order must be certain.
    """
    spelled = [text for text in texts if _plain(text) is None]
    days = {_parted(text)[0] for text in spelled}
    orders = [*_DAYS, *[_YEAR_FIRST] * bool(spelled and "." not in spelled[0][:8])]
    possible = [each for each in orders if all(_day(day, each) for day in days)] if spelled else []
    tried: list[str | None] = [*possible] or [None]
    readings = [[moment(text, order) for text in texts] for order in tried]
    known = [[each for each in reading if each] for reading in readings]
    if len(known[0]) < len(texts):
        unread = (text for text in spelled if not any(moment(text, each) for each in orders))
        example, cause = next(unread, spelled[0]), "are not all dates of one known spelling"
    else:
        keys = (
            each if option == "dates" else np.argsort(list(map(_seconds, each))).tolist()
            for each in known
        )
        if len(known) == 1 or len(set(map(tuple, keys))) == 1:
            return next(iter(possible), None), known[0]
        example, cause = spelled[0], "could have the day, the month or the year first"
    way_out = "write them as 2024-01-31" + ", or as numbers" * (option != "dates")
    raise InputError(f"the times{whose}, such as {quoted(example)}, {cause}: {way_out}", option)


def alone(text: str, order: str | None) -> datetime | None:
    """A date to score. It goes by the order of its model's training rows, and never by others."""
    if order not in (*_DAYS, _YEAR_FIRST):
        order = None
    if found := moment(text, order):
        return found
    others = (each for each in _DAYS if not order or each.startswith("%Y") or "%b" in each.lower())
    readings = {moment(text, each) for each in others} - {None}
    return readings.pop() if len(readings) == 1 else None


def moment(text: str, order: str | None) -> datetime | None:
    if (found := _plain(text)) or order is None:
        return found
    day, clock = _parted(text)
    return _with_clock(found, clock) if (found := _day(day, order)) else None


def lacks_clock(text: str, found: datetime) -> bool:
    return found.time() == time() and not (found.tzinfo or re.search(r"\d[:T]\d", text))


def lacks_day(text: str) -> bool:
    return _CLOCK.fullmatch(text[:_LONGEST_DATE]) is not None


def _plain(text: str) -> datetime | None:
    """The spellings that leave no doubt."""
    if len(text) > 8 and (unix := text.isascii() and _UNIX_TIME.fullmatch(text)):
        return datetime.fromtimestamp(float(text) / (1_000 if unix[2] else 1), UTC)
    with suppress(ValueError):
        if not (quarter := _QUARTER.fullmatch(text)):
            return datetime.fromisoformat(text)
        return datetime(int(quarter[1] or quarter[4]), 3 * int(quarter[2] or quarter[3]) - 2, 1)
    clock = _CLOCK.fullmatch(text[:_LONGEST_DATE])
    return _with_clock(datetime(1970, 1, 1), clock) if clock else None


def _parted(text: str) -> tuple[str, re.Match[str] | None]:
    text = text[:_LONGEST_DATE]
    if not _LETTERS.isdisjoint(text.lower()):
        for pattern, replacement in _RESPELLINGS:
            text = pattern.sub(replacement, text)
    clock = _CLOCK.search(text)
    return _SEPARATORS.sub(" ", text[: clock.start() if clock else None]).strip(), clock


@lru_cache(2**16)
def _day(text: str, order: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(text, order)
    return None


def _with_clock(day: datetime, clock: re.Match[str] | None) -> datetime | None:
    if not clock:
        return day
    hour, minute, second, fraction, half, zone = clock.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    zone = "Z" if zone.isalpha() else zone
    with suppress(ValueError):
        written = f"{hours:02}:{minute}:{second or '00'}.{fraction or 0}{zone}"
        return datetime.combine(day, time.fromisoformat(written))
    return None
