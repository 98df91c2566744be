"""A column of vectors, tags or objects. Its feature is a pre-validated score of their entries."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from logitd.core.arrays import Floats, Ints
from logitd.core.data.bags import Bags
from logitd.core.data.table import Doubt, Table
from logitd.core.errors import InputError, quoted
from logitd.core.features.inputs.base import LEAST_ROWS, CellKind, Derivation, Input, Training
from logitd.core.features.prevalidation import FoldedRows, WideDesign, sparse_ones
from logitd.core.features.vocabulary import (
    ABSENT,
    Effect,
    Index,
    Strong,
    hashes,
    strongest,
    with_absent,
)
from logitd.core.limits import Limits
from logitd.core.schema import Whole

MOST_ENTRIES = 200_000
_FIRST_SIZE = 0.5
# A row that has no known entry is decided only if so many training rows were like that.
_ROWS_OF_NOTHING_KNOWN = 20


class VectorInput(Input):
    kind: Literal["vector"] = "vector"
    entries: list[str] | None = Field(description="Null for lists of numbers, which go by place")
    effects: list[Effect] = Field(max_length=MOST_ENTRIES, description="Of one unit of each")
    usual: list[Effect] = Field(description="Each entry's deviation, or its usual size")
    rows: list[Whole]
    centre: Effect = Field(0, description="It is taken from every score")
    takes_unknown_entries: bool = False
    cells: ClassVar[CellKind] = "vectors"

    @model_validator(mode="after")
    def _fits(self) -> Self:
        named = self.effects if self.entries is None else self.entries
        if not len(named) == len(self.effects) == len(self.usual) == len(self.rows):
            raise ValueError("the entries don't match their effects or rows")
        return self

    @classmethod
    def learn(cls, training: Training) -> Iterator[Self]:
        for name in dict.fromkeys(training.options.vectors):
            rows, column = training.folded, training.gathered(name)
            if isinstance(column, Bags):
                found, scores = cls._of_bags(name, column.trimmed(), rows)
            else:
                found, scores = cls._of_matrix(name, column, rows)
            training.own_features[name] = rows.handed_out({name: scores})
            yield found

    @classmethod
    def _of_matrix(cls, name: str, matrix: Floats, rows: FoldedRows) -> tuple[Self, Floats]:
        is_gap = np.isnan(matrix).any(axis=1)
        if is_gap.all() or matrix.shape[1] > MOST_ENTRIES:
            message = (
                f"column {quoted(name)} needs whole vectors, of at most {MOST_ENTRIES:,} numbers"
            )
            raise InputError(message, "vectors")
        known = matrix[~is_gap] if is_gap.any() else matrix
        means, deviations = known.mean(axis=0), known.std(axis=0)
        # The average row has a length of 1, whatever the entries' units.
        scales = (
            np.where(deviations > 1e-12 * np.abs(means), deviations, np.inf) * len(means) ** 0.5
        )
        scaled = np.nan_to_num(((matrix - means) / scales).astype(np.float32), copy=False)
        ridge = rows.fitted(WideDesign(scaled), np.ones((len(means), 1)), _FIRST_SIZE)
        effects = ridge.coef.mean(axis=1) / scales
        found = cls(
            name=name,
            entries=None,
            effects=effects.tolist(),
            usual=deviations.tolist(),
            rows=[int(rows.counts @ ~is_gap)] * len(means),
            centre=means @ effects,
        )
        return found, np.where(is_gap, np.nan, ridge.scores)

    @classmethod
    def _of_bags(cls, name: str, bags: Bags, rows: FoldedRows) -> tuple[Self, Floats]:
        owners, values = (
            bags.owners(),
            np.ones(len(bags.entries)) if bags.values is None else bags.values,
        )
        counts = np.bincount(bags.entries, rows.counts[owners], len(bags.names)).astype(np.intp)
        kept = np.sort(
            np.argsort(-counts, kind="stable")[: min((counts >= LEAST_ROWS).sum(), MOST_ENTRIES)]
        )
        sizes = np.bincount(bags.entries, minlength=len(counts)).clip(1)
        usual = np.sqrt(np.bincount(bags.entries, values**2, len(counts)) / sizes).clip(1e-100)
        ones = WideDesign(sparse_ones(bags.starts, bags.entries, len(counts))[:, kept])
        scales = usual * max(len(values) / len(bags), 1) ** 0.5
        matrix = sparse_ones(bags.starts, bags.entries, len(counts), values / scales[bags.entries])
        ridge = rows.fitted_by_counts(WideDesign(matrix[:, kept]), ones, [(counts[kept], 0.5)])
        has_known = np.bincount(owners, (counts > LEAST_ROWS)[bags.entries], len(bags)) > 0
        found = cls(
            name=name,
            entries=[bags.names[at] for at in kept.tolist()],
            effects=[
                float(f"{each:.5g}") for each in (ridge.coef.mean(axis=1) / scales[kept]).tolist()
            ],
            usual=[float(f"{each:.3g}") for each in usual[kept].tolist()],
            rows=counts[kept].tolist(),
            takes_unknown_entries=((bags.sizes > 0) & ~has_known).sum() >= _ROWS_OF_NOTHING_KNOWN,
        )
        return found, ridge.scores

    @property
    def derived(self) -> Mapping[str, Sequence[str]]:
        return {self.name: [self.name]}

    @property
    def scores(self) -> Collection[str]:
        return self.derived

    @cached_property
    def _tables(self) -> tuple[Index, Floats]:
        return Index(hashes(self.entries or [])), with_absent(self.effects)

    def compact(self) -> Self:
        _ = self._tables
        return self.updated(entries=self.entries and [], effects=[], usual=[], rows=[])

    def check(self, limits: Limits) -> None:
        super().check(limits)
        limits.check_lengths(self.entries or (), f"an entry of {quoted(self.name)}")

    def derive(self, table: Table) -> Derivation:
        column, (index, effects) = table.others[self.name], self._tables
        if isinstance(column, Bags) and not len(column.entries):
            # No row has anything to tell its form by.
            return Derivation(
                {self.name: np.full(len(column), np.nan if self.entries is None else 0.0)}
            )
        if isinstance(column, Bags) != (self.entries is not None) or (
            isinstance(column, np.ndarray) and column.shape[1] != len(effects) - 1
        ):
            form = (
                "tags or objects"
                if self.entries is not None
                else f"lists of {len(effects) - 1} numbers"
            )
            raise InputError(f"column {quoted(self.name)} must hold {form}, as in training", "data")
        if isinstance(column, np.ndarray):
            return Derivation({self.name: column @ effects[:-1] - self.centre})
        column = column.trimmed()
        places, owners = index.places(hashes(column.names))[column.entries], column.owners()
        parts = effects[places] if column.values is None else effects[places] * column.values
        features = {self.name: np.bincount(owners, parts, len(column)).astype(float)}
        is_unknown = (np.bincount(owners, places != ABSENT, len(column)) == 0) & (column.sizes > 0)
        if self.takes_unknown_entries or not is_unknown.any():
            return Derivation(features)
        reason = "training had none of these entries"
        return Derivation(
            features, [Doubt(self.name, is_unknown.nonzero()[0], lambda _: reason, True)]
        )

    def strongest(self) -> Iterator[tuple[str, str, list[Strong]]]:
        effects = np.multiply(self.effects, self.usual)
        labels = self.entries or [f"[{at}]" for at in range(len(effects))]
        chosen = ((labels[at], self.rows[at], round(effects[at], 3)) for at in strongest(effects))
        yield self.name, "levels", [Strong(label=n, rows=rows, effect=e) for n, rows, e in chosen]

    def shown(self, table: Table, column: str, rows: Ints) -> Sequence[None]:
        return [None] * len(rows)
