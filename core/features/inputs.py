"""A model's input columns: what a cell of each must hold for its row to be scored."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.rounding import greatest_alike, in_any_precision, least_alike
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
    has_two_values: bool = Field(False, description="Then only the ends of `range` are supported")
    special: list[float] = Field(
        default_factory=list, description="Codes that are supported, wherever they lie"
    )
    gaps: Literal["unscored", "withheld", "binned"] = Field(
        "unscored", description="Where there is no `fill`"
    )

    @property
    def takes_unknown(self) -> bool:
        return self.gaps != "unscored"

    def why_unsupported(self, value: float) -> str:
        if self.range is None:
            return f"{value:g} is far from the values in training"
        low, high = self.range
        if self.has_two_values:
            return f"training had only the values {low:g} and {high:g}, and never {value:g}"
        if self.supported[0] == 0 > value >= 2 * low - high:
            return f"{value:g} is negative, and no value in training was"
        return f"{value:g} is far outside the training range, {low:g} to {high:g}"


class CategoryInput(Strict):
    kind: Literal["category"] = "category"
    name: str
    levels: list[str] = Field(min_length=1, description="The reference level comes first")
    gap_is_level: bool = False
    unseen: Literal["unscored", "withheld"] = "unscored"

    @property
    def takes_unknown(self) -> bool:
        return self.unseen != "unscored"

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

    def loose_code(self, level: str) -> int:
        """The code of the one level that is spelled like this one."""
        return self._codes[1].get(self._key(level), UNKNOWN)

    def codes(self, found: Sequence[str]) -> list[int]:
        """The code of a gap, then that of each found level. Letter case counts only if it must."""
        exact = self._codes[0]
        codes = [exact.get(MISSING, UNKNOWN) if self.gap_is_level else UNKNOWN]
        for level in found:
            codes.append(exact[level] if level in exact else self.loose_code(level))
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

    def take(self, rows: slice) -> "Values":
        return Values(self.numbers[rows], self.unfilled[rows], self.codes[:, rows])


class _PackedNumbers(Mapping[str, NumberInput]):
    def __init__(self, numbers: Mapping[str, NumberInput]) -> None:
        self._packed = {
            name: each.model_dump_json(exclude_defaults=True) for name, each in numbers.items()
        }

    def __getitem__(self, name: str) -> NumberInput:
        return NumberInput.model_validate_json(self._packed[name])

    def __contains__(self, name: object) -> bool:
        return name in self._packed

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


class Inputs:
    """The inputs in the order of a table's columns, and where each lies in its Values."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.names = [each.name for each in inputs]
        self.numbers: Mapping[str, NumberInput] = {
            each.name: each for each in inputs if isinstance(each, NumberInput)
        }
        self.categories = {each.name: each for each in inputs if isinstance(each, CategoryInput)}
        self.position = {
            name: i for kind in (self.numbers, self.categories) for i, name in enumerate(kind)
        }
        fills = [each.fill for each in self.numbers.values()]
        self._fills = None if set(fills) <= {None} else np.array(fills, float)
        low, high = np.reshape([each.supported for each in self.numbers.values()], (-1, 2)).T
        #: For each number, the ends of what is supported. Rounding moves no value across them.
        self.lowest, self.highest = least_alike(low)[None], greatest_alike(high)[None]
        flags = [each.has_two_values for each in self.numbers.values()]
        #: For a number that has two values, the ends of the stretch between them, which is not.
        self.between = None
        if any(flags):
            self.between = np.where(flags, [greatest_alike(low), least_alike(high)], 0)[:, None]

    @property
    def all(self) -> list[Input]:
        return [self.numbers.get(name) or self.categories[name] for name in self.names]

    def compact(self) -> "Inputs":
        """Ordinary rows need only a number's arrays here, so the rest of it can wait as bytes."""
        result = copy(self)
        result.numbers = _PackedNumbers(self.numbers)
        for category in self.categories.values():
            category.codes([])  # It builds its look-ups now, so that they count toward its size.
        return result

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
        """The cells that training says nothing about. Usually a few comparisons show none.

        A level that leaves its row unscored is replaced in `values`, so that terms can encode it.
        """
        numbers = values.numbers
        doubts: list[Doubt] = []
        # A gap or an infinity fails these too.
        supported = numbers >= self.lowest
        supported &= numbers <= self.highest
        if self.between is not None:
            # A filled gap may lie there.
            unfilled, (above, below) = values.unfilled, self.between
            supported &= ~((unfilled > above) & (unfilled < below))
        if np.count_nonzero(supported) < numbers.size:
            names = list(self.numbers)
            for at in np.flatnonzero(~supported.all(axis=0)).tolist():
                number = self.numbers[names[at]]
                doubts += _number_doubts(number, numbers[:, at], ~supported[:, at])
        if self.categories and np.count_nonzero(unknown := values.codes == UNKNOWN):
            for at, (name, category) in enumerate(self.categories.items()):
                reason = partial(_why_unknown, table.levels[name], table.codes[at])
                is_scorable = category.takes_unknown
                doubts.append(Doubt(name, np.flatnonzero(unknown[at]), reason, is_scorable))
                if not is_scorable:
                    values.codes[at, unknown[at]] = 0
        return doubts

    def _codes(self, table: Table) -> Ints:
        """One look-up serves all categories: each has its own stretch of it."""
        if not self.categories:
            return table.codes
        lookup: list[int] = []
        starts = []
        for category, found in zip(self.categories.values(), table.levels.values(), strict=True):
            starts.append(len(lookup) - GAP)
            lookup += category.codes(found)
        return np.array(lookup, np.intp).take(table.codes + np.array(starts, np.intp)[:, None])


def _number_doubts(number: NumberInput, values: Floats, unsupported: Mask) -> Iterator[Doubt]:
    name, far = number.name, unsupported & np.isfinite(values)
    for code in in_any_precision(number.special):
        far &= values != code
    for rows, reason, is_scorable in (
        (
            np.isnan(values) & (number.gaps != "binned"),
            lambda _: GAP_REASON,
            number.gaps == "withheld",
        ),
        (np.isinf(values), lambda _: "not a finite number", False),
        (far, lambda row: number.why_unsupported(float(values[row])), True),
    ):
        if len(found := rows.nonzero()[0]):
            yield Doubt(name, found, reason, is_scorable)


def _why_unknown(levels: Sequence[str], codes: Ints, row: int) -> str:
    return GAP_REASON if codes[row] == GAP else f"unseen level {quoted(levels[codes[row]])}"
