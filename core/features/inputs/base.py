"""What every kind of input provides.

Terms, bins and drift know only features, and a feature is a number or a category. So an input
either is a feature, or derives some from the caller's columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypedDict

import numpy as np

from logitd.core.arrays import Floats, Ints, with_nulls
from logitd.core.data.bags import Bags
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.splits import with_inner_folds
from logitd.core.data.table import GAP, Coded, Column, Doubt, Other, Table
from logitd.core.features.prevalidation import FoldedRows
from logitd.core.features.summary import ColumnSummary, summary_of
from logitd.core.features.vocabulary import Strong
from logitd.core.limits import Limits
from logitd.core.options import FitOptions
from logitd.core.schema import Notice, Strict

#: How a reader must read a column's cells.
CellKind = Literal["numbers", "levels", "text", "dates", "vectors"]
OwnFeatures = Callable[[Rows[Table]], Mapping[str, Column]]
GAP_REASON = "missing value"
#: A text or an unseen level may be of any length, and is repeated for each of its reasons.
LONGEST_SHOWN = 1_000
#: A model keeps no word or tag that fewer training rows had.
LEAST_ROWS = 3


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
    def folded(self) -> FoldedRows:
        """For inputs that learn from the outcome. `parts` then have their inner folds too."""
        self.parts = with_inner_folds(self.parts, self.options.seed)
        return FoldedRows.of(self.parts)

    def gathered(self, name: str) -> Other:
        """All rows of a column that holds neither numbers nor levels."""
        parts: list[Any] = self.parts.each(lambda rows: rows.x.others[name])
        return Bags.joined(parts) if isinstance(parts[0], Bags) else np.concatenate(parts)

    @cached_property
    def summary(self) -> ColumnSummary:
        return self.parts.total(partial(summary_of, options=self.options, limits=self.limits))


class Derivation(NamedTuple):
    features: Mapping[str, Column]
    doubts: Sequence[Doubt] = ()


class Word(TypedDict):
    word: str
    #: To its text's score.
    contribution: float


def shown_cells(column: Column, rows: Ints) -> Sequence[float | str | None]:
    if isinstance(column, Coded):
        codes = column.codes[rows].tolist()
        return [None if at == GAP else str(column.levels[at])[:LONGEST_SHOWN] for at in codes]
    return with_nulls(column[rows])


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
    def columns(self) -> list[str]:
        """The caller's columns that it stands for."""
        return [self.name]

    @property
    def reads(self) -> list[str]:
        """Those, and any others that it looks at."""
        return self.columns

    @property
    def derived(self) -> Mapping[str, Sequence[str]]:
        """The features that it gives, each with the columns that it comes from."""
        return {}

    def kinds_of_features(self) -> Iterator[tuple[str, CellKind]]:
        return ((name, "numbers") for name in self.derived)

    def derive(self, table: Table) -> Derivation:
        """Reads its columns' cells, and finds the rows that training says nothing about."""
        return Derivation({})

    @property
    def unwatched(self) -> Collection[str]:
        """Its features that move with the calendar, so that drift counts only their gaps."""
        return ()

    @property
    def drift_edges(self) -> dict[str, list[float]]:
        """For its features whose deciles would not suit later rows."""
        return {}

    @property
    def level_rows(self) -> dict[str, str]:
        """For a score that an unseen level withholds: the feature that counts the level's rows."""
        return {}

    @property
    def scores(self) -> Collection[str]:
        """Its features that are pre-validated, and so a little noisier in training than later."""
        return ()

    @property
    def amounts(self) -> Collection[str]:
        """Its features that are fitted or counted, so that no value of theirs is a code."""
        return self.derived

    def strongest(self) -> Iterator[tuple[str, str, list[Strong]]]:
        """For `/effects`: each column, and its strongest "words" or "levels"."""
        return iter(())

    def shown(self, table: Table, column: str, rows: Ints) -> Sequence[float | str | None]:
        """For reasons: those rows' cells."""
        return shown_cells(table.column(column), rows)

    def words(self, table: Table, rows: Ints, moves: Floats) -> list[list[Word]] | None:
        """For reasons: what in each of those rows pushed it most the way that it moved."""
        return None

    def compact(self) -> Self:
        """A copy for a server, which need only score."""
        return self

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
