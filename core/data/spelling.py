"""How a class or a level is written, and which spellings mean the same."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import numpy as np

from logitd.core.data.rounding import in_any_precision
from logitd.core.schema import Scalar

#: A decimal mark.
Mark = Literal[".", ","]
_QUOTED = re.compile(r'"([^"]*)"')
#: What a gap among numbers is written as: by R, Excel, SAS, Python and MySQL, for instance.
GAP_SPELLINGS = ("na", "n/a", "#n/a", "nan", "null", "none", "\\n", "?", ".")
GAP_WORDS = f"(?i)^({'|'.join(map(re.escape, GAP_SPELLINGS))})$"
_TRUTHS = {"true": "1", "false": "0"}
_LONG_DECIMAL = re.compile(r"-?\d{1,9}\.\d{8,24}")
# Normalising is quadratic in a run of combining marks. Unicode's stream-safe format allows 30.
_NORMALISED_AT_ONCE = re.compile(r"\S{1,32}|\s+")
_WHOLE_DECIMAL = re.compile(r"(-?\d+)[.,]0+")


def plain(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def spelled(value: Scalar) -> str:
    """A value as a file would hold it, so that JSON's 1 and a CSV's 1 are one level.

    Padding and enclosing quotes are not part of it. A CSV parser keeps quotes that follow padding.
    """
    if isinstance(value, bool):
        return "true" if value else "false"
    text = str(_shortest(value) if isinstance(value, float) else value).strip()
    return inner[1].strip() if text[:1] == '"' and (inner := _QUOTED.fullmatch(text)) else text


def level_of(value: Scalar | None) -> str | None:
    """The level that a cell stands for, in whatever form it came. None is a gap."""
    return None if value is None or value != value else spelled(value) or None


def _shortest(number: float) -> int | float:
    """0.2 stays 0.2, also if it came in single precision."""
    if abs(number) < 2**24 and float(single := np.float32(number)) == number:
        number = float(str(single))
    return plain(number)


def folded(text: str) -> str:
    """Without letter case, padding, and the ways that Unicode has to write one letter."""
    if not text.isascii():
        text = "".join(
            unicodedata.normalize("NFKC", run) for run in _NORMALISED_AT_ONCE.findall(text)
        )
    return " ".join(text.casefold().split())


def loosely(value: Scalar) -> str:
    """A value folded, and without a trailing `.0`."""
    text = folded(spelled(value))
    if _LONG_DECIMAL.fullmatch(text):
        text = spelled(float(text)) if float(np.float32(text)) == float(text) else text
    return whole[1] if (whole := _WHOLE_DECIMAL.fullmatch(text)) else text


def level_key(level: str) -> str:
    """What two spellings of one level share."""
    if level.isalnum() and level.isascii():
        return level.lower()  # The same key, in a tenth of the time.
    return loosely(level).removesuffix(".")


def class_key(value: Scalar) -> str:
    """What two spellings of one class share. True is 1, and false is 0."""
    key = level_key(spelled(value))
    return _TRUTHS.get(key, key)


def sort_order(values: Sequence[Scalar]) -> list[int]:
    """By value if all are numbers, and else by code point."""
    texts = [spelled(value) for value in values]
    try:
        numbers = [float(text) for text in texts]
    except ValueError:
        numbers = [math.nan]
    if all(map(math.isfinite, numbers)):
        return sorted(range(len(texts)), key=lambda i: (numbers[i], texts[i]))
    return sorted(range(len(texts)), key=texts.__getitem__)


def gap_numbers(gaps: Sequence[Scalar]) -> list[float]:
    """Those of a caller's values for a gap that are numbers, in either precision."""
    numbers = []
    for gap in gaps:
        with suppress(ValueError):
            numbers.append(float(level_key(spelled(gap))))
    return in_any_precision(numbers)
