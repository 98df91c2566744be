"""What a fit reports."""

import math
from typing import Literal

import numpy as np
from pydantic import Field, JsonValue

from logitd.core.arrays import Floats, finite, with_nulls
from logitd.core.data.outcome import TrainingRows
from logitd.core.data.reading import LeftOut
from logitd.core.estimators.estimate import EstimatorName, PenaltyPath
from logitd.core.estimators.fit import Fit
from logitd.core.evaluation.metrics import Metrics, metrics_of, tally
from logitd.core.evaluation.plot_data import Plane, Scores, plane_of, scores_of
from logitd.core.features.blocks import logits
from logitd.core.features.screening import screen
from logitd.core.inference import diagnostics
from logitd.core.inference.covariance import degrees_of_freedom, standard_errors
from logitd.core.inference.goodness import Statistics, statistics_of
from logitd.core.inference.profile import profile
from logitd.core.inference.wald import Inference, TermTest, inference_of, term_tests, wald
from logitd.core.options import ElasticNet, FitOptions
from logitd.core.schema import Notice, Tolerant, Whole
from logitd.core.thresholds.bands import band_notices
from logitd.core.thresholds.calibration import Thresholded
from logitd.core.thresholds.certificate import Certificate


class Convergence(Tolerant):
    converged: bool = Field(description="The optimum exists and was reached")
    stopped_by: Literal["tol", "max_iter"]
    iterations: Whole
    gradient_norm: float | None
    loss_history: list[float | None] = Field(max_length=1_000)


class SeparatedColumns(Tolerant):
    columns: list[str] = Field(
        description="Coefficients and levels with no finite maximum-likelihood estimate"
    )


class PenaltyUsed(Tolerant):
    strength: float
    l1_ratio: float
    standardize: bool
    path: PenaltyPath | None = Field(description='Where the strength was "cv"')


class Findings(Tolerant):
    """What a fit found. None of it affects a score."""

    estimator: EstimatorName | str
    coefficients: dict[str, float | None]
    inference: dict[str, Inference | None] | None
    term_tests: dict[str, TermTest] | None
    statistics: Statistics
    convergence: Convergence
    metrics: Metrics = Field(description="On the training rows")
    left_out: list[LeftOut] = Field([], description="Columns that were not taken for features")
    aliased: list[str]
    separation: SeparatedColumns | None
    penalty: PenaltyUsed | None
    certificate: Certificate | None
    warnings: list[Notice]
    scores: Scores | None


class Report(Findings):
    """The part of a model's document that is for people."""

    plane: Plane | None
    options: dict[str, JsonValue] = Field(description="The request's fields, without its data")


def report_of(
    data: TrainingRows,
    thresholded: Thresholded,
    covariance: Floats | None,
    provenance: dict[str, JsonValue],
) -> Report:
    fit, estimate, options = (
        thresholded.fit,
        thresholded.fit.estimate,
        thresholded.fit.survey.options,
    )
    problem, layout, coef = estimate.problem, fit.layout, estimate.coef
    band, exact = thresholded.band, problem.blocks.in_memory
    total = problem.blocks.total(lambda b: tally(b, logits(b, coef), band, exact=exact))
    ranking = total.ranking()
    metrics = metrics_of(total, ranking)
    unscaled = np.full(layout.width, math.nan)
    unscaled[problem.columns] = estimate.scaling.unscaled(coef)[problem.columns]
    unbounded = [] if estimate.unbounded is None else layout.names_of(estimate.unbounded)
    separated = list(dict.fromkeys([*estimate.shrunk, *unbounded]))
    inference = None if covariance is None else _inference(fit, unscaled, covariance, options)
    return Report(
        estimator=estimate.name,
        coefficients=dict(zip(layout.names, with_nulls(unscaled[layout.columns]), strict=True)),
        inference=inference,
        term_tests=None if covariance is None else term_tests(fit, covariance),
        statistics=statistics_of(
            fit, float(total.sums[2]), data.input_rows - thresholded.set_aside
        ),
        convergence=_convergence(fit),
        metrics=metrics,
        left_out=data.left_out,
        aliased=diagnostics.aliased(fit),
        separation=SeparatedColumns(columns=separated) if separated else None,
        penalty=_penalty(fit, options),
        certificate=thresholded.certificate,
        warnings=[
            *data.notices,
            *screen(data.parts),
            *thresholded.notices(),
            *diagnostics.inference_notices(fit),
            *diagnostics.interval_notices(inference or {}),
            *band_notices(band, metrics.coverage, problem.class_weights[1] / problem.weight),
        ],
        scores=scores_of(ranking),
        plane=plane_of(fit.survey),
        options=provenance,
    )


def _inference(
    fit: Fit, unscaled: Floats, covariance: Floats, options: FitOptions
) -> dict[str, Inference | None]:
    errors, degrees = standard_errors(covariance, fit.estimate.scaling), degrees_of_freedom(fit)
    profiles = profile(fit) if options.ci == "profile" else {}

    def of(column: int) -> Inference | None:
        if column in profiles:
            return inference_of(unscaled[column], errors[column], *profiles[column])
        return (
            None
            if math.isnan(unscaled[column])
            else wald(unscaled[column], errors[column], degrees)
        )

    return dict(zip(fit.layout.names, map(of, fit.layout.columns.tolist()), strict=True))


def _convergence(fit: Fit) -> Convergence:
    estimate = fit.estimate
    steepest = estimate.objective.steepest(
        estimate.objective.evaluate(estimate.optimum, with_curvature=False)
    )
    gradient = estimate.scaling.unscaled_gradient(steepest)[estimate.problem.columns]
    return Convergence(
        converged=estimate.converged,
        stopped_by="tol" if estimate.met_tolerance else "max_iter",
        iterations=estimate.steps,
        gradient_norm=finite(math.hypot(*gradient)),
        loss_history=[finite(loss) for loss in estimate.loss_history],
    )


def _penalty(fit: Fit, options: FitOptions) -> PenaltyUsed | None:
    if not isinstance(options.penalty, ElasticNet) or fit.estimate.strength is None:
        return None
    return PenaltyUsed(
        strength=fit.estimate.strength,
        l1_ratio=options.penalty.l1_ratio,
        standardize=options.penalty.standardize,
        path=fit.estimate.path,
    )
