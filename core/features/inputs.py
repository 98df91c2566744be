"""A model's input columns: what a cell of each must hold for its row to be scored."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, Ints
from logitd.core.data.spelling import level_key
from logitd.core.data.table import GAP, Table
from logitd.core.schema import Strict

MISSING = "(missing)"
#: Stands for a level's code where the model has none.
UNKNOWN = -1


class NumberInput(Strict):
    kind: Literal["number"] = "number"
    name: str
    fill: float | None = Field(None, description="What a gap is replaced by")


class CategoryInput(Strict):
    kind: Literal["category"] = "category"
    name: str
    levels: list[str] = Field(min_length=1, description="The reference level comes first")
    gap_is_level: bool = False

    @cached_property
    def _codes(self) -> tuple[dict[str, int], dict[str, int]]:
        loose = Counter(map(level_key, self.levels))
        exact = {level: code for code, level in enumerate(self.levels)}
        return exact, {level_key(k): code for k, code in exact.items() if loose[level_key(k)] == 1}

    def codes(self, found: Sequence[str]) -> list[int]:
        """The code of each found level, then that of a gap. Letter case counts only if it must."""
        exact, loose = self._codes
        codes = [exact[k] if k in exact else loose.get(level_key(k), UNKNOWN) for k in found]
        codes.append(exact.get(MISSING, UNKNOWN) if self.gap_is_level else UNKNOWN)
        return codes


Input = Annotated[NumberInput | CategoryInput, Field(discriminator="kind")]


@dataclass(slots=True)
class Values:
    """A table in the model's own codes, from which terms are encoded."""

    #: One column for each numeric input, with its gaps filled.
    numbers: Floats
    #: The same before filling.
    unfilled: Floats
    #: One row for each category, holding indices into the model's levels, or UNKNOWN.
    codes: Ints


class Inputs:
    """The inputs in the order of a table's columns, and where each lies in its Values."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.all = list(inputs)
        self.names = [each.name for each in inputs]
        self.numbers = {each.name: each for each in inputs if isinstance(each, NumberInput)}
        self.categories = {each.name: each for each in inputs if isinstance(each, CategoryInput)}
        self.position = {
            name: i for kind in (self.numbers, self.categories) for i, name in enumerate(kind)
        }
        fills = [each.fill for each in self.numbers.values()]
        self._fills = None if set(fills) <= {None} else np.array(fills, float)

    def read(self, table: Table) -> Values:
        numbers = table.numbers
        if self._fills is not None and math.isnan(numbers.sum()):
            numbers = np.where(np.isnan(numbers), self._fills, numbers)
        return Values(numbers, table.numbers, self._codes(table))

    def _codes(self, table: Table) -> Ints:
        """One look-up serves all categories: each has its own stretch of it."""
        if not self.categories:
            return table.codes
        lookup: list[int] = []
        starts = []
        for category, found in zip(self.categories.values(), table.levels.values(), strict=True):
            *codes, gap = category.codes(found)
            starts.append(len(lookup) - GAP)
            lookup += [gap, *codes]
        return np.array(lookup, np.intp).take(table.codes + np.array(starts, np.intp)[:, None])
