"""Pairs of columns: their coarser bins, their bases, and the search for those that matter."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.partitions import in_threads
from logitd.core.data.rows import Rows
from logitd.core.estimators.additive.columns import Axis, Binned, BinnedColumn
from logitd.core.estimators.additive.effective import Clustering
from logitd.core.estimators.additive.passes import ROWS_FOR_THREADS
from logitd.core.estimators.additive.priors import PAIR_KINDS, pair_spectra
from logitd.core.estimators.additive.smooths import Smooth, averaged

_COARSE_BINS = 30
#: Only so many columns, those of largest effect, are searched for pairs.
SCREENED_COLUMNS = 32
# In nats. The k-th best of M candidates needs this much evidence beyond log(M / k).
_EVIDENCE = 0.5
# That is lenient, as suits a table that has pairs. So first the mean Bayes factor must show that it
# has any. In noise it passes 20 with a chance of at most 1 in 20, by Markov's inequality.
_FACTOR_FOR_ANY = 20
# That is worked out with care, for so many of the best pairs and so many coefficients of each.
_CONFIRMED, _JOINT_SIZE = 8, 48
# How far bins and centres follow the rows' information, and not their number. Tuned on real tables.
_BINS_BY_INFORMATION, _CENTRE_BY_INFORMATION = 0.6, 0.7
# Along a side, a frequent value takes up at most this much of the distance that goes by rows.
_LONGEST_STEP = 0.2
# A steep curve adds up to twice that distance. One that moves less than half a logit adds less.
_BY_STEEPNESS, _FLAT_CURVE = 2, 0.5
# The variance that a gap or a frequent value has of its own, where the whole walk has about 1/3.
_OWN_BIN_VARIANCE = 0.05
# A new pair starts above the scale of its best evidence, since a scale falls faster than it rises.
_HEAD_START = 3


@dataclass(frozen=True)
class PairSide:
    """A column as a side of its pairs: the eigenvectors of a prior over its coarse bins."""

    axis: Axis
    basis: Floats
    #: The eigenvalues, over the largest.
    spectrum: Floats
    is_monotone: bool


def pair_side(column: BinnedColumn, own: Smooth) -> PairSide:
    """`own` is the column's own smooth, as fitted so far."""
    shares, information = column.shares, own.information[:, 0] / own.information.sum()
    if column.ordered:
        mass = shares + _BINS_BY_INFORMATION * (information - shares)
        groups, kernel = _brownian_kernel(column, own.table()[: column.ordered, 0], mass)
    else:
        rank = np.argsort(np.argsort(-np.bincount(column.merged, shares), kind="stable"))
        groups = np.minimum(rank[column.merged], _COARSE_BINS)
        kernel = np.eye(groups.max() + 1)
    mass = np.bincount(groups, shares + _CENTRE_BY_INFORMATION * (information - shares))
    centring, root = np.eye(len(mass)) - mass, np.sqrt(mass)
    kernel = centring @ kernel @ centring.T
    values, vectors = np.linalg.eigh(kernel * root * root[:, None])
    kept = values > max(1e-7 * values[-1], 1e-12)
    basis = kernel @ (vectors[:, kept] * root[:, None]) / values[kept]
    # LAPACK's signs are arbitrary, and a result must not depend on them.
    basis *= np.where(np.sqrt(np.arange(len(basis)) + 1) @ basis < 0, -1, 1)
    axis = Axis(own.axes[0].column, len(basis), groups)
    return PairSide(axis, basis, values[kept] / values[-1], column.direction != 0)


def _brownian_kernel(column: BinnedColumn, effect: Floats, mass: Floats) -> tuple[Ints, Floats]:
    """Coarse bins and a random walk over them. Distance grows with `mass`, and with `effect`."""
    n, merged = column.ordered, column.merged[: column.ordered]
    steps, steepness = np.minimum(mass[: n - 1] + mass[1:n], _LONGEST_STEP), np.abs(np.diff(effect))
    steps = steps / (steps.sum() or 1) + _BY_STEEPNESS * steepness / (steepness.sum() + _FLAT_CURVE)
    place = np.append(0, np.cumsum(steps))
    place /= place[-1] or 1
    cuts = np.diff(column.merged) > 0
    if cuts[: n - 1].sum() >= _COARSE_BINS and not column.has_given_edges:
        slots = (
            (np.bincount(merged, place) / np.bincount(merged))[merged] * (_COARSE_BINS - 1e-9) // 1
        )
        is_spike = np.isin(np.arange(n), column.spikes)
        cuts[: n - 1] &= (np.diff(slots) > 0) | is_spike[1:] | is_spike[:-1]
    groups = np.append(0, np.cumsum(cuts))
    place = averaged(place[:, None], groups[:n], mass[:n])[:, 0]
    weights = np.bincount(groups[:n], mass[:n] + 1e-12)
    centring = np.eye(len(place)) - weights / weights.sum()
    kernel = np.pad(centring @ -np.abs(place[:, None] - place) @ centring.T, (0, len(mass) - n))
    own = np.append(groups[column.spikes], np.arange(len(place), len(kernel)))
    kernel[own, own] += _OWN_BIN_VARIANCE
    return groups, kernel


