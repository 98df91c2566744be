"""Natural cubic splines, spanning the same space as R's `ns`."""

import numpy as np

from core.arrays import Floats, quantiles


def choose_knots(values: Floats, weights: Floats | None, degrees: int) -> list[float]:
    """The ends of the range, and even quantiles between them. Ties leave fewer."""
    knots = quantiles(values, weights, np.linspace(0, 1, degrees + 1))
    knots[0], knots[-1] = values.min(), values.max()
    return list(np.unique(knots).tolist())


class Spline:
    """Column j is the spline that is 1 at knot j + 1 and 0 at the others.

    So a coefficient is the logit at its knot less that at the first, and the columns are well
    conditioned however the knots are spaced. Past the end knots they go on as straight lines.
    """

    def __init__(self, knots: list[float]) -> None:
        self._origin, self._span = knots[0], knots[-1] - knots[0]
        self._knots = (np.array(knots) - self._origin) / self._span
        gaps = np.diff(self._knots)[:, None]
        heights = np.eye(len(knots))[:, 1:]
        chords = np.diff(heights, axis=0) / gaps
        bends = np.zeros_like(heights)
        if len(knots) > 2:
            beside = np.diag(gaps[1:-1, 0], 1)
            system = np.diag(2 * (gaps[:-1, 0] + gaps[1:, 0])) + beside + beside.T
            bends[1:-1] = np.linalg.solve(system, 6 * np.diff(chords, axis=0))
        slopes = chords - gaps * (2 * bends[:-1] + bends[1:]) / 6
        last_slope = chords[-1] + gaps[-1] * (bends[-2] + 2 * bends[-1]) / 6
        flat = np.zeros_like(last_slope)
        #: A polynomial for each stretch, the two outer ones included. Highest power first.
        self._powers = [
            np.vstack([flat, np.diff(bends, axis=0) / (6 * gaps), flat]),
            np.vstack([flat, bends[:-1] / 2, flat]),
            np.vstack([slopes[0], slopes, last_slope]),
            np.vstack([heights[0], heights]),
        ]

    def columns(self, values: Floats) -> Floats:
        position = (values - self._origin) / self._span
        stretch = np.searchsorted(self._knots, position, side="right")
        beyond = (position - self._knots[np.maximum(stretch - 1, 0)])[:, None]
        result: Floats = self._powers[0].take(stretch, axis=0)
        for power in self._powers[1:]:
            result *= beyond
            result += power.take(stretch, axis=0)
        return result
