"""Cross-validation. Each fold is trained as /fit trains, and scored as /predict scores."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from core import diagnostics, progress
from core.arrays import Floats, Ints, with_nulls
from core.bands import LABELS, decide, fixed_band
from core.certificate import Certificate
from core.classes import Classes, Labelled, label_rows
from core.deciding import learn_to_decide
from core.errors import Frozen, InputError, Notice, blamed_on
from core.estimators.estimate import EstimatorName
from core.likelihood import probability
from core.limits import Limits
from core.metrics import Metrics, Tally, held_out_metrics, tally
from core.options import Band, ByError, CvOptions
from core.parts import Parts, add_up
from core.pictures import CurvePoint, Scores, coverage_curve, scores_of
from core.ranking import Ranking
from core.rows import Sample
from core.splits import Fold, folds_of, given_folds, key_names
from core.table import Dataset, Label

Decision = Literal["negative", "undecided", "positive"]


class FoldResult(Frozen):
    rows: int = Field(description="Held-out rows")
    estimator: EstimatorName
    converged: bool
    metrics: Metrics
    thresholds: Band
    strength: float | None
    certificate: Certificate | None


class CrossValidation(Frozen):
    accuracy: float = Field(description="The mean of fold_accuracy. Undecided counts as wrong")
    error: float
    coverage: float | None
    decided_accuracy: float | None
    fold_accuracy: list[float]
    metrics: Metrics = Field(description="Over all held-out rows")
    fold_results: list[FoldResult]
    rows_dropped: int = Field(description="For no label, another class or a zero weight")
    rows_unscored: int = Field(description="Held-out rows with a gap or an unseen level")
    classes: Classes
    thresholds: Band | None = Field(description="Null where each fold certifies its own")
    warnings: list[Notice]
    curve: list[CurvePoint] = Field(description="Error against coverage")
    scores: Scores | None
    probabilities: list[float | None] | None = None
    labels: list[Decision | None] | None = None
    fold_ids: list[Label | None] | None = None


@dataclass(slots=True)
class _Outcome:
    result: FoldResult
    tally: Tally
    notices: list[Notice]
    #: For each part, where predictions are wanted: input positions and logits.
    predictions: list[tuple[Ints, Floats]]


@np.errstate(all="ignore")
def cross_validate(
    data: Parts[Dataset],
    options: CvOptions,
    limits: Limits,
    notices: list[Notice] | None = None,
    fold_names: list[Label] | None = None,
) -> CrossValidation:
    """`fold_names` are the levels of the caller's own `fold_ids`."""
    labelled = label_rows(data, options)
    keys = key_names(labelled.samples)
    folds = _folds(labelled.samples, options, limits, keys)
    independent = not keys & {"groups", "cluster"}

    def run(numbered: tuple[int, Fold]) -> _Outcome:
        with blamed_on(f"fold {numbered[0]}"):
            return _run_fold(labelled.samples, numbered[1], options, limits, independent)

    outcomes = progress.each(list(enumerate(folds)), run)
    pooled, ranking = _pooled(outcomes, options.repeats)
    metrics = held_out_metrics(pooled, ranking, independent)
    accuracies = [outcome.result.metrics.accuracy or 0.0 for outcome in outcomes]
    band = None if isinstance(options.thresholds, ByError) else fixed_band(options.thresholds)
    result = CrossValidation(
        accuracy=float(np.mean(accuracies)),
        error=1 - float(np.mean(accuracies)),
        coverage=metrics.coverage,
        decided_accuracy=metrics.decided_accuracy,
        fold_accuracy=accuracies,
        metrics=metrics,
        fold_results=[outcome.result for outcome in outcomes],
        rows_dropped=labelled.input_rows - labelled.samples.total(len),
        rows_unscored=pooled.unscored_rows,
        classes=labelled.classes,
        thresholds=band,
        warnings=[
            *(notices or []),
            *labelled.notices,
            *_fold_notices(outcomes, pooled.unscored_rows),
            *diagnostics.band_notices(
                band, metrics, pooled.confusion[1].sum() / pooled.confusion.sum()
            ),
        ],
        curve=coverage_curve(ranking, pooled.confusion.sum()),
        scores=scores_of(ranking),
    )
    if not options.predictions:
        return result
    first = len(folds) // options.repeats
    names = [fold_names[fold.number] if fold_names else i for i, fold in enumerate(folds[:first])]
    return result.model_copy(update=_by_row(labelled, outcomes[:first], names))


