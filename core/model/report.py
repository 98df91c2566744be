"""What a fit reports."""

import math
from typing import Any, Literal

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, finite, with_nulls
from logitd.core.data.fingerprint import fingerprint
from logitd.core.data.outcome import TrainingRows
from logitd.core.data.partitions import Partitions
from logitd.core.data.provenance import DataRecord, Provenance
from logitd.core.data.reading import LeftOut
from logitd.core.data.rows import Rows
from logitd.core.data.table import Table
from logitd.core.estimators.additive.fit import AdditiveEstimate, AdditiveFit
from logitd.core.estimators.estimate import Estimate, EstimatorName, PenaltyPath
from logitd.core.estimators.fit import Fit
from logitd.core.estimators.linear import LinearFit
from logitd.core.evaluation.baseline import Baseline, BaselineSource, baseline_of
from logitd.core.evaluation.metrics import Metrics, Tally, metrics_of, tally
from logitd.core.evaluation.plot_data import Plane, Scores, plane_of, scores_of
from logitd.core.features.bin_counts import BinCounts, count_bins
from logitd.core.features.blocks import logits
from logitd.core.features.census import complete_rows
from logitd.core.features.screening import screen
from logitd.core.inference import diagnostics
from logitd.core.inference.covariance import degrees_of_freedom, standard_errors
from logitd.core.inference.goodness import Statistics, statistics_of
from logitd.core.inference.profile import profile
from logitd.core.inference.wald import Inference, TermTest, inference_of, term_tests, wald
from logitd.core.options import Band, ElasticNet, FitOptions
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


class Findings(Provenance):
    """What a fit found. None of it affects a score."""

    estimator: EstimatorName | str
    coefficients: dict[str, float | None]
    inference: dict[str, Inference | None] | None
    term_tests: dict[str, TermTest] | None
    statistics: Statistics
    convergence: Convergence
    metrics: Metrics
    measured_on: BaselineSource = Field(
        "training", description="The rows behind `metrics` and `scores`"
    )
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
    bins: list[BinCounts] = Field([], description="How the training rows lay")
    baseline: Baseline | None = Field(None, description="Null for a model of format 1")
    recalibrated_on: list[str] = Field(
        [], description="The hash of each revision's data that moved the scores"
    )
    learned_rows: list[str] = Field(
        [], description="The fingerprint of the fit's rows, and of each such revision's"
    )
    certified_rows: str | None = Field(None, description="That of a revision's, if it certified")

    def has_learned_from(self, rows: str, data: DataRecord | None) -> bool:
        """`rows` is their fingerprint. A model of format 2 knows only its files."""
        files = [*self.recalibrated_on, self.data and self.data.sha256]
        return rows in self.learned_rows or (data is not None and data.sha256 in files)

    def has_seen(self, rows: str, data: DataRecord | None) -> bool:
        """Rows that chose the thresholds flatter them too."""
        revised_on = self.revision and self.revision.data
        is_same_file = data and revised_on and data.sha256 == revised_on.sha256
        certified = rows == self.certified_rows or bool(self.certificate and is_same_file)
        return certified or self.has_learned_from(rows, data)


def report_of(
    data: TrainingRows,
    thresholded: Thresholded,
    covariance: Floats | None,
) -> Report:
    fit, band = thresholded.fit, thresholded.band
    problem, total = fit.estimate.problem, _tally(fit, band)
    ranking = total.ranking()
    metrics = metrics_of(total, ranking)
    own, notices = (
        _of_linear(fit, covariance) if isinstance(fit, LinearFit) else (_of_additive(fit), [])
    )
    return Report(
        **own,
        estimator=fit.estimate.name,
        statistics=statistics_of(
            fit, float(total.sums[2]), data.input_rows - thresholded.set_aside
        ),
        metrics=metrics,
        left_out=data.left_out,
        certificate=thresholded.certificate,
        warnings=[
            *data.notices,
            *screen(data, fit.survey.options),
            *thresholded.notices(),
            *notices,
            *band_notices(band, metrics.coverage, problem.class_weights[1] / problem.weight),
        ],
        scores=scores_of(ranking),
        plane=plane_of(fit.survey),
        learned_rows=list(map(fingerprint, _forms_of(data.parts, fit))),
        baseline=baseline_of(
            data.parts,
            data.class_rows.sum(),
            fit.predictor,
            fit.estimate.free_parameters if isinstance(fit, LinearFit) else fit.estimate.parameters,
            fit.survey.options.seed,
        ),
    )


