"""Rows in the order of their scores: what the AUC, calibration and every curve are read from."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.solvers.likelihood import probability

#: Logits are rounded to a grid. The exact one keeps equal rows tied whatever a product's
#: rounding does; the binned one bounds the size of a ranking, however many rows it counts.
EXACT = 2.0**-38
BINNED = 2.0**-10


def grid_steps(logit: Floats, grid: float) -> Floats:
    reach = 8e6 if grid == EXACT else 50
    return np.asarray(np.rint(np.clip(logit, -reach, reach) / grid))


@dataclass
class Ranking:
    #: Distinct and rising.
    logits: Floats
    #: The weight of each class at each logit.
    negative: Floats
    positive: Floats

    @classmethod
    def of(cls, logit: Floats, sign: Floats, weights: Floats | None, grid: float) -> Ranking:
        steps = grid_steps(logit, grid)
        if weights is not None:
            return cls._sorted(steps * grid, weights * (sign < 0), weights * (sign > 0))
        # With the class in the lowest bit a plain sort does, at a third of an argsort's cost.
        keys = steps.astype(np.int64) << 1
        keys |= sign > 0
        keys.sort()
        positive = (keys & 1).astype(float)
        return cls._grouped((keys >> 1) * grid, 1 - positive, positive)

    @classmethod
    def _sorted(
        cls,
        logits: Floats,
        negative: Floats,
        positive: Floats,
        kind: Literal["stable"] | None = None,
    ) -> Ranking:
        order = np.argsort(logits, kind=kind)
        return cls._grouped(logits[order], negative[order], positive[order])

    @classmethod
    def _grouped(cls, logits: Floats, negative: Floats, positive: Floats) -> Ranking:
        first = np.ones(len(logits), bool)
        np.not_equal(logits[1:], logits[:-1], out=first[1:])
        tied = np.flatnonzero(~first)
        if len(tied) > len(first) // 8:
            starts = np.flatnonzero(first)
            return cls(
                logits[starts], *(np.add.reduceat(each, starts) for each in (negative, positive))
            )
        # A few ties among many rows: adding only those is several times faster.
        sums = negative[first], positive[first]
        for total, weights in zip(sums, (negative, positive), strict=True):
            np.add.at(total, tied - np.arange(1, len(tied) + 1), weights[tied])
        return cls(logits[first], *sums)

    def __add__(self, other: Ranking) -> Ranking:
        return self._sorted(
            np.concatenate([self.logits, other.logits]),
            np.concatenate([self.negative, other.negative]),
            np.concatenate([self.positive, other.positive]),
            kind="stable",  # Which merges two sorted runs in one sweep.
        )

    def binned(self) -> Ranking:
        return self._grouped(grid_steps(self.logits, BINNED) * BINNED, self.negative, self.positive)

    def divided(self, by: float) -> Ranking:
        return Ranking(self.logits, self.negative / by, self.positive / by)

    @cached_property
    def probabilities(self) -> Floats:
        return probability(self.logits)

    @cached_property
    def running(self) -> Floats:
        """The weight of each class below each logit, and at last in all."""
        result = np.zeros((2, len(self.logits) + 1))
        np.cumsum(self.negative, out=result[0, 1:])
        np.cumsum(self.positive, out=result[1, 1:])
        return result

    def below(self, probabilities: Floats) -> Floats:
        """The weight of each class that scores less than each of `probabilities`."""
        return self.running[:, np.searchsorted(self.probabilities, probabilities)]

    def auc(self) -> float:
        pairs = self.running[0, -1] * self.running[1, -1]
        ordered = self.positive @ self.running[0, :-1] + self.positive @ self.negative / 2
        return min(float(ordered / pairs), 1.0) if pairs > 0 else math.nan

    def placements(self) -> Floats:
        """At each logit, the share of the other class that a negative row, and a positive one,
        is ranked rightly against."""
        below = (self.running[:, :-1] + self.running[:, 1:]) / (2 * self.running[:, -1:])
        return np.array([1 - below[1], below[0]])

    def is_separated(self) -> bool:
        """Whether one cut parts the classes, or one is absent."""
        negative, positive = np.flatnonzero(self.negative > 0), np.flatnonzero(self.positive > 0)
        if not len(negative) or not len(positive):
            return True
        return bool(negative[-1] <= positive[0] or positive[-1] <= negative[0])

    def auc_error(self) -> float:
        """DeLong's standard error."""
        auc, (negatives, positives) = self.auc(), self.running[:, -1]
        if min(negatives, positives) <= 1:
            return math.nan
        beating, beaten = self.placements() - auc
        variance = self.positive @ beaten**2 / (positives * (positives - 1))
        return math.sqrt(variance + self.negative @ beating**2 / (negatives * (negatives - 1)))
