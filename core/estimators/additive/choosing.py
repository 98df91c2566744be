"""What a short scorecard leaves to the rows: each column's direction, and which columns to keep."""

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.rows import Rows
from logitd.core.estimators.additive.columns import Binned, BinnedColumn
from logitd.core.estimators.additive.monotone import isotonic
from logitd.core.estimators.additive.smooths import Smooth

# A column whose table adds less than this chi-square to the others' is worth nothing.
_LEAST_EVIDENCE = 0.5
# The tables change shape as others go, so they are refitted once this share of them has gone.
_SHARE_AT_ONCE = 0.25
# With so many rows of the rarer class, the tables' correlations count half.
_EVENTS_TO_TRUST = 1_000
_RIDGE = 1e-6


def direction_of(column: BinnedColumn, codes: Floats, sample: Rows[Binned]) -> int:
    """The way that the column's own event rates run, so that its points never contradict them."""
    rows, events = (
        np.bincount(codes.astype(np.intp), weights, len(column.shares))[: column.ordered, None]
        for weights in (sample.repeats, sample.repeats * (sample.sign > 0))
    )
    weights = rows.astype(float) + 1e-9
    rates = events / weights

    def misfit(way: int) -> float:
        return float((weights * (way * rates - isotonic(way * rates, weights)) ** 2).sum())

    return min((1, -1), key=misfit)


def is_one_bin(column: BinnedColumn, least_share: float) -> bool:
    """Whether all its rows but too few for a bin are alike, as with a rare flag."""
    has_own_bins = column.has_given_edges or (
        column.ordered and column.shares[column.ordered :].any()
    )
    return not has_own_bins and bool(1 - column.shares.max() < least_share)


def least_useful(
    mains: list[Smooth], is_fixed: list[bool], sample: Rows[Binned], variances: Floats, most: int
) -> list[Smooth]:
    """The next tables to drop on the way to `most`, by backward elimination.

    Each table is taken for one regressor whose coefficient is 1. Its Wald statistic is then what it
    adds to all the others, so of two columns that tell the same, only one goes. With few rows
    it is luck which, so there the correlations are shrunk, and a table's own strength counts more.
    """
    cells = sample.x.cells([each.axes for each in mains])
    effects = np.array([each.table().take(own) for each, own in zip(mains, cells, strict=True)])
    effects -= (effects @ variances / variances.sum())[:, None]
    information = effects * variances @ effects.T
    doubt = _EVENTS_TO_TRUST / (_EVENTS_TO_TRUST + sample.class_rows().min())
    sizes = information.diagonal() + _RIDGE
    # Two columns that are all but the same stay so.
    trust = 1 - doubt * (1 - (information**2 / np.outer(sizes, sizes)) ** 4)
    covariance = np.linalg.inv(trust * information + np.diag(_RIDGE * (sizes + 1)))
    coef, may_go, dropped = (
        covariance @ information.sum(axis=1),
        ~np.array(is_fixed),
        list[Smooth](),
    )
    while may_go.any() and (left := len(mains) - len(dropped)) > 1:
        evidence = np.where(may_go, coef**2 / covariance.diagonal(), np.inf)
        at = int(evidence.argmin())
        is_due = left > most and len(dropped) < _SHARE_AT_ONCE * (len(mains) - most / 2)
        if not is_due and evidence[at] >= _LEAST_EVIDENCE:
            break
        shares = covariance[at] / covariance[at, at]
        coef, covariance = coef - shares * coef[at], covariance - np.outer(shares, covariance[at])
        may_go[at] = False
        dropped.append(mains[at])
    return dropped
