"""The priors of all tables. `python -m benchmarks.tuning` shows what a change to one is worth.

A weight here sets where a kind of variance starts. The rows then move it, table by table.
"""

from enum import IntEnum

import numpy as np

from logitd.core.arrays import Floats


class Kind(IntEnum):
    """Of a variance scale. Those of one kind are pooled across tables."""

    #: A number's straight line, or a category's levels.
    LINEAR = 0
    SMOOTH = 1
    ROUGH = 2
    INDEPENDENT = 3
    #: The bins of gaps, special values and frequent values.
    OWN_BIN = 4
    ROUGH_PAIR = 5
    SMOOTH_PAIR = 6


CURVE_KINDS, PAIR_KINDS = np.arange(Kind.ROUGH_PAIR), np.array([Kind.ROUGH_PAIR, Kind.SMOOTH_PAIR])
#: Every scale's first value: an effect of about 0.15 on the logit.
FIRST_SCALE = 0.02
#: The baseline's variance, which leaves it free.
FLAT = 1e6
# A random walk starts with half the variance of the smooth part, since Σ 1/k² is about 1.6.
_ROUGH_WEIGHT = 1 / 3
# Noise from bin to bin is seldom real, so it starts with a tenth.
_INDEPENDENT_WEIGHT = 0.1
# A gap often tells more than any amount does, so it starts with four times the deviation.
_OWN_BIN_WEIGHT = 16
# Squaring a pair's spectrum leaves about a third of its variance, which this makes up for.
_SMOOTH_PAIR_WEIGHT = 3
#: By kind: a scale is drawn toward the usual one as if by so many degrees of freedom. That keeps
#: a useless column at zero in a small table. Pairs were picked for their size, and need less.
POOLING = np.array([2, 2, 2, 2, 2, 0.3, 0.3])
#: By kind: what intervals add to a column's scales. A line, a level, a gap or a frequent value may
#: have an effect of 1 on the logit, a gentle bend a half, and a rough one a tenth.
WIDENING = np.array([1, 0.25, 0.01, 0, 1 / _OWN_BIN_WEIGHT])


def curve_spectra(cosines: int, own_bins: int) -> Floats:
    """By kind, for a basis of a line, cosines of rising frequency k, and indicators."""
    k, spectra = np.arange(1.0, cosines + 1), np.zeros((len(CURVE_KINDS), 1 + cosines + own_bins))
    waves = spectra[:, 1 : 1 + cosines]
    spectra[Kind.LINEAR, 0] = 1
    # A random walk has the spectrum 1/k², and its integral 1/k⁴.
    waves[Kind.SMOOTH], waves[Kind.ROUGH] = k**-4, _ROUGH_WEIGHT * k**-2
    waves[Kind.INDEPENDENT] = _INDEPENDENT_WEIGHT / (cosines + 1)
    spectra[Kind.OWN_BIN, 1 + cosines :] = _OWN_BIN_WEIGHT
    return spectra


def pair_spectra(one: Floats, other: Floats) -> Floats:
    """The sides' spectra multiply, as in a tensor product smooth. Squared, they fall faster."""
    rough = np.outer(one, other).ravel()
    return np.array([rough, _SMOOTH_PAIR_WEIGHT * rough**2])
