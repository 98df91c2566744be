"""A table as it was sent: named columns that have no role and no settled type yet."""

import mmap
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from logitd.core.arrays import Floats, Ints
from logitd.core.data.spelling import folded
from logitd.core.errors import InputError, listed, quoted
from logitd.core.schema import Notice

if TYPE_CHECKING:
    import pyarrow as pa

#: A file's bytes.
Buffer = bytes | mmap.mmap


@dataclass(slots=True)
class RawColumn:
    values: "pa.ChunkedArray"
    #: What the sender said of text. A CSV says nothing.
    declared: Literal["text", "category"] | None = None
    #: Where text and typed numbers are mixed: the numbers, and NaN for every other cell.
    numbers: Floats | None = None

    def take(self, rows: Ints) -> "RawColumn":
        numbers = None if self.numbers is None else self.numbers[rows]
        return RawColumn(self.values.take(rows), self.declared, numbers)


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
    #: A shortcut for columns that hold only typed numbers and gaps, to which no rule applies. It
    #: gives those at some positions as one matrix, or None if any holds something else.
    typed_numbers: Callable[[Sequence[int]], Floats | None] = lambda _: None
    #: The cells of some columns, end to end, where they are Python's own values already.
    cells: Callable[[Sequence[int]], list[Any]] | None = None
    #: Where records differ in their keys: the rows that lack a column's.
    omitted: Callable[[int], Ints] | None = None
    #: Whether the sender chose the columns, so that none may be left out.
    is_matrix: bool = False

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, name in enumerate(self.names):
            positions[folded(name)].append(position)
        return positions

    def has(self, name: str) -> bool:
        return folded(name) in self._positions

    def find_all(self, names: list[str]) -> Sequence[int]:
        """The positions of the columns that a model needs."""
        if names == self.names:
            return range(len(names))
        exact = {name: position for position, name in enumerate(self.names)}
        if len(exact) == len(self.names) and all(map(exact.__contains__, names)):
            return [exact[name] for name in names]
        if absent := [name for name in names if not self.has(name)]:
            message = f"the model needs {listed(absent)}; the columns are {listed(self.names, 30)}"
            raise InputError(message + self.way_out, "data")
        return [self.find(name) for name in names]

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
