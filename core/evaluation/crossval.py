"""Cross-validation. Each fold is trained as /fit trains, and scored as /predict scores."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from pydantic import Field, JsonValue

from logitd.core import progress
from logitd.core.arrays import Floats, Ints, with_nulls
from logitd.core.data.dealing import Fold
from logitd.core.data.dependence import are_independent
from logitd.core.data.outcome import Classes, TrainingRows, training_rows
from logitd.core.data.partitions import Partitions, add_up
from logitd.core.data.provenance import DataRecord
from logitd.core.data.reading import LeftOut, TrainingData
from logitd.core.data.rows import Rows, key_names
from logitd.core.data.splits import folds_of, given_folds
from logitd.core.data.table import Table
from logitd.core.errors import InputError, blamed_on
from logitd.core.estimators.estimate import EstimatorName
from logitd.core.estimators.linear import Neighbour, neighbour_of
from logitd.core.evaluation.metrics import Metrics, Tally, held_out_metrics, tally
from logitd.core.evaluation.plot_data import CurvePoint, Scores, coverage_curve, scores_of
from logitd.core.evaluation.ranking import Ranking
from logitd.core.features.screening import screen
from logitd.core.limits import Limits
from logitd.core.options import CvOptions
from logitd.core.schema import Notice, Scalar, Tolerant
from logitd.core.solvers.likelihood import probability
from logitd.core.threshold_options import Band, ByError, Costs, capacity_in, costs_in
from logitd.core.thresholds.bands import LABELS, Label, band_notices
from logitd.core.thresholds.calibration import Thresholded, fit_with_thresholds
from logitd.core.thresholds.certificate import Certificate
from logitd.core.thresholds.rule import AppliedCosts, Rule


class FoldResult(Tolerant):
    name: Scalar | None = Field(None, description="Its value in `fold_ids`, or its number from 0")
    rows: int = Field(description="Held-out rows")
    estimator: EstimatorName
    converged: bool
    metrics: Metrics
    thresholds: Band | None
    costs: AppliedCosts | None = None
    strength: float | None
    certificate: Certificate | None


class CrossValidation(Tolerant):
    accuracy: float = Field(description="The mean of fold_accuracy. Undecided counts as wrong")
    error: float
    coverage: float | None
    decided_accuracy: float | None
    fold_accuracy: list[float]
    metrics: Metrics = Field(description="Over all held-out rows")
    fold_results: list[FoldResult]
    rows_dropped: int = Field(description="For no label, another class or a zero weight")
    rows_unscored: int = Field(description="Held-out rows with a gap or an unseen level")
    rows_withheld: int = Field(0, description="Held-out rows that training said nothing about")
    left_out: list[LeftOut] = Field([], description="Columns that were not taken for features")
    classes: Classes
    thresholds: Band | None = Field(description="Null where each fold, or each row, has its own")
    costs: Costs | None = None
    max_undecided: float | None = None
    warnings: list[Notice]
    options: dict[str, JsonValue] = Field({}, description="The request's fields, without its rows")
    data: DataRecord | None = None
    weight_kind: str | None = None
    groups: str | None = Field(None, description="The column that was taken for the subjects")
    curve: list[CurvePoint] = Field(description="Error against coverage")
    scores: Scores | None
    probabilities: list[float | None] | None = None
    labels: list[Label | None] | None = None
    fold_ids: list[Scalar | None] | None = None


@dataclass(slots=True)
class _Outcome:
    result: FoldResult
    tally: Tally
    notices: list[Notice]
    #: For each part, where predictions are wanted: input positions, probabilities and labels.
    predictions: list[tuple[Ints, Floats, Ints]]


@np.errstate(all="ignore")
def cross_validate(data: TrainingData, options: CvOptions, limits: Limits) -> CrossValidation:
    training, fold_names = training_rows(data, options), data.fold_names
    folds, independent = _folds(training.parts, options, limits), are_independent(training.parts)

    neighbour: Neighbour | None = None

    def run(numbered: tuple[int, Fold]) -> _Outcome:
        nonlocal neighbour
        number, fold = numbered
        with blamed_on(f"fold {number}"):
            thresholded = fit_with_thresholds(
                training.parts.derive(fold.training), options, limits, neighbour, training.pending
            )
            neighbour = neighbour_of(thresholded.fit)
            return _scored_fold(training.parts, fold, thresholded, options, independent=independent)

    outcomes = progress.each(list(enumerate(folds)), run)
    names = [fold_names[fold.number] if fold_names else i for i, fold in enumerate(folds)]
    pooled, ranking = _pooled(outcomes, options.repeats)
    metrics = held_out_metrics(pooled, ranking, independent=independent)
    accuracies = [outcome.result.metrics.accuracy or 0.0 for outcome in outcomes]
    wish, capacity = options.thresholds, capacity_in(options.thresholds)
    band = None if isinstance(wish, ByError) or capacity is not None else Rule.of(wish).band
    result = CrossValidation(
        accuracy=float(np.mean(accuracies)),
        error=1 - float(np.mean(accuracies)),
        coverage=metrics.coverage,
        decided_accuracy=metrics.decided_accuracy,
        fold_accuracy=accuracies,
        metrics=metrics,
        fold_results=[
            each.result.updated(name=name) for each, name in zip(outcomes, names, strict=True)
        ],
        weight_kind=training.weight_kind,
        groups=data.reading.group_column,
        rows_dropped=training.input_rows - training.parts.total(Rows.input_rows),
        rows_unscored=math.ceil(pooled.unscored_rows),
        rows_withheld=math.ceil(pooled.withheld_rows),
        left_out=data.left_out,
        classes=training.classes,
        thresholds=band,
        costs=costs_in(wish),
        max_undecided=capacity,
        warnings=[
            *training.notices,
            *screen(training, options),
            *_fold_notices(outcomes, pooled),
            *band_notices(
                band, metrics.coverage, pooled.confusion[1].sum() / pooled.confusion.sum()
            ),
        ],
        curve=coverage_curve(ranking, pooled.withheld, pooled.confusion.sum()),
        scores=scores_of(ranking, pooled.withheld),
    )
    if not options.predictions:
        return result
    first = len(folds) // options.repeats
    return result.updated(**_by_row(training, outcomes[:first], names[:first]))


def _folds(parts: Partitions[Rows[Table]], options: CvOptions, limits: Limits) -> list[Fold]:
    if parts.in_memory and "fold_ids" in key_names(parts):
        folds = given_folds(parts)
        if len(folds) < 2:
            raise InputError("fold_ids must hold at least 2 different values", "fold_ids")
        limits.check_folds(len(folds))
        return folds
    limits.check_folds(options.folds * options.repeats)
    return [
        fold
        for repeat in range(options.repeats)
        # Far apart, so that no repeat is another seed's shuffle.
        for fold in folds_of(
            parts, options.folds, options.seed + (repeat << 64), stratify=options.stratify
        )
    ]


def _scored_fold(
    parts: Partitions[Rows[Table]],
    fold: Fold,
    thresholded: Thresholded,
    options: CvOptions,
    *,
    independent: bool,
) -> _Outcome:
    predictor, rule, estimate = (
        thresholded.fit.predictor,
        thresholded.rule,
        thresholded.fit.estimate,
    )
    exact, wanted = parts.in_memory, options.predictions

    def score(part: Rows[Table]) -> tuple[int, Tally, list[tuple[Ints, Floats, Ints]]]:
        rows = fold.held_out(part)
        scored = predictor.score(rows.x, rows.offset, options.outside)
        predictions = []
        if wanted:
            chances = probability(scored.logits)
            predictions = [
                (rows.positions, chances, rule.labels(chances, scored.withheld, rows.costs))
            ]
        counted = tally(rows, scored.logits, rule, scored.withheld, exact=exact)
        return round(rows.counts.sum()), counted, predictions

    rows, total, predictions = parts.total(score)
    result = FoldResult(
        rows=rows,
        estimator=estimate.name,
        converged=estimate.converged,
        metrics=held_out_metrics(total, total.ranking(), independent=independent),
        thresholds=rule.band,
        costs=rule.costs,
        strength=estimate.strength,
        certificate=thresholded.certificate,
    )
    return _Outcome(result, total, list(thresholded.notices()), predictions)


def _pooled(outcomes: list[_Outcome], repeats: int) -> tuple[Tally, Ranking]:
    """Counts are averaged over the repeats, so that each row still counts once."""
    total = add_up(outcome.tally for outcome in outcomes)
    ranking = total.ranking()
    if repeats == 1:
        return total, ranking
    mean = Tally(
        total.confusion / repeats,
        total.sums / repeats,
        total.costs / repeats,
        total.unscored_rows / repeats,
        total.withheld_rows / repeats,
        [each.divided(repeats) for each in total.withheld],
        [],
    )
    return mean, ranking.divided(repeats)


def _fold_notices(outcomes: list[_Outcome], pooled: Tally) -> list[Notice]:
    """One notice of each kind, in the words of the first fold that gave it."""
    by_code: dict[str, dict[int, str]] = defaultdict(dict)
    for fold, outcome in enumerate(outcomes):
        for notice in outcome.notices:
            by_code[notice.code].setdefault(fold, notice.message)
    notices = [
        Notice(code=code, message=f"in {len(found)} of {len(outcomes)} folds, {found[min(found)]}")
        for code, found in by_code.items()
    ]
    has_costs = outcomes[0].result.thresholds is None
    for code, rows, cause in (
        ("unscored", pooled.unscored_rows, "had a gap or an unseen level"),
        (
            "withheld",
            pooled.withheld_rows,
            "lacked a cost, or " * has_costs + "were unlike any in their fold's training",
        ),
    ):
        if rows:
            message = f"{math.ceil(rows):,} held-out rows {cause}, and count as undecided"
            notices.append(Notice(code=code, message=message))
    return notices


def _by_row(data: TrainingRows, outcomes: list[_Outcome], names: list[Scalar]) -> dict[str, object]:
    chances = np.full(data.input_rows, np.nan)
    labels, folds = np.full((2, data.input_rows), None, object)
    # A row whose count was dealt among several folds shows the first of them.
    for name, outcome in reversed(list(zip(names, outcomes, strict=True))):
        for rows, probabilities, codes in outcome.predictions:
            chances[rows], folds[rows] = probabilities, name
            labels[rows] = np.array(LABELS, object)[codes]
    return {
        "probabilities": with_nulls(chances),
        "labels": labels.tolist(),
        "fold_ids": folds.tolist(),
    }
