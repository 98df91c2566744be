"""How far a column's learned effects may be from the true ones.

The fit's own posterior won't do. Its prior was learned from the same rows, so a weak column is
shrunk to nearly nothing and then looks certain to be nothing. So the posterior is taken under a
wide prior, and an interval reaches as far from the learned effect as it takes to cover that one's.
"""

from copy import copy

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.estimators.additive.learner import Learner
from logitd.core.estimators.additive.smooths import Smooth
from logitd.core.estimators.additive.steering import spans_of
from logitd.core.estimators.additive.variances import ridge_of

# What is added to a column's scales, by kind. A line, a level, a gap or a frequent value may have
# an effect of 1 on the logit, a gentle bend a half, and a rough one a tenth.
_WIDENING = np.array([1, 0.25, 0.01, 0, 1 / 16])
_Z_95 = 1.96


def _widened(smooth: Smooth) -> Smooth:
    wide = copy(smooth)
    if len(smooth.axes) == 1:
        wide.scales = smooth.scales + _WIDENING[: len(smooth.scales)]
    return wide


class WidePosterior:
    def __init__(self, learner: Learner) -> None:
        smooths = learner.smooths
        self._wide = dict(zip(smooths, map(_widened, smooths), strict=True))
        self._steering = learner.steering_for(wide := list(self._wide.values()))
        self._ridge = ridge_of(wide)
        # One Newton step from the fit's optimum, where only the prior's gradient has changed.
        coef = np.concatenate([smooth.coef for smooth in smooths])
        step = self._steering.solver(None, self._ridge)(coef * (ridge_of(smooths) - self._ridge))
        self._steps = {each: step[span] for each, span in zip(smooths, spans_of(wide), strict=True)}

    def errors(self, smooth: Smooth, basis: Floats) -> Floats:
        """For `basis` times a column's coefficients: the 95% interval's reach, over 1.96."""
        deviations = self._steering.errors(self._wide[smooth], basis, self._ridge)
        return deviations + np.abs(basis @ self._steps[smooth]) / _Z_95
