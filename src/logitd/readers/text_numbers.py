"""Numbers that came as text: with words for gaps, units, truth values and either decimal mark."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow.compute as pc

from logitd.core.arrays import Array, Floats
from logitd.core.data.reading import PERCENT
from logitd.core.data.spelling import Mark
from logitd.core.data.table import Doubt
from logitd.core.errors import InputError, listed, quoted
from logitd.readers.cells import Cells
from logitd.readers.decimals import Decimals, proofs_in
from logitd.readers.units import POINT_CURRENCIES, without_units

SET_DECIMAL = 'set `decimal` to the table\'s decimal mark, "." or ","'
_OR_LEAVE_OUT = "the column in `exclude` or `categorical`"
TRUTH = "(?i)^(true|false)$"


@dataclass
class TextNumbers:
    """A column that is to be read as numbers."""

    #: Only the cells that are text. A typed number is never read again.
    cells: Cells
    typed: Floats | None
    #: Each distinct value's unit, or ''. None if no value has one.
    units: Array | None

    @classmethod
    def of(cls, cells: Cells, typed: Floats | None) -> Self:
        text = cells if typed is None else cells.without(~np.isnan(typed))
        if text.words.any() and text.matching(r"[%\p{Sc}]").any():
            bare, units = without_units(text)
            return cls(bare, typed, units)
        return cls(text, typed, None)

    def with_truths(self) -> TextNumbers:
        """True is 1, and false is 0."""
        if not self.cells.words.any():
            return self
        texts = self.cells.distinct
        for word, digit in (("true", "1"), ("false", "0")):
            texts = pc.replace_substring_regex(texts, f"(?i)^{word}$", digit)
        return replace(self, cells=self.cells.reworded(texts))

    def holds_numbers(self) -> bool:
        """Most of its rows are numbers, or most of its many values."""
        cells = self.cells
        typed = np.empty(0) if self.typed is None else self.typed[~np.isnan(self.typed)]
        rows = cells.rows_in(cells.any_number) + len(typed)
        if not cells.filled.any() or rows > cells.rows_in(cells.words):
            return True
        return bool(
            cells.any_number.sum() + len(np.unique(typed)) > max(10, int(cells.words.sum()))
        )

    def is_zero_or_one(self) -> bool:
        """Whether all its numbers are."""
        others = self.cells.any_number & ~self.cells.matching(r"^[01]([.,]0+)?$")
        return not others.any() and (
            self.typed is None
            or not (self.typed * (1 - self.typed) != 0)[~np.isnan(self.typed)].any()
        )

    def proofs(self) -> Counter[Mark]:
        found = proofs_in(self.cells)
        if not found and self.units is not None and POINT_CURRENCIES & set(self.units):
            found["."] = 1
        return found

    def for_training(self, decimals: Decimals) -> tuple[Floats, str | None]:
        """The numbers and their unit. Any doubt is refused."""
        cells = self.cells
        if cells.words.any():
            raise _stray_words(cells)
        numbers, doubtful = decimals.read(cells, self.proofs())
        if doubtful.any():
            contrary = doubtful & (cells.proves(".") | cells.proves(","))
            cause = (
                f"{cells.first(contrary)}, whose decimal mark is not the others': use one"
                if contrary.any()
                else f"{cells.first(doubtful)}, which may be a decimal or thousands: {SET_DECIMAL}"
            )
            raise InputError(f"column {quoted(cells.name)} has {cause}", "decimal")
        by_row = self._by_row(numbers)
        return by_row, self._unit(by_row)

    def _unit(self, by_row: Floats) -> str | None:
        if self.units is None:
            return None
        found = sorted(set(self.units[self.cells.counts > 0]) - {""})
        # An amount may go without its currency's sign, but a bare 0.4 could be 40% or 0.4%.
        bare = ~self.cells.by_value(self.units != "") & (np.nan_to_num(by_row) != 0)
        if len(found) > 1 or (found == [PERCENT] and bare.any()):
            other = listed(found) if len(found) > 1 else f"'%' and none, as in row {bare.argmax()}"
            raise InputError(f"column {quoted(self.cells.name)} mixes the units {other}: use one")
        return found[0] if found else None

    def currency(self) -> str | None:
        """The commonest sign."""
        signs = set() if self.units is None else set(self.units) - {"", PERCENT}
        return max(
            sorted(signs),
            key=lambda sign: self.cells.counts[self.units == sign].sum(),
            default=None,
        )

    def for_scoring(
        self, decimals: Decimals, unit: str | None, *, alone: bool
    ) -> tuple[Floats, list[Doubt]]:
        """The numbers, and any doubts. With `alone`, no cell is evidence about another."""
        cells, units = self.cells, self.units
        evidence = None if alone else self.proofs()
        numbers, doubtful = decimals.read(
            cells, evidence, hint="." if unit in POINT_CURRENCIES else None
        )

        def cell(row: int) -> str:
            return quoted(cells.distinct[cells.codes[row]].as_py())

        doubts = [
            Doubt(
                cells.name,
                np.flatnonzero(cells.by_value(doubtful)),
                lambda row: f"the decimal mark of {cell(row)} is in doubt: {SET_DECIMAL}",
            )
        ]
        if units is not None:
            rows = np.flatnonzero(cells.by_value((units != "") & (units != unit)))

            def other_unit(row: int) -> str:
                trained = quoted(unit) if unit else "none"
                return f"its unit is {quoted(units[cells.codes[row]])}; training's was {trained}"

            doubts.append(
                Doubt(
                    cells.name,
                    rows,
                    other_unit,
                )
            )
        return self._by_row(numbers), [doubt for doubt in doubts if len(doubt.rows)]

    def _by_row(self, numbers: Floats) -> Floats:
        read = self.cells.by_row(numbers)
        return read if self.typed is None else np.where(np.isnan(self.typed), read, self.typed)


def _stray_words(cells: Cells) -> InputError:
    way_out = f"Correct the cell, list its value in `gaps`, or {_OR_LEAVE_OUT}"
    if cells.codes[0] >= 0 and cells.words[cells.codes[0]] and cells.rows_in(cells.words) == 1:
        way_out = f"If that is a row of units, set `skip_rows` to 1. {way_out}"
    return InputError(
        f"column {quoted(cells.name)} should hold numbers, but has {cells.first(cells.words)} "
        f"({cells.rows_in(cells.words):,} such rows in all). {way_out}"
    )
