"""Cholesky factors for which a dependent column is a normal case."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitd.core.arrays import Floats, Ints, without

# A Gram matrix holds about 15 digits. A column counts as a combination of earlier ones when
# less than this share of its sum of squares is its own.
ALIASED = 1e-12
# Below this share too few digits are left to fit by, and the rows must be asked.
DOUBTFUL = 1e-9
# Row weights make a Hessian worse than its Gram matrix, so solvers allow one digit more.
SINGULAR = 1e-13


@dataclass
class Factor:
    """The inverse of a symmetric matrix, on those of its columns that are independent."""

    columns: Ints
    dependent: Ints
    #: `root.T @ root` is the inverse on `columns`.
    root: Floats
    size: int

    def solve(self, right: Floats) -> Floats:
        """The solution that is zero outside `columns`."""
        result = np.zeros(right.shape)
        result[self.columns] = self.root.T @ (self.root @ right[self.columns])
        return result

    @cached_property
    def inverse(self) -> Floats:
        result = np.zeros((self.size, self.size))
        result[self.columns[:, None], self.columns] = self.root.T @ self.root
        return result

    def is_far_from_singular(self, matrix: Floats) -> bool:
        inflation = self.root**2 @ matrix.diagonal()[self.columns]
        return not len(self.dependent) and bool(inflation.max(initial=0) < 1 / DOUBTFUL)

    def log_determinant(self) -> float:
        return -2 * float(np.log(self.root.diagonal()).sum())

    def null_space(self, matrix: Floats) -> Floats:
        """For each dependent column, the combination of columns that is zero."""
        basis = -self.solve(matrix[:, self.dependent])
        basis[self.dependent, np.arange(len(self.dependent))] = 1
        return basis


def factorise(matrix: Floats, columns: Ints, tolerance: float = SINGULAR) -> Factor:
    """Factorise `matrix` on `columns`, leaving out any that depends on those before it."""
    factor = _factorise(matrix, columns, tolerance, at_once=len(columns))
    if len(factor.dependent) < 2:
        return factor
    # A nearly dependent column can make later ones look so. Then only the first is sure to be.
    basis = factor.null_space(matrix)
    left_over = np.einsum("ij,ij->j", basis, matrix @ basis)
    if (left_over <= 10 * tolerance * (matrix.diagonal() @ basis**2)).all():
        return factor
    return _factorise(matrix, columns, tolerance, at_once=1)


def _factorise(matrix: Floats, columns: Ints, tolerance: float, at_once: int) -> Factor:
    kept = columns[matrix.diagonal().take(columns) > 0]
    while True:
        part = matrix.take(kept, axis=0).take(kept, axis=1)
        scale = part.diagonal() ** -0.5
        part *= scale
        part *= scale[:, None]
        root, shift = _inverse_root(part, tolerance)
        # A row's squared norm is the size of the combination that comes nearest to its
        # column, over what that leaves unexplained: so rounding in either is allowed for.
        independent = np.einsum("ij,ij->i", root, root) * max(tolerance, 10 * shift) < 1
        if independent.all():
            dependent = columns[:0] if len(kept) == len(columns) else without(columns, kept)
            return Factor(kept, dependent, root * scale, len(matrix))
        kept = np.delete(kept, np.flatnonzero(~independent)[:at_once])


def _inverse_root(matrix: Floats, tolerance: float) -> tuple[Floats, float]:
    """The inverse Cholesky factor, and what had to be added to the diagonal to get it."""
    shift = 0.0
    while True:
        try:
            lower = np.linalg.cholesky(matrix + shift * np.eye(len(matrix)) if shift else matrix)
        except np.linalg.LinAlgError:
            shift = 4 * shift or tolerance / 20
        else:
            return _invert_lower(np.asarray(lower, np.float64)), shift


def _invert_lower(lower: Floats) -> Floats:
    """NumPy has no triangular inverse, and SciPy's holds the GIL. Halving does it in products."""
    half = len(lower) // 2
    if half <= 24:
        return np.asarray(np.linalg.inv(lower), np.float64)
    result = np.zeros_like(lower)
    first = result[:half, :half] = _invert_lower(lower[:half, :half])
    second = result[half:, half:] = _invert_lower(lower[half:, half:])
    result[half:, :half] = -second @ (lower[half:, :half] @ first)
    return result
