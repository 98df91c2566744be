"""What every kind of input provides.

Terms, bins and drift know only features, and a feature is a number or a category. So an input
either is a feature, or derives some from the caller's columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar, Literal, NamedTuple, Self

from logitd.core.arrays import Floats
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.table import Column, Doubt, Table
from logitd.core.features.summary import ColumnSummary, summary_of
from logitd.core.limits import Limits
from logitd.core.options import FitOptions
from logitd.core.schema import Notice, Strict

#: How a reader must read a column's cells.
CellKind = Literal["numbers", "levels"]
OwnFeatures = Callable[[Rows[Table]], Mapping[str, Column]]
GAP_REASON = "missing value"


@dataclass
class Training:
    """What inputs are learned from."""

    parts: Partitions[Rows[Table]]
    options: FitOptions
    limits: Limits
    notices: list[Notice] = field(default_factory=list)
    #: By input: the training rows' features, where those differ from what a new row would get.
    own_features: dict[str, OwnFeatures] = field(default_factory=dict)

    @cached_property
    def summary(self) -> ColumnSummary:
        return self.parts.total(partial(summary_of, options=self.options, limits=self.limits))


class Derivation(NamedTuple):
    features: Mapping[str, Column]
    doubts: Sequence[Doubt] = ()


class Input(Strict, ABC):
    """An input is stored with its model, so its fields are all that it learned."""

    name: str
    cells: ClassVar[CellKind]
    is_feature: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def learn(cls, training: Training) -> Iterator[Self]:
        """The inputs of this kind that the training rows and the options call for."""

    @property
    def column(self) -> str | None:
        """The caller's column that it stands for. None if it only combines others."""
        return self.name

    @property
    def derived(self) -> Mapping[str, Sequence[str]]:
        """The features that it gives, each with the columns that it comes from."""
        return {}

    def derive(self, table: Table) -> Derivation:
        """Reads its columns' cells, and finds the rows that training says nothing about."""
        return Derivation({})

    @property
    def unwatched(self) -> Collection[str]:
        """Its features that move with the calendar, so that drift counts only their gaps."""
        return ()

    def attributed(self, table: Table, moves: Mapping[str, Floats]) -> Iterator[tuple[str, Floats]]:
        """For reasons: shares out among its columns what its features add to each row's logit."""
        for feature, columns in self.derived.items():
            yield from ((column, moves[feature] / len(columns)) for column in columns)

    @property
    def takes_unknown(self) -> bool:
        """Whether a row with a value that it doesn't know still gets a probability."""
        return False

    def check(self, limits: Limits) -> None:
        limits.check_lengths([self.name], "a column's name")
