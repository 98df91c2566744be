"""An approximate Hessian for tens of thousands of coefficients.

Only the few hundred that the data determine (the head) get a Gram matrix, from an importance
sample. The others (the tail) get the exact diagonal, and L-BFGS makes up for the rest.
"""

import math
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.partitions import InMemory
from logitd.core.data.rows import Rows
from logitd.core.estimators.additive.columns import Binned
from logitd.core.estimators.additive.smooths import Basis, Smooth, spans_of
from logitd.core.solvers.curvature import Solve
from logitd.core.solvers.linalg import factorise

# The Gram matrix costs the square of this, and about 30 drawn rows determine each coefficient.
_HEAD, _DRAWS = 300, 10_000
# A coefficient is in the head only if its prior variance times its information is above this.
_HEAD_FROM = 0.3
_PROBES = 2
_JITTER = 1e-5
# Drawing and single precision save no time on so few, and would make their order matter.
_FEW_ROWS = 100
# Pairs' tails overlap each other too, which the probes don't see. This did best on real tables.
_PAIR_TAIL = 0.75


class Preconditioner:
    def __init__(
        self,
        smooths: list[Smooth],
        sample: Rows[Binned],
        variances: Floats,
        random: np.random.Generator,
        effort: int,
    ) -> None:
        """`variances` are those of the sample's rows, with their weights."""
        self._smooths, self._spans = smooths, spans_of(smooths)
        self._diagonal = np.concatenate([each.diagonal(each.information) for each in smooths])
        prior = np.concatenate([each.variances() for each in smooths])
        weight = prior * self._diagonal
        first = np.argsort(-weight, kind="stable")[: _HEAD * effort]
        self.head = np.sort(first[weight[first] > _HEAD_FROM])
        #: For each smooth: its place in the head, and the table of each of its coefficients there.
        self.head_tables = dict(
            zip(smooths, map(self._head_of, smooths, self._spans, strict=True), strict=True)
        )
        # Random functions from each smooth's tail show how much of it the head explains away.
        probes = np.sqrt(prior) * random.choice([-1, 1], (_PROBES, len(prior)))
        probes[:, self.head] = 0
        gram, size = self._gram(sample, variances, probes, _DRAWS * effort), len(self.head)
        self._block, self._cross, self._probed = (
            gram[:size, :size],
            gram[:size, size:],
            gram.diagonal()[size:],
        )
        # A slightly larger diagonal keeps the matrix positive definite despite single precision.
        # Half the exact diagonal is its floor, for a rare bin that no drawn row fell in.
        np.fill_diagonal(
            self._block,
            np.maximum(self._block.diagonal() * (1 + _JITTER), self._diagonal[self.head] / 2),
        )
        self._solved: _Solved | None = None

    @property
    def information(self) -> float:
        return float(self._diagonal[0])

    def _head_of(self, smooth: Smooth, span: slice) -> tuple[slice, Floats]:
        place = slice(*np.searchsorted(self.head, [span.start, span.stop]).tolist())
        left, right = np.divmod(self.head[place] - span.start, smooth.right.shape[1])
        return place, smooth.left.T[left][:, :, None] * smooth.right.T[right, None, :]

    def _gram(self, sample: Rows[Binned], variances: Floats, probes: Floats, draws: int) -> Floats:
        """Of the head and the probes."""
        # Chances in powers of two, so that rounding errors don't change which rows are drawn.
        chances = sample.repeats * 2 ** np.round(np.log2(variances / sample.repeats + 1e-12))
        times = np.diff(np.ceil(np.cumsum(chances) * (draws / chances.sum()) - 0.5), prepend=0)
        drawn = np.flatnonzero(times)
        weights = times[drawn] * (variances[drawn] / chances[drawn] + 1e-12)
        kind: type[np.floating] = np.float32
        if len(sample) <= _FEW_ROWS:
            drawn, kind = np.arange(len(sample)), np.float64
            weights = variances + 1e-12 * sample.repeats
        roots = np.sqrt(weights / weights.sum()).astype(kind)
        size, tables = len(self.head), []
        for at, (smooth, span) in enumerate(zip(self._smooths, self._spans, strict=True)):
            place, own = self.head_tables[smooth]
            probed = np.array([smooth.table(probe[span]) for probe in probes])
            for start, found in ((place.start, own), (size + _PROBES * at, probed)):
                tables.append((at, start, found.reshape(-1, math.prod(smooth.shape)).astype(kind)))

        def of_rows(rows: Ints) -> Floats:
            cells = sample.x.take(drawn[rows]).cells([smooth.axes for smooth in self._smooths])
            design = np.empty((size + _PROBES * len(self._smooths), len(rows)), kind)
            for at, start, found in tables:
                found.take(cells[at], 1, design[start : start + len(found)], "clip")
            design *= roots[rows]
            return np.asarray(np.dot(design, design.T), float)

        stretches = np.array_split(np.arange(len(drawn)), math.ceil(len(drawn) / 2_500))
        return InMemory(stretches).total(of_rows) * self.information

    def with_stiffness(self, extra: Floats) -> Self:
        """A copy with more curvature in the head."""
        other = copy(self)
        other._block, other._solved = self._block + extra, None
        return other

    def _solved_for(self, ridge: Floats) -> _Solved:
        if self._solved is None or self._solved.ridge is not ridge:
            block = self._block + np.diag(ridge[self.head])
            inverse = factorise(block, np.arange(len(block))).inverse
            self._solved = _Solved(ridge, inverse, 1 / (self._diagonal + ridge))
        return self._solved

    def solver(self, columns: Ints | None, ridge: Floats | None) -> Solve:
        assert ridge is not None
        _, inverse, tail = self._solved_for(ridge)

        def solve(vector: Floats) -> Floats:
            result = vector * tail
            result[self.head] = inverse @ vector[self.head]
            return result

        return solve

    def degrees_of_freedom(self, ridge: Floats) -> Floats:
        """Each coefficient's effective degrees of freedom."""
        _, inverse, tail = self._solved_for(ridge)
        explained = (
            (self._cross * (inverse @ self._cross)).sum(axis=0).reshape(-1, _PROBES).sum(axis=1)
        )
        own = np.clip(
            1 - explained / (self._probed.reshape(-1, _PROBES).sum(axis=1) + 1e-30), 0.05, 1
        )
        own *= [_PAIR_TAIL if each.is_pair else 1 for each in self._smooths]
        degrees: Floats = (
            self._diagonal * tail * np.repeat(own, [len(each.coef) for each in self._smooths])
        )
        degrees[self.head] = 1 - inverse.diagonal() * ridge[self.head]
        return degrees

    def errors(self, smooth: Smooth, basis: Basis, ridge: Floats) -> Floats:
        """The posterior deviations of `basis` times a column's coefficients."""
        _, inverse, tail = self._solved_for(ridge)
        place, span = self.head_tables[smooth][0], self._spans[self._smooths.index(smooth)]
        in_head, others = self.head[place] - span.start, tail[span].copy()
        others[in_head] = 0
        joint = (inverse[place, place] @ basis.T[in_head] * basis.T[in_head]).sum(axis=0)
        return np.asarray(np.sqrt(np.maximum(joint, 0) + basis**2 @ others))


class _Solved(NamedTuple):
    ridge: Floats
    inverse: Floats
    tail: Floats
