"""Rows that have an outcome: the unit that every pass over the data works on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from core.arrays import Array, Floats, Ints, Mask
from core.design import Design
from core.parts import cuts
from core.table import Table

X = TypeVar("X", Table, Design)


@dataclass(slots=True)
class Rows(Generic[X]):
    x: X
    #: 1 for a positive row and -1 for a negative one.
    sign: Floats
    weights: Floats | None
    offset: Floats | None
    #: What splits and clusters go by: any of cluster, groups, time, fold_ids.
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

    def with_features(self, x: Design) -> "Rows[Design]":
        return Rows(x, self.sign, self.weights, self.offset, self.keys, self.start, self.kept)

    def where(self, wanted: Mask) -> "Rows[X]":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))


Sample = Rows[Table]
Block = Rows[Design]


def logits(block: Block, coef: Floats) -> Floats:
    result = block.x.times(coef)
    if block.offset is not None:
        result += block.offset
    return result


def joined(blocks: list[Block]) -> Block:
    """The blocks as one."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    offsets = [block.offset for block in blocks if block.offset is not None]
    design = replace(
        first.x,
        dense=np.concatenate([block.x.dense for block in blocks]),
        index=np.concatenate([block.x.index for block in blocks], axis=1),
    )
    return Rows(
        design,
        np.concatenate([block.sign for block in blocks]),
        np.concatenate([block.repeats for block in blocks]),
        np.concatenate(offsets) if offsets else None,
        {name: np.concatenate([block.keys[name] for block in blocks]) for name in first.keys},
        first.start,
    )


def regrouped(blocks: list[Block]) -> list[Block]:
    """The same rows in fewer blocks, of the usual size."""
    size = sum(map(len, blocks))
    count = len(cuts(size, blocks[0].x.head + len(blocks[0].x.factors)))
    groups = np.array_split(np.arange(len(blocks)), min(count, len(blocks)))
    return [joined([blocks[i] for i in group]) for group in groups]
