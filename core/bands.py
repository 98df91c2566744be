"""Three-way labels, and the band that follows from costs."""

import numpy as np

from core.arrays import Floats, Ints
from core.options import Band, ByCosts

LABELS = ("negative", "undecided", "positive")


def decide(band: Band, probabilities: Floats) -> Ints:
    """Each row's index into LABELS. A row with no probability is undecided."""
    up = np.inf if band.up is None else band.up
    down = -np.inf if band.down is None else band.down
    return np.add(probabilities >= up, ~(probabilities < down), dtype=np.intp)


def fixed_band(thresholds: Band | ByCosts) -> Band:
    if isinstance(thresholds, Band):
        return thresholds
    costs = thresholds.costs
    up, down = 1 - costs.undecided / costs.false_positive, costs.undecided / costs.false_negative
    if down >= up:
        up = down = 1 / (1 + costs.false_negative / costs.false_positive)
    return Band(up=up, down=down)
