"""Array types, and the few helpers that every module shares."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]
Array = NDArray[Any]


def finite(value: float) -> float | None:
    """JSON has no NaN or Infinity, so an undefined number is None."""
    return float(value) if math.isfinite(value) else None


def ratio(part: float, whole: float) -> float | None:
    return finite(part / whole) if whole > 0 else None


def with_nulls(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]


def without(columns: Ints, unwanted: Ints) -> Ints:
    """Keeps the order, unlike `np.setdiff1d`."""
    return columns[~np.isin(columns, unwanted)]


def dot(left: Floats, right: Floats) -> Floats:
    """`@` holds the GIL when its result is small, and `np.dot` copies a strided matrix."""
    product: Floats = np.dot(left, right) if left.flags.forc and right.flags.forc else left @ right
    return product


def take_rows(matrix: Floats, rows: Ints) -> Floats:
    """Copy rows along the matrix's own memory order, which is several times faster."""
    if matrix.strides[0] < matrix.strides[1]:
        return matrix.T[:, rows].T
    return matrix.take(rows, axis=0)


def quantiles(values: Floats, weights: Floats | None, shares: Floats) -> Floats:
    """R's default quantiles of `values`, each repeated as often as its weight says."""
    if weights is None:
        return np.quantile(values, shares)
    order = np.argsort(values)
    # Weights that average below 1 can't be counts; only their proportions matter.
    repeats = np.cumsum(weights[order]) / min(1.0, float(weights.mean()))
    position = shares * (repeats[-1] - 1)
    below = np.floor(position)
    ranks = np.searchsorted(repeats, [below, below + 1], side="right")
    low, high = values[order[np.minimum(ranks, len(values) - 1)]]
    return np.asarray(low + (position - below) * (high - low))
