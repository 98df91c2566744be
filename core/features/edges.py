"""Choose numbers' edges. Each is the roundest number in a stretch between two of the values."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.rounding import greatest_alike

DECILES = 10
# A row within the noise of an edge costs as much as four rows between the edge and its decile.
_SCORE_NOISE, _THIN_SHARE, _CROWDING_COST = 0.1, 0.08, 4
_NONE = np.empty((2, 0))


def choose_edges(stretches: Sequence[Floats]) -> list[list[float]]:
    """For each column, `stretches` has the values below its edges and those that they may reach."""
    # One call serves all columns, since its cost is mostly fixed.
    low, high = np.concatenate([_NONE, *stretches], axis=1)
    rounded = greatest_alike(low)  # Each of `low` stays below its edge in single precision too.
    found = iter(roundest(np.where(rounded < high, rounded, low), high).tolist())
    return [sorted(set(islice(found, each.shape[1]))) for each in stretches]


def near_deciles(ordered: Floats) -> Floats:
    """Stretches for counting rows. `ordered` is a sorted sample. Few values each get a bin."""
    steps, reach = (ordered[1:] > ordered[:-1]).nonzero()[0], 0
    if len(steps) >= DECILES:
        deciles = np.arange(1, DECILES) * len(ordered) // DECILES
        steps, reach = steps.take(steps.searchsorted(deciles), mode="clip"), len(ordered) // 50
    return ordered.take([steps - reach, steps + 1 + reach], mode="clip") if len(steps) else _NONE


def between_lumps(ordered: Floats) -> Floats:
    """The same for a score on the logit that later rows will have a little more exactly.

    An edge goes to the nearest place where few rows lie, so that this moves few across it.
    """
    if not len(ordered):
        return _NONE
    grid = np.linspace(ordered[0], ordered[-1], 200)[1:-1]
    before, after = (ordered.searchsorted(grid + reach) for reach in (-_SCORE_NOISE, _SCORE_NOISE))
    is_thin = after - before <= _THIN_SHARE * len(ordered)
    if not is_thin.any():
        return _NONE
    deciles = np.arange(1, DECILES)[:, None] * len(ordered) / DECILES
    costs = np.abs((before + after) / 2 - deciles) + _CROWDING_COST * (after - before)
    places, last = [], 0
    for place in np.unique(np.where(is_thin, costs, np.inf).argmin(axis=1)):
        # A bin between two lumps would hold only their tails, which are what changes.
        if min(before[place] - last, len(ordered) - after[place]) >= _THIN_SHARE * len(ordered):
            places.append(place)
            last = int(after[place])
    edges = grid[places]
    return np.array([edges - _SCORE_NOISE / 4, edges + _SCORE_NOISE / 4])


def fine_stretches(values: Floats, counts: Floats, bins: int) -> Floats:
    """Stretches for fitting a curve: at even shares of the rows and of the range, half each.

    `values` are distinct and rising. A frequent one counts as one share, and so gets a bin.
    """
    if len(values) <= bins:
        return np.array([values[:-1], values[1:]])
    share = counts.sum() / bins
    for _ in range(8 if counts.max() > share else 0):
        share = np.minimum(counts, share).sum() / bins
    # A long tail has few rows, but is often where risk changes. Its last values may be wild.
    trim = len(values) // 200
    room = np.gradient(np.clip(values, values[trim], values[-1 - trim]))
    mass = np.minimum(counts / share + bins * room / room.sum(), 1)
    slots = (np.cumsum(mass) - mass / 2) * (bins / mass.sum()) // 1
    beside_frequent = np.maximum(counts[1:], counts[:-1]) >= share
    cuts = np.flatnonzero((np.diff(slots) > 0) | beside_frequent)
    # An edge may move a quarter of the way into the bins beside it, to where a rounder number lies.
    reach = (np.diff(cuts, prepend=-1, append=len(values) - 1) - 1) // 4
    is_free = ~beside_frequent[cuts]
    return values.take([cuts - reach[:-1] * is_free, cuts + 1 + reach[1:] * is_free])


def in_order(columns: Floats) -> list[Floats]:
    """Each row of `columns` sorted, without its gaps."""
    return [column[: column.searchsorted(np.inf)] for column in np.sort(columns)]


def roundest(low: Floats, high: Floats) -> Floats:
    """The numbers of fewest digits that are above `low`, and at most `high`."""
    powers = np.floor(np.log10(high - low)) + np.arange(3, -2, -1)[:, None]
    up, down = 10.0 ** np.clip(-powers, 0, 300), 10.0 ** np.clip(powers, 0, 300)
    near = np.floor((low / 2 + high / 2) * up / down + 0.5 + 1e-9) * down / up
    fits = (low < near) & (near <= high)
    best = np.where(fits.any(axis=0), near[fits.argmax(axis=0), np.arange(len(low))], high)
    return best + 0.0  # Not minus zero.


def range_means(starts: list[float], values: Floats, counts: Floats) -> Floats:
    """The mean value in each range. Its start stands in for that of an empty one."""
    ranges = len(starts) + 1
    at = np.searchsorted(starts, values, side="right")
    rows, means = np.bincount(at, counts, ranges), np.array([*starts[:1], *starts] or [0], float)
    means[0] = math.nextafter(means[0], -math.inf)
    np.divide(np.bincount(at, counts * values, ranges), rows, means, where=rows > 0)
    return means
