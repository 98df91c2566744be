"""A table as it was sent: named columns that have no role and no settled type yet."""

import mmap
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.spelling import folded
from logitd.core.errors import InputError, listed, quoted
from logitd.core.schema import Notice

_FEW_COLUMNS = 100
#: A file's bytes.
Buffer = bytes | mmap.mmap
#: The columns that a model needs, and then any other layout that a matrix for it may have.
type Wanted = Sequence[list[str]]


@dataclass(slots=True)
class RawColumn:
    values: pa.ChunkedArray
    #: What the sender said of it. A CSV says nothing.
    declared: Literal["text", "category", "id", "time"] | None = None
    #: Where text and typed numbers are mixed: the numbers, and NaN for every other cell.
    numbers: Floats | None = None
    #: In a workbook: the cells that hold an error, which `values` names.
    errors: Mask | None = None
    #: The levels of an ordered category.
    order: Sequence[str] = ()
    #: The number of columns of the sparse matrix that this one holds, if it does.
    width: int = 0
    #: Gives the column in its sender's own type, where `values` has another.
    original: Callable[[], pa.ChunkedArray] | None = None

    def as_sent(self) -> pa.ChunkedArray:
        return self.values if self.original is None else self.original()

    def take(self, rows: Ints) -> RawColumn:
        numbers = None if self.numbers is None else self.numbers[rows]
        errors = None if self.errors is None else self.errors[rows]
        return replace(self, values=self.values.take(rows), numbers=numbers, errors=errors)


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
    #: Whether the column of this name is a saved row index.
    is_index: Callable[[str], bool] = lambda _: False
    #: In a workbook: the names of all its sheets.
    sheets: Sequence[str] = ()
    #: In a sheet: the rows between others that have no cell filled.
    empty_rows: Ints | None = None
    #: In a sheet: tells whether its last row sums up the others.
    ends_with_totals: Callable[[], bool] | None = None

    def for_training(self) -> Frame:
        """Without the rows that are no observations. To score, each must keep its place."""
        kept, notices = np.ones(self.rows, bool), list(self.notices)
        if self.empty_rows is not None:
            kept[self.empty_rows] = False
            message = (
                f"{len(self.empty_rows):,} empty rows were skipped; row numbers leave them out"
            )
            notices.append(Notice(code="empty_rows", message=message))
        if self.ends_with_totals and self.ends_with_totals():
            kept[-1] = False
            notices.append(
                Notice(code="totals_skipped", message="the last row holds totals, and was skipped")
            )
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        return replace(
            self, rows=len(rows), load=lambda at: self.load(at).take(rows), notices=notices
        )

    def without_repeats(self) -> Frame:
        """Columns with the same name and the same cells are one column."""
        if len(set(self.names)) == len(self.names):
            return self
        first: dict[str, int] = {}
        kept = [
            at
            for at, name in enumerate(self.names)
            if (earlier := first.setdefault(name, at)) == at
            or not _same_cells(self.load(earlier).values, self.load(at).values)
        ]
        return replace(
            self,
            names=[self.names[at] for at in kept],
            load=lambda at: self.load(kept[at]),
            typed_numbers=lambda positions: self.typed_numbers([kept[at] for at in positions]),
        )

    def beside(self, other: Frame) -> Frame:
        """With `other`'s columns after its own."""
        own = len(self.names)

        def typed_numbers(positions: Sequence[int]) -> Floats | None:
            if all(at < own for at in positions):
                return self.typed_numbers(positions)
            is_other = all(at >= own for at in positions)
            return other.typed_numbers([at - own for at in positions]) if is_other else None

        return replace(
            self,
            names=[*self.names, *other.names],
            load=lambda at: self.load(at) if at < own else other.load(at - own),
            typed_numbers=typed_numbers,
        )

    def as_sent(self, position: int) -> list[Any]:
        if self.cells:
            return self.cells([position])
        try:
            return list(self.load(position).as_sent().to_pylist())
        except ValueError, OverflowError:
            message = f"column {quoted(self.names[position])} has a value that JSON can't hold"
            raise InputError(f"{message}: ask for Arrow", "keep") from None

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, name in enumerate(self.names):
            positions[folded(name)].append(position)
        return positions

    def has(self, name: str) -> bool:
        return self._is_plainly(name) or folded(name) in self._positions

    def _is_plainly(self, name: str) -> bool:
        """For a few columns, this is quicker than folding every name."""
        return len(self.names) < _FEW_COLUMNS and self.names.count(name) == 1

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
        if self._is_plainly(name):
            return self.names.index(name)
        if len(found := self.find_each(name, *loc)) > 1:
            message = f"{len(found)} columns are named {quoted(name)}, and they differ"
            raise InputError(f"{message}: rename one, or `exclude` them", *loc)
        return found[0]

    def find_each(self, name: str, *loc: str) -> list[int]:
        """The positions of that name. Letter case counts only where it tells two columns apart."""
        if not (alike := self._positions.get(folded(name))):
            message = f"there is no column {quoted(name)}; the columns are {listed(self.names, 30)}"
            raise InputError(message + self.way_out, *loc)
        return [position for position in alike if self.names[position] == name] or alike


def _same_cells(one: pa.ChunkedArray, other: pa.ChunkedArray) -> bool:
    if pa.types.is_floating(one.type) and one.type == other.type:
        return np.array_equal(one, other, equal_nan=True)
    return bool(one.equals(other))
