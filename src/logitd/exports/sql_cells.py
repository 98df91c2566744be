"""A table's cells in SQL, whichever type the engine gave their column when it loaded a file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from logitd.core.data.spelling import GAP_SPELLINGS, Mark
from logitd.exports.dialects import ROW, Dialect, case, identifier, number

_NO_LEVEL = "(one of several levels)"
_NUMBER = re.compile(r"[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})", re.ASCII)
#: The words that an engine loads as a boolean.
_TRUTHS = dict.fromkeys(["yes", "y", "t", "on"], "true") | dict.fromkeys(
    ["no", "n", "f", "off"], "false"
)


@dataclass
class SqlCells:
    dialect: Dialect
    #: The model's own words for a gap, in lower case.
    gaps: Sequence[str]
    decimal: Mark

    def number(self, name: str, *, takes_truths: bool = False) -> str:
        """Null for a gap, and infinite for a cell that is no number."""
        dialect, column, text = self.dialect, _column(name), _text(name)
        words = dict.fromkeys([*self.gaps, *GAP_SPELLINGS], "NULL")
        words |= {"true": number(1), "false": number(0)} if takes_truths else {}
        value, other = dialect.as_number(column), dialect.infinity
        if self.decimal == ".":
            other = case([(dialect.spells_number(text), value)], other)
        spellings = ((dialect.text(word), result) for word, result in words.items())
        return case([(dialect.is_number(column), value)], case(spellings, other, f"lower({text})"))

    def level(self, name: str, levels: Sequence[str]) -> str:
        """Text, in which a typed cell is spelled as its level is: 1.50 as 1.5, and true as Yes."""
        dialect, column, text = self.dialect, _column(name), _text(name)
        truths, numbers = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        for level in levels:
            if level.lower() in _TRUTHS:
                truths[_TRUTHS[level.lower()]].append(level)
            elif _NUMBER.fullmatch(level):
                numbers[_shortest(level)].append(level)
        branches = []
        if truths:
            branches.append((dialect.is_boolean(column), self._respelled(text, truths)))
        if numbers:
            is_padded = f"{text} LIKE '%.%0' AND lower({text}) NOT LIKE '%e%'"
            shortest = case([(is_padded, f"rtrim(rtrim({text}, '0'), '.')")], text)
            branches.append((dialect.is_number(column), self._respelled(shortest, numbers)))
        return case(branches, text)

    def _respelled(self, text: str, levels: dict[str, list[str]]) -> str:
        """Where two levels would load alike, nothing tells which one a cell was."""
        written = {
            key: self.dialect.text(own[0] if len(own) == 1 else _NO_LEVEL)
            for key, own in levels.items()
            if own != [key]
        }
        return self.dialect.by_text(text, written, text)


def _column(name: str) -> str:
    return f"{ROW}.{identifier(name)}"


def _text(name: str) -> str:
    return f"trim(COALESCE(CAST({_column(name)} AS TEXT), ''))"


def _shortest(level: str) -> str:
    digits = f"{Decimal(level):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits
