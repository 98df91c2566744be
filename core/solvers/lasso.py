"""The Newton step under an L1 penalty, by an active-set search over the coefficients' signs.

Coordinate descent would need a compiled inner loop. This needs a few linear solves.
"""

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.solvers.curvature import FullCurvature, Solve

# A little damping keeps the system solvable when the active columns are dependent. It shortens
# the step and does not move the optimum, where the step is zero.
_DAMPING = 1e-10


class LassoStep:
    """Minimises g'd + d'(H + diag(l2))d / 2 + l1'|coef + d| over d."""

    def __init__(self, curvature: FullCurvature, columns: Ints, l1: Floats, l2: Floats) -> None:
        self._curvature, self._l1 = curvature, l1
        self._ridge = l2 + _DAMPING * curvature.diagonal()
        self._free = np.zeros(len(l1), bool)
        self._free[columns] = True
        self._solved: tuple[bytes, Solve] | None = None

    def __call__(self, coef: Floats, gradient: Floats) -> Floats:
        at, slope = coef.copy(), gradient.copy()
        active = self._free & ((at != 0) | (self._l1 == 0))
        signs = np.sign(at)
        for _ in range(100 + 10 * len(coef)):
            move = -self._solver(active)(slope + self._l1 * signs)
            crossing = active & (self._l1 > 0) & ((at + move) * signs < 0)
            if crossing.any():
                move, stopped = self._up_to_zero(at, move, slope, crossing)
                active &= ~stopped
            at += move
            slope += self._times(move)
            if not crossing.any():
                entering = self._entering(slope, active)
                if not len(entering):
                    break
                active[entering], signs[entering] = True, -np.sign(slope[entering])
        return at - coef

    def _times(self, vector: Floats) -> Floats:
        return self._curvature.times(vector) + self._ridge * vector

    def _solver(self, active: Mask) -> Solve:
        key = active.tobytes()
        if self._solved is None or self._solved[0] != key:
            self._solved = key, self._curvature.solver(np.flatnonzero(active), self._ridge)
        return self._solved[1]

    def _up_to_zero(
        self, at: Floats, move: Floats, slope: Floats, crossing: Mask
    ) -> tuple[Floats, Mask]:
        """A move that changes no sign, and the coefficients that it leaves at zero."""
        if (crossing & (at == 0)).any():
            return np.zeros_like(move), crossing & (at == 0)
        clipped = np.where(crossing, -at, move)
        penalty_change = self._l1 @ (np.abs(at + clipped) - np.abs(at))
        if clipped @ (slope + self._times(clipped) / 2) + penalty_change < 0:
            return clipped, crossing
        reach = np.where(crossing, -at / np.where(crossing, move, 1), np.inf)
        first = reach == reach.min()
        return np.where(first, -at, move * reach.min()), first

    def _entering(self, slope: Floats, active: Mask) -> Ints:
        """The zero coefficients that most want to move."""
        candidates = np.flatnonzero(self._free & ~active & (np.abs(slope) > self._l1 * (1 + 1e-10)))
        pull = np.abs(slope[candidates]) / self._l1[candidates]
        return candidates[np.argsort(-pull)[: max(32, int(active.sum()))]]
