"""Fit coefficients to rows."""

from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.table import Table
from logitd.core.estimators.additive.fit import AdditiveFit, fit_additive
from logitd.core.estimators.linear import LinearFit, Neighbour, fit_linear, neighbour_of
from logitd.core.features.survey import survey_of
from logitd.core.limits import Limits
from logitd.core.options import FitOptions

Fit = LinearFit | AdditiveFit


def fit(
    parts: Partitions[Rows[Table]],
    options: FitOptions,
    limits: Limits,
    neighbour: Neighbour | None = None,
) -> Fit:
    survey, shapes = survey_of(parts, options, limits), options.shape_options
    return fit_linear(survey, neighbour) if shapes is None else fit_additive(survey, shapes)


def as_neighbour(found: Fit) -> Neighbour | None:
    return neighbour_of(found.estimate, found.layout) if isinstance(found, LinearFit) else None
