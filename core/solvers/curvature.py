"""A Hessian in the two shapes that data comes in: tall and wide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.solvers.linalg import Factor, factorise

Solve = Callable[[Floats], Floats]


@dataclass(slots=True)
class Hessian:
    matrix: Floats
    _factored: tuple[Ints, Factor] | None = None

    @property
    def information(self) -> float:
        """The sum of the rows' variances."""
        return float(self.matrix[0, 0])

    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def times(self, vector: Floats) -> Floats:
        return np.asarray(self.matrix @ vector)

    def factor(self, columns: Ints) -> Factor:
        if self._factored is None or self._factored[0] is not columns:
            self._factored = columns, factorise(self.matrix, columns)
        return self._factored[1]

    def solver(self, columns: Ints, ridge: Floats | None) -> Solve:
        """Solves (H + diag(ridge)) x = b on `columns`."""
        if ridge is None:
            return self.factor(columns).solve
        return _solver_of(self.matrix[columns[:, None], columns], columns, ridge)


@dataclass(slots=True)
class WideHessian:
    """H = rows.T @ rows, never formed: with more columns than rows it is the larger of the two."""

    rows: Floats

    @property
    def information(self) -> float:
        return float(self.rows[:, 0] @ self.rows[:, 0])

    def diagonal(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", self.rows, self.rows))

    def times(self, vector: Floats) -> Floats:
        return np.asarray((self.rows @ vector) @ self.rows)

    def solver(self, columns: Ints, ridge: Floats | None) -> Solve:
        ridge = np.zeros(self.rows.shape[1]) if ridge is None else ridge
        slopes = columns[columns > 0]
        part = self.rows[:, columns]
        # Woodbury's identity divides by the ridge, so it needs one that is more than rounding.
        if len(slopes) <= len(part) or (ridge < 1e-8 * self.diagonal())[slopes].any():
            return _solver_of(part.T @ part, columns, ridge)
        return self._woodbury(slopes, ridge[slopes], has_intercept=len(slopes) < len(columns))

    def _woodbury(self, slopes: Ints, ridge: Floats, has_intercept: bool) -> Solve:
        # The intercept has no ridge. Centring the other columns takes it out of the system.
        ones = self.rows[:, 0]
        means = ones @ self.rows[:, slopes] / self.information * has_intercept
        centred = self.rows[:, slopes] - np.outer(ones, means)
        inner = np.eye(len(ones)) + (centred / ridge) @ centred.T
        solve_inner = factorise(inner, np.arange(len(ones))).solve

        def solve(right: Floats) -> Floats:
            result = np.zeros(len(right))
            shrunk = (right[slopes] - means * right[0]) / ridge
            result[slopes] = shrunk - solve_inner(centred @ shrunk) @ centred / ridge
            result[0] = has_intercept * right[0] / self.information - means @ result[slopes]
            return result

        return solve


class Curvature(Protocol):
    """What preconditions a descent: a Hessian, or something that resembles one."""

    @property
    def information(self) -> float: ...

    def solver(self, columns: Ints, ridge: Floats | None) -> Solve: ...


#: The lasso needs a Hessian's products too.
FullCurvature = Hessian | WideHessian


def _solver_of(part: Floats, columns: Ints, ridge: Floats) -> Solve:
    part.flat[:: len(part) + 1] += ridge[columns]
    factor = factorise(part, np.arange(len(part)))
    factor.columns = columns[factor.columns]
    return factor.solve