def _forms_of(parts: Partitions[Rows[Table]], fit: Fit) -> list[Partitions[Rows[Table]]]:
    """A caller may send the same table again without its incomplete rows."""
    census = fit.survey.census
    return [parts, parts.derive(complete_rows)] if 0 < census.incomplete < census.rows else [parts]


def _tally(fit: Fit, band: Band) -> Tally:
    exact, predictor = fit.survey.parts.in_memory, fit.predictor
    if isinstance(fit, AdditiveFit):
        return fit.survey.parts.total(
            lambda rows: tally(rows, predictor.score(rows.x, rows.offset).logits, band, exact=exact)
        )
    coef = fit.estimate.coef
    return fit.estimate.problem.blocks.total(lambda b: tally(b, logits(b, coef), band, exact=exact))


def _of_additive(fit: AdditiveFit) -> dict[str, Any]:
    layout, estimate = fit.layout, fit.estimate
    return {
        **dict.fromkeys(["inference", "term_tests", "separation", "penalty"]),
        "coefficients": dict(
            zip(layout.names, fit.predictor.coef[layout.columns].tolist(), strict=True)
        ),
        "convergence": _convergence(
            estimate, estimate.gradient_norm, met_tolerance=estimate.converged
        ),
        "aliased": [],
        "bins": fit.counts,
    }


def _of_linear(fit: LinearFit, covariance: Floats | None) -> tuple[dict[str, Any], list[Notice]]:
    layout, estimate, options = fit.layout, fit.estimate, fit.survey.options
    fitted, unscaled = estimate.problem.columns, np.full(layout.width, math.nan)
    unscaled[fitted] = estimate.scaling.unscaled(estimate.coef)[fitted]
    unbounded = [] if estimate.unbounded is None else layout.names_of(estimate.unbounded)
    separated = list(dict.fromkeys([*estimate.shrunk, *unbounded]))
    inference = None if covariance is None else _inference(fit, unscaled, covariance, options)
    steepest = estimate.objective.steepest(
        estimate.objective.evaluate(estimate.optimum, with_curvature=False)
    )
    gradient_norm = math.hypot(*estimate.scaling.unscaled_gradient(steepest)[fitted])
    fields = {
        "coefficients": dict(zip(layout.names, with_nulls(unscaled[layout.columns]), strict=True)),
        "inference": inference,
        "term_tests": None if covariance is None else term_tests(fit, covariance),
        "convergence": _convergence(estimate, gradient_norm, met_tolerance=estimate.met_tolerance),
        "aliased": diagnostics.aliased(fit),
        "separation": SeparatedColumns(columns=separated) if separated else None,
        "penalty": _penalty(fit, options),
        "bins": count_bins(fit.survey, layout),
    }
    return fields, [
        *diagnostics.inference_notices(fit),
        *diagnostics.interval_notices(inference or {}),
    ]


def _inference(
    fit: LinearFit, unscaled: Floats, covariance: Floats, options: FitOptions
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


def _convergence(
    estimate: Estimate | AdditiveEstimate, gradient_norm: float, *, met_tolerance: bool
) -> Convergence:
    return Convergence(
        converged=estimate.converged,
        stopped_by="tol" if met_tolerance else "max_iter",
        iterations=estimate.steps,
        gradient_norm=finite(gradient_norm),
        loss_history=[finite(loss) for loss in estimate.loss_history],
    )


def _penalty(fit: LinearFit, options: FitOptions) -> PenaltyUsed | None:
    if not isinstance(options.penalty, ElasticNet) or fit.estimate.strength is None:
        return None
    return PenaltyUsed(
        strength=fit.estimate.strength,
        l1_ratio=options.penalty.l1_ratio,
        standardize=options.penalty.standardize,
        path=fit.estimate.path,
    )
