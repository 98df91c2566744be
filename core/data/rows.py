"""Rows that have an outcome: the unit that every pass over the data works on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from logitd.core.arrays import Array, Floats, Ints, Mask


class Features(Protocol):
    """A Table before encoding, and a Design after it."""

    def take(self, rows: Ints | slice) -> Self: ...


X = TypeVar("X", bound=Features)
Encoded = TypeVar("Encoded", bound=Features)


@dataclass(slots=True)
class Rows(Generic[X]):
    x: X
    #: 1 for a positive row and -1 for a negative one.
    sign: Floats
    weights: Floats | None
    offset: Floats | None
    #: What splits and clusters go by: any of the roles in KEYS.
    keys: Mapping[str, Array]
    #: Where this part began in the input. It also tells the parts apart.
    start: int
    #: Positions in the input, once they no longer simply count up from `start`.
    kept: Ints | None = None

    def __len__(self) -> int:
        return len(self.sign)

    @property
    def positions(self) -> Ints:
        return np.arange(self.start, self.start + len(self)) if self.kept is None else self.kept

    @property
    def repeats(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def class_weights(self) -> Floats:
        """The total weight of the negative rows, and of the positive ones."""
        positive = self.sign > 0
        if self.weights is None:
            events = np.count_nonzero(positive)
            return np.array([len(self) - events, events], float)
        return np.array([self.weights @ ~positive, self.weights @ positive])

    def take(self, rows: Ints | slice) -> "Rows[X]":
        return Rows(
            self.x.take(rows),
            self.sign[rows],
            None if self.weights is None else self.weights[rows],
            None if self.offset is None else self.offset[rows],
            {name: key[rows] for name, key in self.keys.items()},
            self.start,
            self.positions[rows],
        )

    def with_features(self, x: Encoded) -> "Rows[Encoded]":
        return Rows(x, self.sign, self.weights, self.offset, self.keys, self.start, self.kept)

    def where(self, wanted: Mask) -> "Rows[X]":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))
