"""The priors' variances, by marginal likelihood (Fellner-Schall; Wood and Fasiolo 2017)."""

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.estimators.additive.smooths import PAIR_KINDS, Smooth
from logitd.core.estimators.additive.steering import Steering, spans_of

# Each scale is drawn toward the usual one of its kind, as if by this many degrees of freedom.
# That keeps a useless column at zero in a small table.
_COLUMN_POOLING = 2.0
_PAIR_POOLING = 0.3
_UPDATES = 2


def ridge_of(smooths: list[Smooth]) -> Floats:
    return 1 / np.concatenate([smooth.variances() for smooth in smooths])


def update_scales(smooths: list[Smooth], steering: Steering) -> None:
    coef, ridge = np.concatenate([smooth.coef for smooth in smooths]), ridge_of(smooths)
    # The likelihood's pull if this were the optimum. With its true gradient, the updates diverge.
    pull = coef * ridge
    for _ in range(_UPDATES):
        moved = coef - steering.solver(None, ridge)(coef * ridge - pull)
        _fellner_schall(smooths, (moved * ridge) ** 2, steering.freedom(ridge) * ridge)
        ridge = ridge_of(smooths)


def _fellner_schall(smooths: list[Smooth], seen: Floats, expected: Floats) -> None:
    free = [
        (each, span)
        for each, span in zip(smooths, spans_of(smooths), strict=True)
        if each.kinds is not None
    ]
    if not free:
        return
    kinds = np.concatenate([each.kinds for each, _ in free])
    old = np.concatenate([each.scales for each, _ in free])
    size = old**2 * np.concatenate(
        [each.spectra @ seen[span] / each.design_effect for each, span in free]
    )
    freedom = old * np.concatenate([each.spectra @ expected[span] for each, span in free]) + 1e-30
    pooling = np.where(kinds < PAIR_KINDS[0], _COLUMN_POOLING, _PAIR_POOLING)
    say = freedom / (freedom + pooling)
    logs = np.bincount(kinds, say * np.log(size / freedom + 1e-9))
    usual = np.exp(logs / (np.bincount(kinds, say) + 1e-300))[kinds]
    new = iter(((size + pooling * usual) / (freedom + pooling)).tolist())
    for each, _ in free:
        each.scales = np.fromiter(new, float, len(each.scales))