def pair_smooth(one: PairSide, other: PairSide, scale: float, design_effect: float) -> Smooth:
    """Products of the sides' bases, whose variances multiply. It has a rough and a smooth scale."""
    bases, spectra = [], []
    for side, partner in ((one, other), (other, one)):
        # With a constant on the other side, a table can rise in a monotone column by itself.
        constants = int(partner.is_monotone or not len(side.spectrum))
        bases.append(np.pad(side.basis, ((0, 0), (0, constants)), constant_values=1))
        spectra.append(np.append(side.spectrum, [1] * constants))
    return Smooth(
        (one.axis, other.axis),
        bases[0],
        bases[1],
        pair_spectra(*spectra),
        np.full(2, scale),
        PAIR_KINDS,
        design_effect,
    )


def find_pairs(
    sides: list[PairSide],
    smooths: list[Smooth],
    sample: Rows[Binned],
    residuals: Floats,
    clustering: Clustering,
    most: int,
) -> list[Smooth]:
    """New pairs, up to `most` in all."""
    have = {smooth.axes for smooth in smooths if smooth.is_pair}
    screened = sorted(
        (side for side in sides if len(side.spectrum)), key=lambda side: side.axis.column
    )
    candidates = [
        pair for pair in combinations(screened, 2) if (pair[0].axis, pair[1].axis) not in have
    ]
    if most <= len(have) or not candidates:
        return []
    axes = [(side.axis,) for side in screened]
    coarse = dict(zip((side.axis for side in screened), sample.x.cells(axes), strict=True))
    # The score's own variance, which is below the information where rows are fitted closely.
    squares = residuals**2 / sample.repeats
    scales = 4.0 ** np.arange(6) / smooths[0].information.sum()

    def design_effect(pair: tuple[PairSide, PairSide]) -> float:
        return clustering.design_effect(side.axis for side in pair)

    def by_cell(pair: tuple[PairSide, PairSide]) -> tuple[Floats, Floats]:
        """The score in each cell, on the scale of independent rows, and its variance."""
        one, other = pair
        cells = coarse[one.axis] * other.axis.size + coarse[other.axis]
        shape = one.axis.size, other.axis.size
        sums, spreads = (
            np.bincount(cells, each, math.prod(shape)).reshape(shape)
            for each in (residuals, squares)
        )
        return sums / design_effect(pair) ** 0.5, np.asarray(spreads, float)

    def evidence(pair: tuple[PairSide, PairSide]) -> tuple[float, float]:
        return _rough_evidence(*pair, *by_cell(pair), scales)

    found = (
        in_threads(evidence, candidates)
        if len(sample) > ROWS_FOR_THREADS
        else list(map(evidence, candidates))
    )
    ranked = sorted(range(len(candidates)), key=lambda at: -found[at][0])
    if not have:
        best = [candidates[at] for at in ranked[:_CONFIRMED]]
        joint = [_joint_evidence(*pair, *by_cell(pair), scales) for pair in best]
        # With more candidates than events, the best lie where the normal approximation flatters.
        crowding = max(len(candidates) / sample.class_weights().min(), 1)
        if np.logaddexp.reduce(joint) < math.log(_FACTOR_FOR_ANY * crowding * len(candidates)):
            return []
    return [
        pair_smooth(*candidates[at], _HEAD_START * found[at][1], design_effect(candidates[at]))
        for rank, at in enumerate(ranked, len(have) + 1)
        if rank <= most
        and found[at][0] > _EVIDENCE + math.log((len(candidates) + len(have)) / rank)
    ]


def _rough_evidence(
    one: PairSide, other: PairSide, sums: Floats, spreads: Floats, scales: Floats
) -> tuple[float, float]:
    """The best log Bayes factor and its scale, with the coefficients taken as independent."""
    score = (one.basis.T @ sums @ other.basis).ravel()
    variances = np.outer(scales, np.outer(one.spectrum, other.spectrum))
    spread = 1 + variances * (one.basis.T**2 @ spreads @ other.basis**2).ravel()
    found = (score**2 * variances / spread - np.log(spread)).sum(axis=1) / 2
    return float(found.max()), float(scales[found.argmax()])


def _joint_evidence(
    one: PairSide, other: PairSide, sums: Floats, spreads: Floats, scales: Floats
) -> float:
    """The same with their covariance. Where two columns are alike, the rows lie along the table's
    diagonal, and many coefficients repeat the same evidence."""
    prior = np.outer(one.spectrum, other.spectrum)
    left, right = np.unravel_index(np.argsort(-prior, axis=None)[:_JOINT_SIZE], prior.shape)
    basis = one.basis[:, None, left] * other.basis[None, :, right] * prior[left, right] ** 0.5
    basis = basis.reshape(sums.size, -1)
    information, rotation = np.linalg.eigh(basis.T * spreads.ravel() @ basis)
    score, spread = sums.ravel() @ basis @ rotation, 1 + np.outer(scales, information)
    return float((score**2 * scales[:, None] / spread - np.log(spread)).sum(axis=1).max() / 2)
