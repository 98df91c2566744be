"""What a fit reports."""

from typing import Literal

from pydantic import Field

from logitd.core.arrays import finite, with_nulls
from logitd.core.data.fingerprint import fingerprint
from logitd.core.data.outcome import TrainingRows
from logitd.core.data.provenance import DataRecord, Decisions, Provenance
from logitd.core.data.reading import LeftOut
from logitd.core.estimators.estimate import EstimatorName
from logitd.core.evaluation.baseline import Baseline, BaselineSource, baseline_of
from logitd.core.evaluation.metrics import Metrics, metrics_of, tally
from logitd.core.evaluation.plot_data import Plane, Scores, plane_of, scores_of
from logitd.core.features.bin_counts import BinCounts
from logitd.core.features.screening import screen
from logitd.core.features.summary import complete_rows
from logitd.core.inference.findings import Inferred, PenaltyUsed, SeparatedColumns
from logitd.core.inference.goodness import Statistics, statistics_of
from logitd.core.inference.wald import Inference, TermTest
from logitd.core.schema import Notice, Tolerant, Whole
from logitd.core.shape_options import Shapes
from logitd.core.threshold_options import capacity_in
from logitd.core.thresholds.bands import band_notices
from logitd.core.thresholds.calibration import Thresholded
from logitd.core.thresholds.certificate import Certificate

_NOT_KEPT = "it adds too little, or only in a thin bin; `max_columns` and `min_share` decide that"


class Convergence(Tolerant):
    converged: bool = Field(description="The optimum exists and was reached")
    stopped_by: Literal["tol", "max_iter"]
    iterations: Whole
    gradient_norm: float | None
    loss_history: list[float | None] = Field(max_length=1_000)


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
    max_undecided: float | None = Field(None, description="What the thresholds were set to keep to")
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
    learned_decisions: list[Decisions] = Field(
        [], description="The same, where they were a ledger's"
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


def _why_unused(name: str, shapes: Shapes | str | None) -> str:
    ways = shapes.monotone if isinstance(shapes, Shapes) else {}
    if isinstance(ways, dict) and name in ways:
        return f"its risk does not go {ways[name]} as was asked, or {_NOT_KEPT}"
    return _NOT_KEPT


def report_of(data: TrainingRows, thresholded: Thresholded, inferred: Inferred) -> Report:
    fit, rule = thresholded.fit, thresholded.rule
    frame, layout, estimate, exact = fit.frame, fit.layout, fit.estimate, fit.frame.parts.in_memory
    total = fit.total(lambda rows, logits: tally(rows, logits, rule, exact=exact))
    ranking, problem = total.ranking(), estimate.problem
    metrics, offered = metrics_of(total, ranking), data.input_rows - thresholded.set_aside
    kept = set(layout.inputs.columns)
    unused = [name for name in frame.inputs.columns if name not in kept]
    # A caller may send the same table again without its incomplete rows.
    has_both = 0 < frame.summary.incomplete < frame.summary.rows
    forms = [data.parts, data.parts.derive(complete_rows)] if has_both else [data.parts]
    if unused:
        forms = [each.derive(lambda rows: rows.with_features(rows.x.only(kept))) for each in forms]
    # New rows score as the training rows did out of fold, and not as the served model has them.
    usual = frame.offered if frame.inputs.deriving else data.parts
    coefficients = with_nulls(fit.coefficients()[layout.columns])
    return Report(
        **inferred.fields,
        estimator=estimate.name,
        coefficients=dict(zip(layout.names, coefficients, strict=True)),
        convergence=Convergence(
            converged=estimate.converged,
            stopped_by="tol" if estimate.met_tolerance else "max_iter",
            iterations=estimate.steps,
            gradient_norm=finite(fit.gradient_norm()),
            loss_history=list(map(finite, estimate.loss_history)),
        ),
        statistics=statistics_of(fit, float(total.sums[2]), offered, inferred.degrees),
        metrics=metrics,
        left_out=[
            *data.left_out,
            *(
                LeftOut(column=name, reason=_why_unused(name, frame.options.shapes))
                for name in unused
            ),
        ],
        max_undecided=capacity_in(frame.options.thresholds),
        certificate=thresholded.certificate,
        warnings=[
            *data.notices,
            *screen(data, frame.options),
            *thresholded.notices(),
            *inferred.notices,
            *band_notices(rule.band, metrics.coverage, problem.class_weights[1] / problem.weight),
        ],
        scores=scores_of(ranking),
        plane=plane_of(frame),
        bins=fit.bin_counts(),
        learned_rows=list(map(fingerprint, forms)),
        baseline=baseline_of(
            usual,
            int(usual.total(len) if frame.inputs.deriving else data.class_rows.sum()),
            fit.predictor,
            fit.parameters(),
            frame.options.seed,
        ),
    )
