"""A table of effects as a basis and its prior, and the basis of one column."""

from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np

from logitd.core.arrays import Array, Floats, Ints
from logitd.core.estimators.additive.columns import Axis, BinnedColumn
from logitd.core.estimators.additive.effective import Clustering
from logitd.core.estimators.additive.priors import CURVE_KINDS, FIRST_SCALE, FLAT, curve_spectra

_ONE = np.ones((1, 1))
_LEAST_VARIANCE = 1e-12
# Up to so many levels, one product with a written-out basis is the faster.
_FEW_LEVELS = 64
# Squared steps on the logit that add up to less than this are noise, and leave the cosines even.
_FLAT_CURVE = 0.05
# A new basis keeps the old effect as if so many times the rows had shown it.
_KEEPING = 10


@dataclass(frozen=True)
class LevelBasis:
    """The matrix diag(diagonal) + outer(column, row), which is never written out.

    A category's centred indicators have this form, and so do their transpose and their squares.
    """

    diagonal: Floats
    column: Floats
    row: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row), len(self.row)

    @property
    def T(self) -> LevelBasis:
        return LevelBasis(self.diagonal, self.row, self.column)

    def __pow__(self, power: Literal[2]) -> LevelBasis:
        crossed = self.diagonal + 2 * self.column * self.row
        return LevelBasis(self.diagonal * crossed, self.column**2, self.row**2)

    def __matmul__(self, other: Floats) -> Floats:
        return np.asarray(
            (self.diagonal * other.T).T + np.multiply.outer(self.column, self.row @ other)
        )

    def __getitem__(self, rows: Ints) -> Floats:
        result = np.outer(self.column[rows], self.row)
        result[np.arange(len(rows)), rows] += self.diagonal[rows]
        return result


Basis = Floats | LevelBasis


@dataclass(eq=False)
class Smooth:
    """The table is `left @ coef @ right.T`, and the prior variances are `scales @ spectra`."""

    axes: tuple[Axis, ...]
    left: Basis
    right: Floats
    spectra: Floats
    scales: Floats
    #: Each scale's kind. None where the scales are not learned.
    kinds: Ints | None
    #: How many times noisier its estimate is than on independent rows. Its variances are learned
    #: that much smaller, which shrinks it as the true noise calls for.
    design_effect: float = 1.0
    coef: Floats = field(init=False)
    #: The sum of the rows' variances in each cell, as last seen.
    information: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.coef = np.zeros(self.spectra.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], len(self.right)

    @property
    def is_pair(self) -> bool:
        return len(self.axes) == 2

    def variances(self) -> Floats:
        return np.asarray(self.scales @ self.spectra + _LEAST_VARIANCE)

    def table(self, coef: Floats | None = None) -> Floats:
        coef = self.coef if coef is None else coef
        return np.asarray(self.left @ coef.reshape(self.left.shape[1], -1) @ self.right.T)

    def gradient(self, cells: Floats) -> Floats:
        """From sums by cell to sums by coefficient."""
        return np.asarray((self.left.T @ cells @ self.right).ravel())

    def diagonal(self, cells: Floats) -> Floats:
        return np.asarray(self.left.T**2 @ cells @ self.right**2).ravel()


def spans_of(smooths: list[Smooth]) -> list[slice]:
    """Where each smooth's coefficients lie among all."""
    return [slice(*ends) for ends in pairwise([0, *accumulate(len(each.coef) for each in smooths)])]


def coefficients_of(smooths: list[Smooth]) -> Floats:
    return np.concatenate([smooth.coef for smooth in smooths])


def ridge_of(smooths: list[Smooth]) -> Floats:
    """Each coefficient's prior precision."""
    return 1 / np.concatenate([smooth.variances() for smooth in smooths])


def baseline_smooth(start: float) -> Smooth:
    smooth = Smooth((), _ONE, _ONE, _ONE, np.array([FLAT]), None)
    smooth.coef[0] = start
    return smooth


def column_smooth(at: int, column: BinnedColumn, clustering: Clustering) -> Smooth:
    """A category has an indicator for each level; a number, a line, cosines and a few of those."""
    shares = column.shares
    basis: Basis
    if column.ordered:
        basis, spectra = _curve_basis(column, np.zeros(column.ordered))
    else:
        spectra = np.ones((1, len(shares)))
        basis = LevelBasis(spectra[0], spectra[0], -shares)
        basis = basis if len(shares) > _FEW_LEVELS else basis[np.arange(len(shares))]
    axes, kinds = (Axis(at, len(shares)),), CURVE_KINDS[: len(spectra)]
    noise = clustering.design_effect(axes)
    return Smooth(
        axes, basis, _ONE, spectra, np.full(len(kinds), FIRST_SCALE / noise), kinds, noise
    )


def _curve_basis(column: BinnedColumn, effect: Floats) -> tuple[Floats, Floats]:
    """The cosines run faster where `effect` is steep, so that a step costs few of them."""
    shares, n = column.shares, column.ordered
    within = shares[:n] / (shares[:n].sum() or 1)
    steepness = np.diff(effect) ** 2
    place = np.append(0, np.cumsum(1 + n * steepness / (steepness.sum() + _FLAT_CURVE)))
    place = (place * (n - 1) / (place[-1] or 1) + 0.5) / n
    k = np.arange(1.0, n if n > 2 else 1)
    line = column.means / (np.abs(column.means).max() or 1)
    curves = np.column_stack([line, 2**0.5 * np.cos(np.pi * np.outer(place, k))])
    curves -= within @ curves
    curves[:, 0] /= np.sqrt(within @ curves[:, 0] ** 2) or np.inf
    own = np.append(column.spikes, n + np.flatnonzero(shares[n:]))
    basis = np.zeros((len(shares), curves.shape[1] + len(own)))
    basis[:n, : curves.shape[1]] = curves
    basis[own, curves.shape[1] + np.arange(len(own))] = 1
    basis -= shares @ basis
    return basis, curve_spectra(len(k), len(own))


def adapt_to_effect(smooth: Smooth, column: BinnedColumn) -> None:
    """Give a number the basis that suits its effect so far, and keep that effect."""
    effect, weights = smooth.table()[:, 0], _KEEPING * smooth.information[:, 0]
    smooth.left = basis = _curve_basis(column, effect[: column.ordered])[0]
    system = basis.T * weights @ basis + np.diag(1 / smooth.variances())
    smooth.coef = np.asarray(np.linalg.solve(system, basis.T @ (weights * effect)), float)


def averaged(rows: Floats, groups: Ints, weights: Array) -> Floats:
    """The weighted mean of `rows` in each group."""
    order, weights = np.argsort(groups, kind="stable"), weights + 1e-15
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    sums = np.add.reduceat((rows * weights[:, None])[order], starts)
    return np.asarray(sums / np.bincount(groups, weights)[:, None])
