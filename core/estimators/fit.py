"""Fit coefficients to rows."""

from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.table import Table
from logitd.core.estimators.additive.fit import fit_additive
from logitd.core.estimators.estimate import Fit, Progress
from logitd.core.estimators.linear import Neighbour, fit_linear
from logitd.core.features.model_frame import model_frame
from logitd.core.limits import Limits
from logitd.core.options import FitOptions

AnyFit = Fit[Progress]


def fit(
    parts: Partitions[Rows[Table]],
    options: FitOptions,
    limits: Limits,
    neighbour: Neighbour | None = None,
) -> AnyFit:
    frame, shapes = model_frame(parts, options, limits), options.shape_options
    return fit_linear(frame, neighbour) if shapes is None else fit_additive(frame, shapes)
