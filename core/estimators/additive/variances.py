"""The priors' variances, by the Fellner-Schall update (Wood and Fasiolo, 2017).

A scale's new value is the squared size of the coefficients that it governs, over their effective
degrees of freedom. At its fixed point the approximate marginal likelihood is at a maximum.
"""

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.estimators.additive.preconditioner import Preconditioner
from logitd.core.estimators.additive.priors import POOLING
from logitd.core.estimators.additive.smooths import Smooth, coefficients_of, ridge_of, spans_of

# An update needs no pass over the rows, but the quadratic model holds for only a few.
_UPDATES = 2


def update_scales(smooths: list[Smooth], preconditioner: Preconditioner) -> None:
    coef, ridge = coefficients_of(smooths), ridge_of(smooths)
    # At the optimum, the log likelihood's gradient is this. With the true one, the updates diverge.
    score = coef * ridge
    for _ in range(_UPDATES):
        optimum = coef - preconditioner.solver(None, ridge)(coef * ridge - score)
        degrees = preconditioner.degrees_of_freedom(ridge)
        _fellner_schall(smooths, (optimum * ridge) ** 2, degrees * ridge)
        ridge = ridge_of(smooths)


def _fellner_schall(smooths: list[Smooth], squared_scores: Floats, expected: Floats) -> None:
    spans = zip(smooths, spans_of(smooths), strict=True)
    if not (free := [(each, span) for each, span in spans if each.kinds is not None]):
        return
    kinds = np.concatenate([each.kinds for each in smooths if each.kinds is not None])
    old = np.concatenate([each.scales for each, _ in free])
    size = old**2 * np.concatenate(
        [each.spectra @ squared_scores[span] / each.design_effect for each, span in free]
    )
    degrees = old * np.concatenate([each.spectra @ expected[span] for each, span in free]) + 1e-30
    # The usual scale of a kind is a geometric mean, in which well-determined ones count most.
    pooling = POOLING[kinds]
    weights = degrees / (degrees + pooling)
    logs = np.bincount(kinds, weights * np.log(size / degrees + 1e-9))
    usual = np.exp(logs / (np.bincount(kinds, weights) + 1e-300))[kinds]
    new = iter(((size + pooling * usual) / (degrees + pooling)).tolist())
    for each, _ in free:
        each.scales = np.fromiter(new, float, len(each.scales))
