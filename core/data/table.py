"""What every input form becomes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints, take_rows
from logitd.core.data.bags import Bags
from logitd.core.data.partitions import InMemory, Partitions, cuts
from logitd.core.schema import Notice, Scalar

#: The code of an empty cell. As an index it picks the last entry of a lookup table.
GAP = -1


@dataclass(slots=True)
class Coded:
    """A column of values, as indices into its distinct values."""

    codes: Ints
    levels: Sequence[Scalar]

    @classmethod
    def of(cls, values: Iterable[Scalar | None]) -> Coded:
        """None is a gap."""
        levels: dict[Scalar, int] = {}
        codes = [GAP if each is None else levels.setdefault(each, len(levels)) for each in values]
        return cls(np.array(codes, np.intp), list(levels))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> Coded:
        return Coded(self.codes[rows], self.levels)


Column = Floats | Coded
#: Text and tags are bags. Dates and vectors are matrices, with a row for each row.
Other = Floats | Bags
#: By the name of each column that holds a cost. NaN for a cell that holds none.
CostColumns = Mapping[str, Floats]


@dataclass(slots=True)
class Table:
    """Feature columns. NaN is a gap, and infinity a cell that is no finite number."""

    names: Sequence[str]
    #: One row for each row; the columns are `names` without those in `levels` and `others`.
    numbers: Floats
    #: One row for each text column, holding indices into its `levels`.
    codes: Ints
    levels: Mapping[str, Sequence[str]]
    #: The levels of those categories whose sender put them in order.
    orders: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: The columns that are neither numbers nor levels.
    others: Mapping[str, Other] = field(default_factory=dict)
    #: Whether derived features have taken the place of the columns that they come from.
    is_derived: bool = False

    @classmethod
    def of(
        cls, names: Sequence[str], numbers: Floats, texts: Mapping[str, Coded] | None = None
    ) -> Table:
        if not texts:
            return cls(names, numbers, np.empty((0, len(numbers)), np.intp), {})
        levels: dict[str, Any] = {name: each.levels for name, each in texts.items()}
        return cls(names, numbers, np.array([each.codes for each in texts.values()]), levels)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def numeric_names(self) -> list[str]:
        return [name for name in self.names if name not in self.levels and name not in self.others]

    def take(self, rows: Ints | slice) -> Table:
        numbers = self.numbers[rows] if isinstance(rows, slice) else take_rows(self.numbers, rows)
        codes, others = self.codes[:, rows], {name: own[rows] for name, own in self.others.items()}
        return Table(self.names, numbers, codes, self.levels, self.orders, others, self.is_derived)

    def only(self, wanted: Collection[str]) -> Table:
        if all(name in wanted for name in self.names):
            return self
        return Table(
            [name for name in self.names if name in wanted],
            self.numbers[:, [name in wanted for name in self.numeric_names]],
            self.codes[np.array([name in wanted for name in self.levels], bool)],
            {name: own for name, own in self.levels.items() if name in wanted},
            self.orders,
            {name: own for name, own in self.others.items() if name in wanted},
            self.is_derived,
        )

    def column(self, name: str) -> Column:
        if name in self.levels:
            return Coded(self.codes[list(self.levels).index(name)], self.levels[name])
        return self.numbers[:, self.numeric_names.index(name)]

    def with_features(self, features: Mapping[str, Column], used: Collection[str]) -> Table:
        """With `features`, whose levels are in order, last, and without the `used` columns."""
        names = [name for name in self.names if name not in used]
        columns = {name: self.column(name) for name in names if name in self.levels} | {**features}
        texts = {name: each for name, each in columns.items() if isinstance(each, Coded)}
        numbers = [each for each in features.values() if isinstance(each, np.ndarray)]
        table = Table.of([*names, *features], np.column_stack([self.numbers, *numbers]), texts)
        table.orders = {**self.orders, **{k: table.levels[k] for k in features if k in texts}}
        table.is_derived = True
        return table


class Doubt(NamedTuple):
    """Rows that can't be decided, for one cause in one column."""

    column: str | None
    rows: Ints
    #: Words the cause for a row.
    reason: Callable[[int], str]
    #: Whether the rows have a probability all the same, so that only their label is withheld.
    is_scorable: bool = False


@dataclass(slots=True)
class Dataset:
    """Features, and the columns that have another role."""

    table: Table
    #: By the names in ROLES.
    roles: Mapping[str, Column] = field(default_factory=dict)
    #: The position of the first row in the whole input.
    start: int = 0
    #: In rows to score: the cells that their reader could not be sure of.
    doubts: Sequence[Doubt] = ()
    #: Whether the model's rows had subjects, and nothing tells whose these are.
    lacks_subjects: bool = False
    #: Set where the weights are those of the model's own column, which the request did not name.
    weight_kind: Literal["sampling"] | None = None
    notices: Sequence[Notice] = ()
    costs: CostColumns = field(default_factory=dict)
    #: Whether the rows were drawn with known chances, and those with no outcome are among them.
    is_drawn: bool = False
    #: Whether the model's thresholds are known to have been chosen on these rows.
    was_certified_on: bool = False

    def numbers(self, role: str) -> Floats | None:
        column = self.roles.get(role)
        assert not isinstance(column, Coded)
        return column

    def partitioned(self) -> Partitions[Dataset]:
        return InMemory(self.split())

    def split(self) -> list[Dataset]:
        return [
            Dataset(
                self.table.take(rows),
                {role: column[rows] for role, column in self.roles.items()},
                self.start + rows.start,
                costs={name: own[rows] for name, own in self.costs.items()},
            )
            for rows in cuts(len(self.table), len(self.table.names))
        ]
