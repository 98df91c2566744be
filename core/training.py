"""Train a model."""

import numpy as np
from pydantic import JsonValue

from core import progress
from core.classes import label_rows
from core.deciding import learn_to_decide
from core.errors import Notice
from core.inference import covariance_of
from core.limits import Limits
from core.model import Model, Parameters, pack
from core.options import FitOptions
from core.parts import Parts
from core.pictures import plane_of
from core.summary import summarise
from core.table import Dataset


@np.errstate(all="ignore")
def train(
    data: Parts[Dataset],
    options: FitOptions,
    limits: Limits,
    notices: list[Notice] | None = None,
    provenance: dict[str, JsonValue] | None = None,
) -> Model:
    """`notices` are those of reading the data, and `provenance` is kept with the model."""
    labelled = label_rows(data, options)
    labelled.notices[:0] = notices or []
    solved = 0.1 if options.ci == "profile" else 0.9
    with progress.stage(0, solved):
        decider = learn_to_decide(labelled.samples, options, limits)
    fit = decider.fit
    covariance = covariance_of(fit, options.covariance)
    with progress.stage(solved, 1):
        summary = summarise(labelled, decider, covariance, options)
    parameters = Parameters(
        centre=fit.predictor.scaling.centre.tolist(),
        scale=fit.predictor.scaling.scale.tolist(),
        coefficients=fit.predictor.coef.tolist(),
        means=fit.estimate.problem.means.tolist(),
        covariance=None if covariance is None else pack(covariance),
    )
    return Model(
        format=1,
        summary=summary,
        encoding=fit.encoding,
        parameters=parameters,
        needs_offset=fit.estimate.problem.has_offset,
        plane=plane_of(fit),
        options=provenance or {},
    )
