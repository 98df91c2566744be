"""Rows in the order of their scores: what the AUC, calibration and every curve are read from."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.partitions import InMemory, cuts
from logitd.core.data.rows import Rows
from logitd.core.features.design import Design
from logitd.core.solvers.descent import descend, likelihood_objective
from logitd.core.solvers.likelihood import probability
from logitd.core.solvers.loop import Run
from logitd.core.solvers.problem import Problem

#: Logits are rounded to a grid. The exact one keeps equal rows tied whatever a product's
#: rounding does; the binned one bounds the size of a ranking, however many rows it counts.
EXACT = 2.0**-38
BINNED = 2.0**-10


@dataclass
class Ranking:
    #: Distinct and rising.
    logits: Floats
    #: The weight of each class at each logit.
    negative: Floats
    positive: Floats

    @classmethod
    def of(cls, logit: Floats, sign: Floats, weights: Floats | None, grid: float) -> "Ranking":
        reach = 8e6 if grid == EXACT else 50
        steps = np.rint(np.clip(logit, -reach, reach) / grid)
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
    ) -> "Ranking":
        order = np.argsort(logits, kind=kind)
        return cls._grouped(logits[order], negative[order], positive[order])

    @classmethod
    def _grouped(cls, logits: Floats, negative: Floats, positive: Floats) -> "Ranking":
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

    def __add__(self, other: "Ranking") -> "Ranking":
        return self._sorted(
            np.concatenate([self.logits, other.logits]),
            np.concatenate([self.negative, other.negative]),
            np.concatenate([self.positive, other.positive]),
            kind="stable",  # Which merges two sorted runs in one sweep.
        )

    def divided(self, by: float) -> "Ranking":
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

    def auc_error(self) -> float:
        """DeLong's standard error."""
        auc, (negatives, positives) = self.auc(), self.running[:, -1]
        if min(negatives, positives) <= 1:
            return math.nan
        beaten = (self.running[0, :-1] + self.negative / 2) / negatives - auc
        beating = 1 - auc - (self.running[1, :-1] + self.positive / 2) / positives
        variance = self.positive @ beaten**2 / (positives * (positives - 1))
        return math.sqrt(variance + self.negative @ beating**2 / (negatives * (negatives - 1)))

    def calibration(self) -> tuple[float, float]:
        """The intercept and slope of a logistic fit of the outcome on the logit."""
        negative, positive = np.flatnonzero(self.negative > 0), np.flatnonzero(self.positive > 0)
        if not len(negative) or not len(positive):
            return math.nan, math.nan
        if negative[-1] <= positive[0] or positive[-1] <= negative[0]:
            return math.nan, math.nan  # Separated.
        blocks = [
            Rows(_line(self.logits[rows]), np.full(len(rows), sign), weights[rows], None, {}, 0)
            for sign, weights, found in (
                (-1.0, self.negative, negative),
                (1.0, self.positive, positive),
            )
            for rows in (found[part] for part in cuts(len(found), 1))
        ]
        problem = Problem.of(InMemory(blocks), np.arange(2))
        objective = likelihood_objective(problem)
        start = objective.evaluate(np.array([0.0, 1.0]), with_curvature=True)
        if not start.loss < problem.event_rate_loss():
            start = objective.evaluate(problem.plain_start(), with_curvature=True)
        last = Run(descend(objective, start, 1e-12)).until(200)
        intercept, slope = last.finished if last.reached else (math.nan, math.nan)
        return float(intercept), float(slope)


def _line(logits: Floats) -> Design:
    return Design(logits[:, None], np.zeros(1), np.ones(1), np.empty((0, len(logits)), np.intp), ())
