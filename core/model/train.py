"""Train a model: fit it, set its thresholds, and report on both."""

import numpy as np

from logitd.core import progress
from logitd.core.data.outcome import training_rows
from logitd.core.data.reading import RoleColumn, TrainingData
from logitd.core.inference.findings import inferred
from logitd.core.limits import Limits
from logitd.core.model.document import Model
from logitd.core.model.report import report_of
from logitd.core.model.scoring import Scoring, fitted_terms, packed, packed_basis
from logitd.core.options import FitOptions
from logitd.core.thresholds.calibration import fit_with_thresholds


@np.errstate(all="ignore")
def train(data: TrainingData, options: FitOptions, limits: Limits) -> Model:
    training = training_rows(data, options)
    solved = 0.1 if options.ci == "profile" else 0.9
    with progress.stage(0, solved):
        thresholded = fit_with_thresholds(training.parts, options, limits, None, training.pending)
    fit = thresholded.fit
    layout, problem = fit.layout, fit.estimate.problem
    with progress.stage(solved, 1):
        found = inferred(fit)
        report = report_of(training, thresholded, found)
    offset = (data.reading.offset or RoleColumn(column=None)) if problem.has_offset else None
    weights = data.reading.sampling_weights if fit.frame.weight_kind == "sampling" else None
    scoring = Scoring(
        inputs=layout.inputs.all,
        columns=layout.inputs.columns if layout.inputs.deriving else None,
        reading=data.reading.changed(
            offset=offset,
            sampling_weights=weights,
            other_labels=list(training.other_labels),
            matrix=data.matrix if len(data.matrix) > len(layout.inputs.columns) else [],
        ),
        terms=layout.terms,
        fitted=fitted_terms(fit.predictor, found.means),
        intercept=fit.predictor.coef[0] if layout.intercept else None,
        covariance=None if found.covariance is None else packed(found.covariance, layout.columns),
        basis=packed_basis(found.scaling, layout.columns),
        outside=options.outside,
        classes=training.classes,
        thresholds=thresholded.rule.band,
        costs=thresholded.rule.costs,
    )
    return Model.of(scoring, report)