def _folds(
    samples: Parts[Sample], options: CvOptions, limits: Limits, keys: set[str]
) -> list[Fold]:
    if "fold_ids" in keys:
        folds = given_folds(samples)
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
            samples, options.folds, options.seed + (repeat << 64), options.stratify
        )
    ]


def _run_fold(
    samples: Parts[Sample], fold: Fold, options: CvOptions, limits: Limits, independent: bool
) -> _Outcome:
    decider = learn_to_decide(samples.derive(fold.training), options, limits)
    predictor, band, estimate = decider.fit.predictor, decider.band, decider.fit.estimate
    exact, wanted = samples.in_memory, options.predictions

    def score(sample: Sample) -> tuple[int, Tally, list[tuple[Ints, Floats]]]:
        rows = fold.held_out(sample)
        logit, _ = predictor.score(rows.x, rows.offset)
        counted = tally(logit, rows.sign, rows.weights, band, exact)
        return len(rows), counted, [(rows.positions, logit)] if wanted else []

    rows, total, predictions = samples.total(score)
    result = FoldResult(
        rows=rows,
        estimator=estimate.name,
        converged=estimate.converged,
        metrics=held_out_metrics(total, total.ranking(), independent),
        thresholds=band,
        strength=estimate.strength,
        certificate=decider.certificate,
    )
    return _Outcome(result, total, list(diagnostics.fit_notices(decider, options)), predictions)


def _pooled(outcomes: list[_Outcome], repeats: int) -> tuple[Tally, Ranking]:
    """Counts are averaged over the repeats, so that each row still counts once."""
    total = add_up(outcome.tally for outcome in outcomes)
    ranking = total.ranking()
    if repeats == 1:
        return total, ranking
    unscored = -(-total.unscored_rows // repeats)
    total = Tally(total.confusion / repeats, total.sums / repeats, unscored, [])
    return total, Ranking(ranking.logits, ranking.negative / repeats, ranking.positive / repeats)


def _fold_notices(outcomes: list[_Outcome], unscored: int) -> list[Notice]:
    """One notice of each kind, in the words of the first fold that gave it."""
    by_code: dict[str, dict[int, str]] = defaultdict(dict)
    for fold, outcome in enumerate(outcomes):
        for notice in outcome.notices:
            by_code[notice.code].setdefault(fold, notice.message)
    notices = [
        Notice(code=code, message=f"in {len(found)} of {len(outcomes)} folds, {found[min(found)]}")
        for code, found in by_code.items()
    ]
    if unscored:
        message = f"{unscored:,} held-out rows had a gap or an unseen level, and count as undecided"
        notices.append(Notice(code="unscored", message=message))
    return notices


def _by_row(data: Labelled, outcomes: list[_Outcome], names: list[Label]) -> dict[str, object]:
    chances = np.full(data.input_rows, np.nan)
    labels, folds = np.full((2, data.input_rows), None, object)
    for name, outcome in zip(names, outcomes, strict=True):
        for rows, logit in outcome.predictions:
            chances[rows], folds[rows] = probability(logit), name
            labels[rows] = np.array(LABELS, object)[
                decide(outcome.result.thresholds, chances[rows])
            ]
    return {
        "probabilities": with_nulls(chances),
        "labels": labels.tolist(),
        "fold_ids": folds.tolist(),
    }
