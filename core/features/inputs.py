"""A model's input columns: what a cell of each must hold for its row to be scored."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.spelling import GAP_WORDS, class_key, level_key
from logitd.core.data.table import GAP, Doubt, Table
from logitd.core.errors import quoted
from logitd.core.limits import Limits
from logitd.core.schema import Strict

MISSING = "(missing)"
GAP_REASON = "missing value"
#: Stands for a level's code where the model has none.
UNKNOWN = -1


class NumberInput(Strict):
    kind: Literal["number"] = "number"
    name: str
    fill: float | None = Field(None, description="What a gap is replaced by")
    range: tuple[float, float] | None = Field(None, description="Of the training rows, if known")
    supported: tuple[float, float] = Field(description="Training says nothing of values outside")

    def why_unsupported(self, value: float) -> str:
        if self.range is None:
            return f"{value:g} is far from the values in training"
        low, high = self.range
        if self.supported[0] == 0 > value >= 2 * low - high:
            return f"{value:g} is negative, and no value in training was"
        return f"{value:g} is far outside the training range, {low:g} to {high:g}"


class CategoryInput(Strict):
    kind: Literal["category"] = "category"
    name: str
    levels: list[str] = Field(min_length=1, description="The reference level comes first")
    gap_is_level: bool = False

    @cached_property
    def _codes(self) -> tuple[dict[str, int], dict[str, int]]:
        keys = list(map(self._key, self.levels))
        alike = Counter(keys)
        exact = {level: code for code, level in enumerate(self.levels)}
        return exact, {key: code for code, key in enumerate(keys) if alike[key] == 1}

    @cached_property
    def _is_boolean(self) -> bool:
        return all(level == MISSING or class_key(level) in ("0", "1") for level in self.levels)

    def _key(self, level: str) -> str:
        if not self._is_boolean:
            return level_key(level)
        return MISSING if re.match(GAP_WORDS, level) else class_key(level)

    def codes(self, found: Sequence[str]) -> list[int]:
        """The code of each found level, then that of a gap. Letter case counts only if it must."""
        exact, loose = self._codes
        codes = [exact[k] if k in exact else loose.get(self._key(k), UNKNOWN) for k in found]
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
        supported = [each.supported for each in self.numbers.values()]
        self._lowest, self._highest = np.reshape(supported, (-1, 2)).T.copy()[:, None]

    def check(self, limits: Limits) -> None:
        limits.check_lengths(self.names, "a column's name")
        for name, category in self.categories.items():
            limits.check_levels(name, len(category.levels))
            limits.check_lengths(category.levels, f"a level of {quoted(name)}")

    def read(self, table: Table) -> Values:
        numbers = table.numbers
        if self._fills is not None and math.isnan(numbers.sum()):
            numbers = np.where(np.isnan(numbers), self._fills, numbers)
        return Values(numbers, table.numbers, self._codes(table))

    def doubts(self, table: Table, values: Values) -> list[Doubt]:
        """The cells that training says nothing about. Usually a few comparisons show none."""
        numbers, doubts = values.numbers, []
        # A gap or an infinity fails these too.
        supported = numbers >= self._lowest
        supported &= numbers <= self._highest
        if np.count_nonzero(supported) < numbers.size:
            inputs = list(self.numbers.values())
            for at in np.flatnonzero(~supported.all(axis=0)).tolist():
                doubts += _number_doubts(inputs[at], numbers[:, at], ~supported[:, at])
        if self.categories and np.count_nonzero(unknown := values.codes == UNKNOWN):
            for at, name in enumerate(self.categories):
                reason = partial(_why_unknown, table.levels[name], table.codes[at])
                doubts.append(Doubt(name, np.flatnonzero(unknown[at]), reason))
        return doubts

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


def _number_doubts(number: NumberInput, values: Floats, unsupported: Mask) -> list[Doubt]:
    far = np.flatnonzero(unsupported & np.isfinite(values))
    return [
        Doubt(number.name, np.flatnonzero(np.isnan(values)), lambda _: GAP_REASON),
        Doubt(number.name, np.flatnonzero(np.isinf(values)), lambda _: "not a finite number"),
        Doubt(number.name, far, lambda row: number.why_unsupported(values[row]), is_scorable=True),
    ]


def _why_unknown(levels: Sequence[str], codes: Ints, row: int) -> str:
    return GAP_REASON if codes[row] == GAP else f"unseen level {quoted(levels[codes[row]])}"
