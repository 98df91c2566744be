"""What only a linear model can state: its covariance, its tests, and what it left out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats
from logitd.core.estimators.estimate import PenaltyPath
from logitd.core.estimators.fit import AnyFit
from logitd.core.estimators.linear import LinearFit
from logitd.core.features.scaling import Scaling
from logitd.core.inference import diagnostics
from logitd.core.inference.covariance import covariance_of, degrees_of_freedom, standard_errors
from logitd.core.inference.profile import profile
from logitd.core.inference.wald import Inference, inference_of, term_tests, wald
from logitd.core.options import ElasticNet
from logitd.core.schema import Notice, Tolerant

_FIELDS = ("inference", "term_tests", "separation", "penalty")


class SeparatedColumns(Tolerant):
    columns: list[str] = Field(
        description="Coefficients and levels with no finite maximum-likelihood estimate"
    )


class PenaltyUsed(Tolerant):
    strength: float
    l1_ratio: float
    standardize: bool
    path: PenaltyPath | None = Field(description='Where the strength was "cv"')


@dataclass
class Inferred:
    #: That of `covariance`, and the means of the design's scaled columns.
    scaling: Scaling
    means: Floats
    covariance: Floats | None = None
    degrees: float = math.inf
    #: Of a report.
    fields: dict[str, Any] = field(default_factory=lambda: {"aliased": []} | dict.fromkeys(_FIELDS))
    notices: Sequence[Notice] = ()


def inferred(fit: AnyFit) -> Inferred:
    if not isinstance(fit, LinearFit):
        return Inferred(fit.predictor.scaling, np.zeros(fit.layout.width))  # Shapes are centred.
    estimate, covariance = fit.estimate, covariance_of(fit)
    unbounded = [] if estimate.unbounded is None else fit.layout.names_of(estimate.unbounded)
    separated = list(dict.fromkeys([*estimate.shrunk, *unbounded]))
    inference = None if covariance is None else _inference(fit, covariance)
    penalty, used = fit.frame.options.penalty, None
    if isinstance(penalty, ElasticNet) and estimate.strength is not None:
        used = PenaltyUsed(**dict(penalty) | {"strength": estimate.strength}, path=estimate.path)
    fields = {
        "inference": inference,
        "term_tests": None if covariance is None else term_tests(fit, covariance),
        "aliased": diagnostics.aliased(fit),
        "separation": SeparatedColumns(columns=separated) if separated else None,
        "penalty": used,
    }
    notices = [*diagnostics.inference_notices(fit), *diagnostics.interval_notices(inference or {})]
    means = estimate.scaling.gradient_out_of_basis(estimate.problem.means)
    return Inferred(estimate.scaling, means, covariance, degrees_of_freedom(fit), fields, notices)


def _inference(fit: LinearFit, covariance: Floats) -> dict[str, Inference | None]:
    errors, degrees = standard_errors(covariance, fit.estimate.scaling), degrees_of_freedom(fit)
    coef, profiles = fit.coefficients(), profile(fit) if fit.frame.options.ci == "profile" else {}

    def of(column: int) -> Inference | None:
        if column in profiles:
            return inference_of(coef[column], errors[column], *profiles[column])
        return None if math.isnan(coef[column]) else wald(coef[column], errors[column], degrees)

    return dict(zip(fit.layout.names, map(of, fit.layout.columns.tolist()), strict=True))
