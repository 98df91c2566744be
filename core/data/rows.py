"""Rows that have an outcome: the unit that every pass over the data works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, Self

import numpy as np

from logitd.core.arrays import Array, Floats, Ints, Mask
from logitd.core.data.partitions import Partitions
from logitd.core.data.table import CostColumns
from logitd.core.options import WeightKind


class Features(Protocol):
    """A Table before encoding, and a Design after it."""

    def take(self, rows: Ints | slice) -> Self: ...


class _NoFeatures:
    def take(self, rows: Ints | slice) -> Self:
        return self


#: For work on the outcomes, weights and keys alone.
NO_FEATURES = _NoFeatures()


@dataclass(slots=True)
class Rows[X: Features]:
    x: X
    #: 1 for a positive row and -1 for a negative one. Among new rows, 0 for one with no outcome.
    sign: Floats
    weights: Floats | None
    offset: Floats | None
    #: What splits and clusters go by: any of the roles in KEYS.
    keys: Mapping[str, Array]
    #: Where this part began in the input. It also tells the parts apart.
    start: int
    #: Positions in the input, once they no longer simply count up from `start`.
    kept: Ints | None = None
    #: With trials, an input row becomes two: its events and its non-events, weighted by number.
    weight_kind: Literal[WeightKind, "trials"] | None = None
    costs: CostColumns = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.sign)

    @property
    def positions(self) -> Ints:
        return np.arange(self.start, self.start + len(self)) if self.kept is None else self.kept

    @property
    def repeats(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def has_counts(self) -> bool:
        return self.weight_kind in ("frequency", "trials")

    @property
    def counts(self) -> Floats:
        """How many observations each row is. A row with a sampling weight is one."""
        return self.repeats if self.has_counts else np.ones(len(self))

    @property
    def subjects(self) -> Array | None:
        """Whose row each is. Rows of one subject are alike, so together they tell less."""
        return self.keys.get("groups", self.keys.get("cluster"))

    def first_of_input_row(self) -> Mask:
        """Leaves out the later of the rows that came from one input row."""
        if not self.has_counts:
            return np.ones(len(self), bool)
        return np.diff(self.positions, prepend=-1) > 0

    def input_rows(self) -> int:
        return int(np.count_nonzero(self.first_of_input_row()))

    def class_rows(self) -> Ints:
        """How many rows are negative, and how many positive."""
        events = np.count_nonzero(self.sign > 0)
        return np.array([len(self) - events, events])

    def class_weights(self) -> Floats:
        """The total weight of the negative rows, and of the positive ones."""
        if self.weights is None:
            return self.class_rows().astype(float)
        positive = self.sign > 0
        return np.array([self.weights @ ~positive, self.weights @ positive])

    def take(self, rows: Ints | slice) -> Rows[X]:
        return Rows(
            self.x.take(rows),
            self.sign[rows],
            None if self.weights is None else self.weights[rows],
            None if self.offset is None else self.offset[rows],
            {name: key[rows] for name, key in self.keys.items()},
            self.start,
            self.positions[rows],
            self.weight_kind,
            {name: own[rows] for name, own in self.costs.items()},
        )

    def with_features[Encoded: Features](self, x: Encoded) -> Rows[Encoded]:
        return Rows(
            x,
            self.sign,
            self.weights,
            self.offset,
            self.keys,
            self.start,
            self.kept,
            self.weight_kind,
            self.costs,
        )

    def with_weights(self, weights: Floats) -> Rows[X]:
        """Rows whose weight is zero are left out."""
        return replace(self, weights=weights).where(weights > 0)

    def where(self, wanted: Mask) -> Rows[X]:
        return self if wanted.all() else self.take(np.flatnonzero(wanted))


def key_names[X: Features](parts: Partitions[Rows[X]]) -> set[str]:
    return set(parts.each(lambda rows: list(rows.keys))[0])


def joined_rows[X: Features](parts: Sequence[Rows[X]], x: X) -> Rows[X]:
    """The rows of `parts` as one. `x` holds their features, joined already."""
    first = parts[0]
    offsets = [part.offset for part in parts if part.offset is not None]
    has_weights = any(part.weights is not None for part in parts)
    return Rows(
        x,
        np.concatenate([part.sign for part in parts]),
        np.concatenate([part.repeats for part in parts]) if has_weights else None,
        np.concatenate(offsets) if offsets else None,
        {name: np.concatenate([part.keys[name] for part in parts]) for name in first.keys},
        first.start,
    )
