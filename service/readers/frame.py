"""A table as it was sent: named columns that have no role and no settled type yet."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import pyarrow as pa

from core.arrays import Floats
from core.errors import InputError, Notice, listed, quoted
from core.table import folded, spelled


@dataclass(slots=True)
class RawColumn:
    values: pa.ChunkedArray
    #: What the sender said of text. A CSV says nothing.
    declared: Literal["text", "category"] | None = None


@dataclass
class Frame:
    names: Sequence[str]
    rows: int
    #: Reads the column at a position. Unwanted ones are never read.
    load: Callable[[int], RawColumn]
    notices: list[Notice] = field(default_factory=list)
    #: Whether the file has the look of one from where `1.234` is over a thousand.
    hints_decimal_comma: bool = False
    #: For the message when a column is absent.
    way_out: str = ""
    #: Gives the named columns at once, if all are plain numbers.
    matrix_of: Callable[[list[str]], Floats | None] = lambda _: None

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, name in enumerate(self.names):
            positions[folded(name)].append(position)
        return positions

    def has(self, name: str) -> bool:
        return folded(name) in self._positions

    def find(self, name: str, *loc: str) -> int:
        """A column's position. Letter case counts only where it tells two columns apart."""
        alike = self._positions.get(folded(name), [])
        found = [position for position in alike if self.names[position] == name] or alike
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"{len(found)} columns are named {quoted(name)}: rename one", *loc)
        message = f"there is no column {quoted(name)}; the columns are {listed(self.names, 30)}"
        raise InputError(message + self.way_out, *loc)


def from_values(name: str, values: Sequence[Any], typed: bool) -> RawColumn:
    """A column of Python values. Where their types are mixed, all are read as a CSV's are."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {list, dict}:
        row = next(i for i, value in enumerate(values) if isinstance(value, list | dict))
        raise InputError(f"column {quoted(name)} has a list or an object in row {row}", "data")
    for allowed, arrow_type in (
        ({int}, pa.int64()),
        ({int, float}, pa.float64()),
        ({bool}, pa.bool_()),
        ({str}, pa.string()),
    ):
        if kinds <= allowed:
            try:
                return RawColumn(pa.chunked_array([values], arrow_type), "text" if typed else None)
            except (OverflowError, pa.ArrowInvalid):
                break  # Integers too long for a number to hold.
    texts = [None if value is None or value != value else spelled(value) for value in values]
    return RawColumn(pa.chunked_array([texts], pa.string()))
