"""A sample of large data, for work that gains little from more rows."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.rows import Features, Rows

_LEAST_ROWS = 10_000


@dataclass(frozen=True)
class Thinning:
    """A case-control sample: a rare class is thinned less, since its rows tell more."""

    #: The chance that a row is kept, for each class.
    chances: Floats
    seed: int

    @classmethod
    def of(cls, rows: Ints, wanted: int, seed: int) -> Self:
        """About `wanted` are kept, of so many rows of each class."""
        wanted = max(wanted, _LEAST_ROWS)
        shares = np.maximum(wanted / 2, wanted - rows[::-1])
        return cls(np.minimum(shares / rows, 1) if rows.sum() > wanted else np.ones(2), seed)

    @property
    def keeps_all(self) -> bool:
        return bool((self.chances == 1).all())

    def kept[X: Features](self, rows: Rows[X]) -> Rows[X]:
        if self.keeps_all:
            return rows
        draws = np.random.default_rng([self.seed, rows.start]).random(len(rows))
        return rows.where(draws < self._chance(rows))

    def _chance[X: Features](self, rows: Rows[X]) -> Floats:
        return self.chances.take(rows.sign > 0)

    def for_fitting[X: Features](self, sample: Rows[X]) -> Rows[X]:
        """An offset makes up for the classes' unequal chances, which keeps the likelihood valid."""
        shift = np.full(len(sample), math.log(self.chances[1] / self.chances[0]))
        offset = shift if sample.offset is None else shift + sample.offset
        return replace(sample, offset=offset) if shift[0] else sample

    def standing_for_all[X: Features](self, sample: Rows[X]) -> Rows[X]:
        return replace(sample, weights=sample.repeats / self._chance(sample))
