"""A column's bins."""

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
from logitd.core.features.edges import choose_edges, near_deciles
from logitd.core.features.inputs import MISSING, Inputs, NumberInput
from logitd.core.schema import Strict, Whole

#: The bin of a value that training never had.
NO_BIN = -1
#: Deciles come from so many rows; more would slow a fit.
ROWS_FOR_EDGES = 1_000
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

    def cuts(self) -> list[float]:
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


def decile_ranges(numbers: Sequence[NumberInput], ordered: Sequence[Floats]) -> list[Ranges]:
    """For counting rows. `ordered` holds a sorted sample of each number."""
    # A flag has two bins, even if it is too rare for the sample to show.
    stretches = [
        near_deciles(np.array(number.range) if number.has_two_values else values)
        for number, values in zip(numbers, ordered, strict=True)
    ]
    return [
        Ranges(column=each.name, edges=edges, all_digits=needs_all_digits(*each.range or (0, 0)))
        for each, edges in zip(numbers, choose_edges(stretches), strict=True)
    ]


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

    def cuts(self) -> list[float]:
        return []

    def bins_of(self, keys: Floats) -> Ints:
        codes = np.maximum(keys, NO_BIN).astype(np.intp)
        return codes if self.groups is None else np.append(self.groups, NO_BIN)[codes]


Bins = Annotated[Ranges | LevelGroups, Field(discriminator="kind")]
