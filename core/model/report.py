"""What a fit reports."""

import math
from typing import Literal

import numpy as np
from pydantic import Field, JsonValue

from logitd.core.arrays import Floats, finite, with_nulls
from logitd.core.data.outcome import TrainingRows
from logitd.core.data.spelling import plain
from logitd.core.estimators.estimate import EstimatorName, PenaltyPath
from logitd.core.estimators.fit import Fit
from logitd.core.estimators.mle import best_intercept
from logitd.core.evaluation.metrics import Metrics, Tally, metrics_of, tally
from logitd.core.evaluation.plot_data import Plane, Scores, plane_of, scores_of
from logitd.core.features.blocks import logits
from logitd.core.inference import diagnostics
from logitd.core.inference.covariance import standard_errors
from logitd.core.inference.profile import profile_intervals
from logitd.core.inference.wald import Inference, TermTest, term_tests, wald
from logitd.core.options import ElasticNet, FitOptions
from logitd.core.schema import Notice, Tolerant, Whole
from logitd.core.thresholds.bands import band_notices
from logitd.core.thresholds.calibration import Thresholded
from logitd.core.thresholds.certificate import Certificate


class Statistics(Tolerant):
    rows: Whole = Field(description="Rows that the fit used")
    rows_dropped: Whole = Field(description="For gaps, other classes or a zero weight")
    log_likelihood: float | None
    deviance: float | None
    null_deviance: float | None
    aic: float | None
    bic: float | None
    df_residual: int | float | None


class Convergence(Tolerant):
    converged: bool = Field(description="The optimum exists and was reached")
    stopped_by: Literal["tol", "max_iter"]
    iterations: Whole
    gradient_norm: float | None
    loss_history: list[float | None] = Field(max_length=1_000)


class SeparatedColumns(Tolerant):
    columns: list[str] = Field(
        description="Coefficients with no finite maximum-likelihood estimate"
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
    total = problem.blocks.total(
        lambda b: tally(logits(b, coef), b.sign, b.weights, band, exact=exact)
    )
    ranking = total.ranking()
    metrics = metrics_of(total, ranking)
    unscaled = np.full(layout.width, math.nan)
    unscaled[problem.columns] = fit.predictor.scaling.unscaled(coef)[problem.columns]
    separation = None
    if estimate.unbounded is not None:
        separation = SeparatedColumns(columns=layout.names_of(estimate.unbounded))
    inference = None if covariance is None else _inference(fit, unscaled, covariance, options)
    return Report(
        estimator=estimate.name,
        coefficients=dict(zip(layout.names, with_nulls(unscaled[layout.columns]), strict=True)),
        inference=inference,
        term_tests=None if covariance is None else term_tests(fit, covariance),
        statistics=_statistics(fit, total, data.input_rows - thresholded.set_aside),
        convergence=_convergence(fit),
        metrics=metrics,
        aliased=diagnostics.aliased(fit),
        separation=separation,
        penalty=_penalty(fit, options),
        certificate=thresholded.certificate,
        warnings=[
            *data.notices,
            *thresholded.notices(),
            *diagnostics.inference_notices(fit, options),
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
    layout, errors = fit.layout, standard_errors(covariance, fit.predictor.scaling)
    intervals = profile_intervals(fit) if options.ci == "profile" else {}
    return {
        name: None if math.isnan(unscaled[c]) else wald(unscaled[c], errors[c], intervals.get(c))
        for name, c in zip(layout.names, layout.columns.tolist(), strict=True)
    }


def _statistics(fit: Fit, total: Tally, offered_rows: int) -> Statistics:
    problem, loss = fit.estimate.problem, float(total.sums[2])
    counted = math.nan if fit.estimate.name == "elastic_net" else len(problem.columns)
    return Statistics(
        rows=problem.rows,
        rows_dropped=offered_rows - problem.rows,
        log_likelihood=finite(-loss),
        deviance=finite(2 * loss),
        null_deviance=finite(2 * _null_loss(fit)),
        aic=finite(2 * loss + 2 * counted),
        bic=finite(2 * loss + math.log(problem.weight) * counted),
        df_residual=None if math.isnan(counted) else plain(problem.weight - counted),
    )


def _null_loss(fit: Fit) -> float:
    """As in R, the null model keeps the intercept and the offset, where the fit has them."""
    problem = fit.estimate.problem
    if not problem.has_intercept:
        return problem.sums(np.zeros(problem.width)).loss
    if problem.has_offset:
        return best_intercept(problem, problem.plain_start())[1]
    return problem.event_rate_loss()


def _convergence(fit: Fit) -> Convergence:
    estimate = fit.estimate
    steepest = estimate.objective.steepest(
        estimate.objective.evaluate(estimate.optimum, with_curvature=False)
    )
    gradient = fit.predictor.scaling.unscaled_gradient(steepest)[estimate.problem.columns]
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
