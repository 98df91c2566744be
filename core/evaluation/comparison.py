"""Two models' AUCs on the same rows, by DeLong's paired test."""

import math

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats
from logitd.core.data.rows import Features, Rows
from logitd.core.evaluation.ranking import EXACT, Ranking, grid_steps
from logitd.core.inference.wald import Z_95, wald
from logitd.core.schema import Tolerant


class AucTest(Tolerant):
    auc_difference: float | None = Field(
        None, description="This model's less the other's, on rows that both score"
    )
    auc_difference_ci: tuple[float, float] | None = None
    z: float | None = None
    p_value: float | None = None


def compare_aucs[X: Features](
    rows: Rows[X], own: Floats, other: Floats, *, independent: bool
) -> AucTest:
    """`own` and `other` are the logits of `rows`."""
    both = ~np.isnan(own + other)
    sign, weights = rows.sign[both], rows.repeats[both]
    positive = sign > 0
    if positive.all() or not positive.any():
        return AucTest()
    gaps = _placements(own[both], sign, weights) - _placements(other[both], sign, weights)
    difference = float(np.average(gaps[positive], weights=weights[positive]))
    sizes = np.bincount(positive, weights)
    if not independent or sizes.min() <= 1:
        return AucTest(auc_difference=difference)
    squares = np.bincount(positive, weights * (gaps - difference) ** 2)
    error = math.sqrt((squares / (sizes * (sizes - 1))).sum())
    # Models that rank the rows alike differ by nothing, and leave no test.
    test = wald(difference, error if error > 1e-14 else 0)
    return AucTest(
        auc_difference=difference,
        auc_difference_ci=(difference - Z_95 * error, difference + Z_95 * error),
        z=test.z,
        p_value=test.p_value,
    )


def _placements(logits: Floats, sign: Floats, weights: Floats) -> Floats:
    ranking = Ranking.of(logits, sign, weights, EXACT)
    places = np.searchsorted(ranking.logits, grid_steps(logits, EXACT) * EXACT)
    return np.asarray(ranking.placements()[(sign > 0).astype(np.intp), places])
