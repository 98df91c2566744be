"""Make rows tell the learner as much as they really do.

The learner sets each prior's variance as if every unit of weight were an independent row. Left to
that, it would take the noise of one heavy row, or of one subject's many rows, for a sure effect.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from logitd.core.arrays import Array, Floats, Ints
from logitd.core.data.dependence import numbered_subjects
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Features, Rows
from logitd.core.estimators.additive.columns import Axis, Binning


@dataclass(frozen=True)
class ClassScales:
    """Sampling weights, scaled so that each class weighs its effective number of rows (Kish).

    An offset makes up for the change in the odds (King and Zeng's prior correction). Where only
    a share of one class was kept, the fit is then that of the same rows with no weights.
    """

    #: What the negative rows' weights are divided by, and the positive ones'.
    divisors: Floats

    @classmethod
    def of[X: Features](cls, parts: Partitions[Rows[X]]) -> Self:
        def sums(rows: Rows[X]) -> Floats:
            return np.array([np.bincount(rows.sign > 0, rows.repeats**k, 2) for k in (1, 2)])

        weights, squares = parts.total(sums)
        return cls(squares / weights)

    def applied[X: Features](self, rows: Rows[X]) -> Rows[X]:
        shift = np.full(len(rows), math.log(self.divisors[0] / self.divisors[1]))
        return replace(
            rows,
            weights=rows.repeats / self.divisors.take(rows.sign > 0),
            offset=shift if rows.offset is None else rows.offset + shift,
        )

    def undone[X: Features](self, rows: Rows[X]) -> Floats:
        """The weights that the rows had."""
        return rows.repeats * self.divisors.take(rows.sign > 0)


@dataclass(frozen=True)
class Clustering:
    """How alike a subject's rows are. It makes a table's estimate noisier by a design effect.

    That is 1 + (m - 1) times the correlation within subjects of the outcome, times that of the
    table's columns, where m is the usual subject's size (Scott and Holt, 1982). So a column that
    is fixed for each subject, and could tell them apart, learns as if from one row of each.
    """

    #: m - 1 times the outcome's correlation.
    excess: float
    #: Each column's correlation.
    correlations: list[float]

    @classmethod
    def of(cls, binning: Binning) -> Self:
        parts, columns = binning.parts, binning.columns
        if binning.sample.subjects is None:
            return cls(0, [0] * len(columns))
        weights, counts = parts.gather(lambda rows: rows.repeats), parts.gather(lambda r: r.counts)
        subjects = numbered_subjects(parts.gather(lambda rows: np.asarray(rows.subjects)), counts)
        if subjects is None:
            return cls(0, [0] * len(columns))
        within = _WithinSubjects(subjects, weights, weights**2 / counts)
        codes = np.concatenate(parts.each(lambda rows: rows.x.codes), axis=1)
        return cls(
            within.companions * within.correlation(parts.gather(lambda rows: rows.sign)),
            [
                within.correlation(own) if column.ordered else within.agreement(own, column.shares)
                for column, own in zip(columns, codes, strict=True)
            ],
        )

    def design_effect(self, axes: Iterable[Axis]) -> float:
        return 1 + self.excess * math.prod(self.correlations[axis.column] for axis in axes)


class _WithinSubjects:
    """Averages over the pairs of rows that share a subject."""

    def __init__(self, subjects: Ints, weights: Floats, self_pairs: Floats) -> None:
        """`self_pairs` is the weight of each observation paired with itself, which is left out."""
        self._subjects, self._weights, self._self_pairs = subjects, weights, self_pairs
        self._pairs = max(self._products(subjects, np.ones(len(weights))), 1e-300)
        #: How many others of its subject a row has, on average.
        self.companions = self._pairs / float(self_pairs.sum())

    def _products(self, sets: Ints, values: Floats) -> float:
        sums = np.bincount(sets, self._weights * values)
        return float(sums @ sums - self._self_pairs @ values**2)

    def correlation(self, values: Array) -> float:
        centred = values - np.average(values, weights=self._weights)
        variance = float(np.average(centred**2, weights=self._weights))
        covariance = self._products(self._subjects, centred) / self._pairs
        return min(max(covariance / variance, 0), 1) if variance > 1e-12 else 0

    def agreement(self, codes: Array, shares: Floats) -> float:
        """The same for a category: Fleiss's kappa."""
        cells = np.unique(self._subjects * len(shares) + codes, return_inverse=True)[1]
        same, by_chance = self._products(cells, np.ones(len(codes))) / self._pairs, shares @ shares
        return min(max(float((same - by_chance) / (1 - by_chance + 1e-12)), 0), 1)
