"""A model's inputs together: from a caller's table to features in the model's own codes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.rounding import greatest_alike, least_alike
from logitd.core.data.table import GAP, Doubt, Table
from logitd.core.errors import InputError
from logitd.core.features.inputs.base import CellKind, Input
from logitd.core.features.inputs.category import UNKNOWN, CategoryInput
from logitd.core.features.inputs.number import NumberInput


@dataclass(slots=True)
class Values:
    """A table in the model's own codes, from which terms are encoded."""

    #: One column for each numeric input, with its gaps filled.
    numbers: Floats
    #: The same before filling.
    unfilled: Floats
    #: One row for each category, holding indices into the model's levels, or UNKNOWN.
    codes: Ints

    def take(self, rows: slice) -> Values:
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
    """Numbers and categories are read all at once, with a few NumPy calls however many they are."""

    def __init__(self, inputs: Sequence[Input], columns: list[str] | None = None) -> None:
        """`columns` are the caller's, in their order, where those are not the features."""
        self.all = inputs
        #: The features, in the order of a table's, and where each lies in its Values.
        self.names = [each.name for each in inputs if each.is_feature]
        self.numbers: Mapping[str, NumberInput] = {
            each.name: each for each in inputs if isinstance(each, NumberInput)
        }
        self.categories = {each.name: each for each in inputs if isinstance(each, CategoryInput)}
        self.position = {
            name: i for kind in (self.numbers, self.categories) for i, name in enumerate(kind)
        }
        self.deriving = [each for each in inputs if not each.is_feature]
        self.columns = columns or self.names
        #: For each derived feature, the input that gives it.
        self.sources = {name: each for each in self.deriving for name in each.derived}
        self.used = {name: each for each in self.deriving for name in each.columns}
        #: How to read the columns that hold no numbers.
        self.kinds: dict[str, CellKind] = {
            **{name: "levels" for name in self.categories if name not in self.sources},
            **{name: each.cells for name, each in self.used.items()},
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

    def compact(self) -> Inputs:
        """Ordinary rows need only a number's arrays here, so the rest of it can wait as bytes."""
        result = copy(self)
        result.all, result.numbers = (), _PackedNumbers(self.numbers)
        result.deriving = [each.compact() for each in self.deriving]
        result.sources = {name: each for each in result.deriving for name in each.derived}
        result.used = {name: each for each in result.deriving for name in each.columns}
        for category in self.categories.values():
            category.codes([])  # It builds its look-ups now, so that they count toward its size.
        return result

    def check_order(self) -> None:
        """Refuse those from outside that would not find their features in a table."""
        own = [name for name in self.columns if name not in self.used]
        derived = [(name, kind) for e in self.deriving for name, kind in e.kinds_of_features()]
        if (
            self.names != own + [name for name, _ in derived]
            or len(own) + sum(len(each.columns) for each in self.deriving) != len(self.columns)
            or any(self.feature(name).cells != kind for name, kind in derived)
            or any(self.kinds.get(name) != e.cells for e in self.deriving for name in e.reads)
            or any(
                not set(e.columns) >= set(of) for e in self.deriving for of in e.derived.values()
            )
        ):
            raise InputError("the inputs don't match the columns", "scoring", "inputs")

    def feature(self, name: str) -> NumberInput | CategoryInput:
        return self.numbers.get(name) or self.categories[name]

    def features_of(self, table: Table) -> tuple[Table, list[Doubt]]:
        """A training table may have more columns than its model kept."""
        is_ready = not self.deriving or table.is_derived
        if len(table.names) > len(wanted := self.names if is_ready else self.columns):
            table = table.only(set(wanted))
        if is_ready:
            return table, []
        found = [each.derive(table) for each in self.deriving]
        features = {name: column for each in found for name, column in each.features.items()}
        return (
            table.with_features(features, self.used),
            [doubt for each in found for doubt in each.doubts],
        )

    def by_column(self, table: Table, moves: Floats) -> Floats:
        """From what each feature adds to each row's logit, to what each column does."""
        if not self.deriving:
            return moves
        features = dict(zip(self.names, moves.T, strict=True))
        columns = dict.fromkeys(self.columns, np.zeros(len(moves)))
        for each in self.deriving:
            own = {name: features.pop(name) for name in each.derived}
            for name, share in each.attributed(table, own):
                columns[name] = columns[name] + share
        return np.column_stack([move + features.get(name, 0) for name, move in columns.items()])

    def read(self, table: Table) -> Values:
        """`table` holds features."""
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
                doubts += self.numbers[names[at]].doubts(numbers[:, at], ~supported[:, at])
        if self.categories and np.count_nonzero(unknown := values.codes == UNKNOWN):
            for at, category in enumerate(self.categories.values()):
                doubts.append(category.doubt(table, at, unknown[at]))
                if not category.takes_unknown:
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
