"""Merge bins: down to a scorecard's few, and where neighbours don't differ."""

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.errors import InputError, quoted
from logitd.core.estimators.additive.columns import BinnedColumn
from logitd.core.estimators.additive.smooths import LevelBasis, Smooth, averaged

# On the logit: neighbours this close are always joined, and those this far apart never.
_SAME = 0.02
_DIFFERENT = 0.07
# In between a curve's are joined while the rows can't tell them apart, by this chi-square.
# Pairs are many, so that their errors would add up.
_CHI_SQUARE = 1.0
_MOST_RUNS = 512


def merge_to(most: int | None, least_share: float, column: BinnedColumn, smooth: Smooth) -> None:
    """Average the basis within the best groups. Its prior is then frozen, since groups that were
    chosen by the outcome would inflate it."""
    effect, information = smooth.table()[:, 0], smooth.information[:, 0] + 1e-6
    order = np.arange(column.ordered) if column.ordered else np.argsort(effect, kind="stable")
    apart, shares = int(np.count_nonzero(column.shares[len(order) :])), column.shares[order]
    room = len(order) if most is None else min(most - apart, len(order))
    if column.has_given_edges or (room == len(order) and shares.min() >= least_share):
        return
    if room < min(len(order), 2):
        raise InputError(
            f"the gaps and special values of {quoted(column.bins.column)} take {apart} of its "
            f"{most} bins, which leaves none to tell its amounts apart: "
            f"raise `max_bins` to {apart + 2}",
            "shapes",
        )
    groups = column.merged + room
    # The search is quadratic, so very many levels first go into runs of like effect.
    runs = np.arange(len(order)) * min(_MOST_RUNS, len(order)) // len(order)
    means = averaged(effect[order, None], runs, information[order])[:, 0]
    masses, sizes = (np.bincount(runs, each).astype(float) for each in (information[order], shares))
    groups[order] = _best_segments(means, masses, room, _are_thick(sizes, least_share))[runs]
    column.merged = np.unique(groups, return_inverse=True)[1]
    smooth.kinds = None
    if isinstance(smooth.left, LevelBasis):
        _merge_levels(smooth, column.merged, column.shares)
    else:
        smooth.left = averaged(smooth.left, column.merged, column.shares)[column.merged]


def _are_thick(shares: Floats, least: float) -> Mask:
    """By start and end: whether that stretch holds enough of the rows to be a bin."""
    running = np.cumsum(np.append(0, shares))
    return np.asarray(running - running[:, None] >= min(least, running[-1]) - 1e-12)


def _merge_levels(smooth: Smooth, groups: Ints, shares: Floats) -> None:
    """A group's mean coefficient takes the place of its levels', and has that mean's variance."""
    totals = np.bincount(groups, shares)
    weights = shares / np.maximum(totals, 1e-300)[groups]
    smooth.left = (np.eye(len(totals)) - totals)[groups]
    smooth.coef = np.bincount(groups, weights * smooth.coef).astype(float)
    smooth.spectra = np.bincount(groups, weights**2).astype(float)[None]


def _best_segments(effect: Floats, weights: Floats, most: int, allowed: Mask) -> Ints:
    """The groups of neighbours with the least weighted squared error, by dynamic programming."""
    sums, masses = (np.cumsum(np.append(0, each)) for each in (effect * weights, weights))
    spans = masses - masses[:, None]
    gains = np.where(
        allowed & (spans > 0), (sums - sums[:, None]) ** 2 / np.where(spans > 0, spans, 1), -np.inf
    )
    best, starts = gains[0], []
    for _ in range(most - 1):
        totals = best[:, None] + gains
        if totals[:, -1].max() == -np.inf:
            break
        starts.append(totals.argmax(axis=0))
        best = totals.max(axis=0)
    cuts, end = np.zeros(len(effect), np.intp), len(effect)
    for start in reversed(starts):
        end = start[end]
        cuts[end] = 1
    return np.cumsum(cuts)


def joined_neighbours(lines: Floats, information: Floats, ordered: int) -> Ints:
    """Groups of the first `ordered` of a table's `lines`, each of lines that are about equal."""
    cuts = np.ones(len(lines), np.intp)
    floored = information + information.mean()
    shares, totals = floored / floored.sum(axis=1, keepdims=True), information.sum(axis=1).tolist()
    different = _DIFFERENT if lines.shape[1] == 1 else _SAME
    first, run = 0, totals[0]
    for at in range(1, ordered):
        distance = float(shares[at] @ (lines[at] - lines[first]) ** 2)
        run += totals[at]
        # Bins that `merge_to` made one must stay one.
        is_merged = np.abs(lines[at] - lines[at - 1]).max() < 1e-9
        if (
            is_merged
            or distance < _SAME**2
            or (distance < different**2 and distance * run < _CHI_SQUARE)
        ):
            cuts[at] = 0
        else:
            first, run = at, totals[at]
    return np.cumsum(cuts) - 1
