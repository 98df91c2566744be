"""What a column's cells mean: numbers in any usual spelling, levels, or gaps."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.spelling import GAP_WORDS, Mark, level_of, plain
from logitd.core.data.table import GAP, Coded
from logitd.core.errors import InputError, quoted
from logitd.core.schema import Scalar

_SPACES = "\u00a0\u202f\u2009 "


def _number_pattern(mark: str, grouping: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping}'’{_SPACES}]\d{{3}})+)"
    return rf"^[+\-−]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"


_NUMBER: dict[Mark, str] = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def is_text(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)
    )


def is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
    return any(test(kind) for test in tests)


def unusable(name: str, kind: pa.DataType) -> InputError:
    return InputError(f"column {quoted(name)} is of type {quoted(kind)}: list it in `exclude`")


def _matching(texts: pa.Array, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))


def plain_numbers(values: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The usual case, quickly: every cell is a number, and the first few show a decimal point."""
    head = values[:200]
    if (_matching(head, _NUMBER["."]) & ~_matching(head, _NUMBER[","])).any():
        with suppress(pa.ArrowInvalid):
            head.cast(pa.float64())
            return values.cast(pa.float64())
    return None


@dataclass
class Cells:
    """A column as its distinct values, so that each is judged once."""

    name: str
    #: Without padding. Two may be equal for that reason, and one may be empty.
    distinct: pa.Array
    #: An index into `distinct`, or GAP.
    codes: Ints

    @classmethod
    def of(cls, name: str, values: pa.ChunkedArray) -> Cells:
        try:
            encoded = pc.dictionary_encode(values).combine_chunks()
        except pa.ArrowNotImplementedError:
            raise unusable(name, values.type) from None
        distinct = encoded.dictionary
        if is_text(distinct.type):
            distinct = pc.utf8_trim_whitespace(distinct.cast(pa.large_string()))
            if pc.any(pc.starts_with(distinct, '"')).as_py():
                # A quote after padding is no quote to a CSV parser.
                distinct = pc.replace_substring_regex(distinct, r'^"([^"]*)"$', r"\1")
        return cls(name, distinct, np.asarray(encoded.indices.cast(pa.int64()).fill_null(GAP)))

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes - GAP, minlength=len(self.distinct) + 1)[1:]

    def without(self, rows: Mask) -> Cells:
        return Cells(self.name, self.distinct, np.where(rows, GAP, self.codes))

    def without_gap_words(self) -> Cells:
        if not is_text(self.distinct.type):
            return self
        return self.without(self.by_value(self.matching(GAP_WORDS) | ~self.filled))

    def reworded(self, texts: pa.Array) -> Cells:
        """With other text for each distinct value."""
        return Cells(self.name, texts, self.codes)

    def by_value(self, values: Mask) -> Mask:
        """From a mask of the distinct values to one of the rows."""
        return np.asarray(np.append(values, False)[self.codes])

    def matching(self, pattern: str) -> Mask:
        return _matching(self.distinct, pattern) & (self.counts > 0)

    def rows_in(self, values: Mask) -> int:
        return int(self.counts[values].sum())

    def first(self, values: Mask) -> str:
        """The first cell that has one of `values`, for a message."""
        row = int(self.by_value(values).argmax())
        return f"{quoted(self.distinct[self.codes[row]].as_py())} in row {row}"

    @cached_property
    def filled(self) -> Mask:
        return self.matching("(?s).")

    @cached_property
    def numeric(self) -> dict[Mark, Mask]:
        """The values that are numbers, under each decimal mark."""
        return {mark: self.matching(pattern) for mark, pattern in _NUMBER.items()}

    @cached_property
    def any_number(self) -> Mask:
        """The values that are numbers under either mark."""
        return self.numeric["."] | self.numeric[","]

    @cached_property
    def words(self) -> Mask:
        """The values that are neither a number nor a word for a gap."""
        others = self.filled & ~self.any_number
        return others & ~self.matching(GAP_WORDS) if others.any() else others

    def proves(self, mark: Mark) -> Mask:
        """The values that are numbers under this mark alone."""
        return self.numeric[mark] & ~self.numeric["," if mark == "." else "."]

    def numbers(self, mark: Mark) -> Floats:
        """For each distinct value. NaN for a gap, and infinity for a cell that is no number."""
        readable = self.numeric[mark]
        texts = self.distinct.filter(readable)
        if mark == "," or _matching(texts, r"[^\d.eE-]").any():
            texts = pc.replace_substring(texts, "−", "-")
            texts = pc.replace_substring_regex(texts, rf"[^\deE{mark}-]", "")
            texts = pc.replace_substring(texts, ",", ".")
        values = np.where(self.words | self.any_number, np.inf, np.nan)
        values[readable] = np.asarray(texts.cast(pa.float64()))
        return values

    def by_row(self, values: Floats) -> Floats:
        """From a number for each distinct value to one for each row, with NaN for a gap."""
        return np.asarray(np.append(values, np.nan)[self.codes])

    def coded(self, values: Sequence[Scalar | None]) -> Coded:
        """With each distinct value replaced by one of `values`. None makes it a gap."""
        each_once = Coded.of(values)
        return Coded(np.append(each_once.codes, GAP)[self.codes], each_once.levels)

    def values(self) -> list[Scalar | None]:
        """The distinct values as JSON would hold them."""
        # Python's dates and times can't hold all that Arrow's can.
        is_time = pa.types.is_temporal(self.distinct.type) and not pa.types.is_interval(
            self.distinct.type
        )
        distinct = self.distinct.cast(pa.string()) if is_time else self.distinct
        return [_scalar(value) for value in distinct.to_pylist()]

    def levels(self) -> Coded:
        return self.coded([level_of(value) for value in self.values()])


def _scalar(value: object) -> Scalar | None:
    if value is None or value == "" or value != value:
        return None
    if isinstance(value, float):
        return plain(value)
    return value if isinstance(value, bool | int | str) else str(value)
