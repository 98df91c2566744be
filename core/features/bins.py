"""A column's bins, and how rows find theirs."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from logitd.core.arrays import Floats, Ints
from logitd.core.data.rounding import in_any_precision, least_alike, needs_all_digits
from logitd.core.data.spelling import plain
from logitd.core.features.edges import edges_between
from logitd.core.features.inputs import MISSING, Inputs, NumberInput, Values
from logitd.core.schema import Strict, Whole

#: The bin of a value that training never had.
NO_BIN = -1
# Up to this many cells, one search through all columns' cuts beats a call for each column.
_FEW_CELLS = 300
_LISTED_LEVELS = 3


class Ranges(Strict):
    """A number's bins: the ranges between its edges, then its special values, then its gaps."""

    kind: Literal["ranges"] = "ranges"
    column: str
    edges: list[float] = Field(description="A bin holds its lower edge")
    special: list[float] = Field(default_factory=list)
    has_gaps: bool = False
    all_digits: bool = Field(False, description="Else values are compared in single precision")

    @model_validator(mode="after")
    def _edges_rise(self) -> Self:
        if any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError("edges must rise")
        return self

    @cached_property
    def starts(self) -> list[float]:
        """The least value of each range but the first. Rounding moves no value across these."""
        return self.edges if self.all_digits else list(least_alike(self.edges).tolist())

    @cached_property
    def special_forms(self) -> list[list[float]]:
        return [in_any_precision([code]) for code in self.special]

    def size(self, inputs: Inputs) -> int:
        _ = inputs.numbers[self.column]
        return len(self.edges) + 1 + len(self.special) + self.has_gaps

    def labels(self, inputs: Inputs) -> list[str]:
        edges = [str(plain(edge)) for edge in self.edges]
        inner = [f"{low} to <{high}" for low, high in pairwise(edges)]
        ranges = [f"<{edges[0]}", *inner, f">={edges[-1]}"] if edges else ["any value"]
        return ranges + [f"={plain(code)}" for code in self.special] + [MISSING] * self.has_gaps

    def cuts(self, inputs: Inputs) -> list[float]:
        """Where the bin changes. A gap counts as infinity."""
        codes = in_any_precision(self.special)
        return [*self.starts, *codes, *(math.nextafter(code, math.inf) for code in codes), math.inf]

    def bins_of(self, keys: Floats) -> Ints:
        bins = np.searchsorted(self.starts, keys, side="right")
        ranges = len(self.edges) + 1
        for at, forms in enumerate(self.special_forms):
            for code in forms:
                bins[keys == code] = ranges + at
        bins[keys == math.inf] = ranges + len(self.special) if self.has_gaps else NO_BIN
        return bins


def ranges_of(number: NumberInput, edges: list[float], *, has_gaps: bool = False) -> Ranges:
    """For counting rows. A flag has two bins, even if it is too rare for a sample to show."""
    low, high = number.range or (0, 0)
    if number.has_two_values and not edges:
        edges = edges_between(np.array([low]), np.array([high])).tolist()
    return Ranges(
        column=number.name, edges=edges, has_gaps=has_gaps, all_digits=needs_all_digits(low, high)
    )


class LevelGroups(Strict):
    """A category's bins, each of one level or more."""

    kind: Literal["levels"] = "levels"
    column: str
    groups: list[Whole] | None = Field(
        None, description="Each level's bin, where levels share some"
    )

    def size(self, inputs: Inputs) -> int:
        levels = len(inputs.categories[self.column].levels)
        if self.groups is not None and (
            len(self.groups) != levels or max(self.groups) >= len(set(self.groups))
        ):
            raise KeyError(self.column)
        return levels if self.groups is None else max(self.groups) + 1

    def labels(self, inputs: Inputs) -> list[str]:
        return [
            ", ".join(levels[:_LISTED_LEVELS])
            + (f" and {more} more" if (more := len(levels) - _LISTED_LEVELS) > 0 else "")
            for levels in self.members(inputs)
        ]

    def members(self, inputs: Inputs) -> list[list[str]]:
        found: list[list[str]] = [[] for _ in range(self.size(inputs))]
        for at, level in enumerate(inputs.categories[self.column].levels):
            found[at if self.groups is None else self.groups[at]].append(level)
        return found

    def cuts(self, inputs: Inputs) -> list[float]:
        return list(range(len(inputs.categories[self.column].levels)))

    def bins_of(self, keys: Floats) -> Ints:
        codes = np.maximum(keys, NO_BIN).astype(np.intp)
        return codes if self.groups is None else np.append(self.groups, NO_BIN)[codes]


Bins = Annotated[Ranges | LevelGroups, Field(discriminator="kind")]


class Binner:
    """Finds rows' bins for many sets of bins, with one search for each column.

    The cuts of a column's sets part its values into slots, and each set has a bin for each slot.
    """

    def __init__(self, sets: Sequence[Bins], inputs: Inputs) -> None:
        cuts: dict[str, set[float]] = {
            name: set() for name in (*inputs.numbers, *inputs.categories)
        }
        for bins in sets:
            cuts[bins.column].update(bins.cuts(inputs))
        #: For each column, the least value of each slot.
        self._starts = [np.array([-math.inf, *sorted(each)]) for each in cuts.values()]
        column_of = {name: at for at, name in enumerate(cuts)}
        self._columns = np.array([column_of[bins.column] for bins in sets], np.intp)
        slots = [len(self._starts[at]) for at in self._columns]
        self._offsets = np.cumsum([0, *slots])[:-1, None] - 1
        # Complex numbers sort by their real part first, which puts all columns' slots in one order.
        sizes = [len(each) for each in self._starts]
        self._all_starts = np.repeat(np.arange(len(sizes)), sizes).astype(complex)
        self._all_starts.imag = np.concatenate(self._starts)
        self._real = np.arange(len(sizes), dtype=complex)[:, None]
        self._all_offsets = self._offsets - np.cumsum([0, *sizes])[self._columns, None]

    def lookups(self, sets: Sequence[Bins]) -> tuple[Ints, Ints]:
        """Its sets' bins by slot, end to end, and the set that each entry belongs to."""
        own = [bins.bins_of(self._starts[at]) for bins, at in zip(sets, self._columns, strict=True)]
        return np.concatenate(own), np.repeat(np.arange(len(sets)), list(map(len, own)))

    def entries(self, values: Values) -> Ints:
        """For each set and row, its place in `lookups`."""
        numbers = np.fmin(values.unfilled.T, math.inf)
        if values.unfilled.size + values.codes.size <= _FEW_CELLS:
            keys = self._real.repeat(numbers.shape[1], axis=1)
            keys.imag = np.concatenate([numbers, values.codes]) if len(values.codes) else numbers
            slots, offsets = self._all_starts.searchsorted(keys, "right"), self._all_offsets
        else:
            slots, offsets = np.empty((len(self._starts), numbers.shape[1]), np.intp), self._offsets
            for at in set(self._columns.tolist()):
                is_number = at < len(numbers)
                slots[at] = (
                    self._starts[at].searchsorted(numbers[at], "right")
                    if is_number
                    else values.codes[at - len(numbers)] + 2
                )
        entries: Ints = slots.take(self._columns, axis=0)
        entries += offsets
        return entries
