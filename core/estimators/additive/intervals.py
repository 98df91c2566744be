"""How far a column's learned effects may be from the true ones.

The fit's own posterior won't do. Its prior was learned from the same rows, so a weak column is
shrunk to nearly nothing and then looks certain to be nothing. So the posterior is taken under a
wide prior, and an interval reaches as far from the learned effect as it takes to cover that one's.
"""

from copy import copy

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.estimators.additive.learner import Learner
from logitd.core.estimators.additive.priors import WIDENING
from logitd.core.estimators.additive.smooths import (
    Basis,
    Smooth,
    coefficients_of,
    ridge_of,
    spans_of,
)

_Z_95 = 1.96


def _widened(smooth: Smooth) -> Smooth:
    wide = copy(smooth)
    if len(smooth.axes) == 1:
        wide.scales = smooth.scales + WIDENING[: len(smooth.scales)]
    return wide


class WidePosterior:
    def __init__(self, learner: Learner) -> None:
        smooths = learner.smooths
        self._wide = dict(zip(smooths, map(_widened, smooths), strict=True))
        self._preconditioner = learner.preconditioner_for(wide := list(self._wide.values()))
        self._ridge = ridge_of(wide)
        # One Newton step from the fit's optimum, where only the prior's gradient has changed.
        coef = coefficients_of(smooths)
        step = self._preconditioner.solver(None, self._ridge)(
            coef * (ridge_of(smooths) - self._ridge)
        )
        self._steps = {each: step[span] for each, span in zip(smooths, spans_of(wide), strict=True)}

    def errors(self, smooth: Smooth, basis: Basis) -> Floats:
        """For `basis` times a column's coefficients: the 95% interval's reach, over 1.96."""
        deviations = self._preconditioner.errors(self._wide[smooth], basis, self._ridge)
        return deviations + np.abs(basis @ self._steps[smooth]) / _Z_95
