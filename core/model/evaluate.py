"""Validate a stored model on new rows."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field, JsonValue

from logitd.core import progress
from logitd.core.arrays import Array, Mask
from logitd.core.data.dependence import are_independent, effective_rows
from logitd.core.data.fingerprint import fingerprint
from logitd.core.data.outcome import Classes
from logitd.core.data.partitions import InMemory
from logitd.core.data.provenance import DataRecord, ModelRecord
from logitd.core.data.rows import Rows
from logitd.core.data.spelling import class_key, plain, spelled
from logitd.core.data.table import Coded, Dataset, Table
from logitd.core.data.weights import Weighting, check_weights
from logitd.core.errors import InputError, quoted
from logitd.core.evaluation.comparison import AucTest, compare_aucs
from logitd.core.evaluation.drift import Drift, drift_notices, drift_of, with_bins
from logitd.core.evaluation.metrics import LabelCounts, label_counts
from logitd.core.evaluation.plot_data import Scores, scores_of
from logitd.core.evaluation.reliability import CalibrationPoint, calibration_curve
from logitd.core.evaluation.slots import Seen, SlotCounter
from logitd.core.evaluation.validation import (
    Gain,
    NetBenefit,
    ValidationMetrics,
    gains_of,
    net_benefit_of,
    validation_metrics,
)
from logitd.core.model.document import Model
from logitd.core.model.outcomes import Outcomes
from logitd.core.model.predict import score
from logitd.core.model.scoring import Scoring
from logitd.core.options import LabellingOptions
from logitd.core.schema import Notice, Tolerant
from logitd.core.solvers.likelihood import probability
from logitd.core.threshold_options import Band
from logitd.core.thresholds.bands import LABELS, Label, label_codes
from logitd.core.thresholds.recheck import CertificateCheck, recheck
from logitd.core.thresholds.risk_test import Evidence

# A reply holds a shift for each group and column.
_MOST_GROUPS, _MOST_SHIFTS = 200, 50_000


class GroupResult(Tolerant):
    rows: int
    labels: LabelCounts
    drift: Drift
    metrics: ValidationMetrics | None


class Comparison(AucTest):
    against: ModelRecord
    metrics: ValidationMetrics | None = Field(description="The other model's")
    labels: dict[Label, LabelCounts] = Field(description="By this model's label, then the other's")
    labels_changed: int | float


class Evaluation(ModelRecord):
    evaluated_at: str
    data: DataRecord | None
    options: dict[str, JsonValue] = Field({}, description="The request's fields, without its rows")
    rows: int
    rows_unscored: int
    rows_withheld: int
    rows_labelled: int = Field(description="Those with a class, which the metrics are of")
    classes: Classes
    thresholds: Band
    labels: LabelCounts
    warnings: list[Notice]
    drift: Drift
    metrics: ValidationMetrics | None = None
    certificate_check: CertificateCheck | None = None
    calibration: list[CalibrationPoint] | None = None
    gains: list[Gain] | None = None
    net_benefit: list[NetBenefit] | None = None
    scores: Scores | None = None
    by: str | None = None
    groups: dict[str, GroupResult] | None = None
    comparison: Comparison | None = None


class ScoredData:
    """A model's scores for some rows, and what can be said of any subset of them."""

    @np.errstate(all="ignore")
    def __init__(
        self, model: Model, record: ModelRecord, data: Dataset, options: LabellingOptions
    ) -> None:
        self.model, self.record, self.data = model, record, data
        scoring = model.scoring.scorer
        self.band = options.thresholds or scoring.thresholds
        self.scored = score(scoring, data, options.outside)
        self.labels = label_codes(self.band, probability(self.scored.logits), self.scored.withheld)
        self.is_as_certified = self.band == scoring.thresholds and options.outside in (
            None,
            scoring.outside,
        )
        self.outcomes = None
        if "y" in data.roles:
            usual = model.usual_shares if self.is_as_certified else None
            kind = options.weight_kind
            self.outcomes = Outcomes.of(scoring, data, kind, self.scored, self.band, usual)
        counted = data.numbers("trials" if "trials" in data.roles else "weights")
        self.weights = np.ones(len(self.labels)) if counted is None else np.nan_to_num(counted)
        if "y" not in data.roles and "trials" in data.roles:
            raise InputError(
                "`trials` needs `target`; without one, give them as `weights`", "trials"
            )
        kind = options.weight_kind or data.weight_kind
        self._kind = Weighting.of(data.roles, check_weights(data), kind).kind

    def label_counts(self, wanted: Mask) -> LabelCounts:
        return label_counts(np.bincount(self.labels[wanted], self.weights[wanted], 3).tolist())

    def metrics(
        self, outcomes: Outcomes | None, *, chose_them: bool = True
    ) -> ValidationMetrics | None:
        """`chose_them` is whether any selection of the rows goes by this model's labels."""
        if not (outcomes and outcomes.known):
            return None
        total, independent = outcomes.tally(self.scored, self.band), are_independent(outcomes.known)
        metrics = validation_metrics(total, total.ranking(), independent=independent)
        return outcomes.supported(metrics, self.labels if chose_them else None)

    def has_seen(self, source: DataRecord | None) -> bool:
        return self.outcomes is not None and self.model.report.has_seen(self._fingerprint, source)

    @cached_property
    def _fingerprint(self) -> str:
        assert self.outcomes is not None
        return fingerprint(InMemory([self.outcomes.known]))

    @cached_property
    def _slots(self) -> tuple[SlotCounter, Array]:
        assert self.model.report.baseline is not None
        counter = self.model.report.baseline.counter(self.model.scoring.layout.inputs)
        return counter, counter.slots(Seen.of(self.scored))

    def drift(self, wanted: Mask, *, detailed: bool = False) -> Drift:
        if (baseline := self.model.report.baseline) is None:
            return Drift(rows=None)
        (counter, slots), weights = self._slots, self.weights[wanted]
        withheld, groups = self.scored.withheld, self.data.roles.get("groups")
        counts = counter.tallied(
            slots[:, wanted],
            None if withheld is None else withheld[wanted],
            weights if self._kind else None,
        )
        subjects = groups.codes[wanted] if isinstance(groups, Coded) else None
        size = effective_rows(weights, subjects, are_counts=self._kind != "sampling")
        drift = drift_of(baseline, counts, size)
        return (
            with_bins(drift, baseline, counts, self.model.scoring.layout.inputs)
            if detailed
            else drift
        )


@np.errstate(all="ignore")
def evaluate(
    own: ScoredData,
    source: DataRecord | None,
    by: tuple[str, Coded] | None = None,
    rival: ScoredData | None = None,
) -> Evaluation:
    """`by` is a column's name, and each row's level in it."""
    everyone, withheld = np.ones(len(own.labels), bool), own.scored.withheld
    result = Evaluation(
        **dict(own.record),
        evaluated_at=datetime.now(UTC).isoformat(timespec="seconds"),
        data=source,
        rows=len(own.labels),
        rows_unscored=np.count_nonzero(np.isnan(own.scored.logits)),
        rows_withheld=0 if withheld is None else np.count_nonzero(withheld),
        rows_labelled=own.outcomes.known.input_rows() if own.outcomes else 0,
        classes=own.model.scoring.classes,
        thresholds=own.band,
        labels=own.label_counts(everyone),
        warnings=[],
        drift=own.drift(everyone, detailed=True),
        **(
            _against_outcomes(own, own.outcomes, source)
            if own.outcomes and own.outcomes.known
            else {}
        ),
        by=by and by[0],
        groups=by and _by_group(own, *by),
        comparison=rival and _comparison(own, rival),
    )
    return result.updated(warnings=list(_notices(result, own, rival)))


def _against_outcomes(
    own: ScoredData, outcomes: Outcomes, source: DataRecord | None
) -> dict[str, Any]:
    total, independent = outcomes.tally(own.scored, own.band), are_independent(outcomes.known)
    ranking = total.ranking()
    metrics = validation_metrics(total, ranking, independent=independent)
    figures = {
        "metrics": outcomes.supported(metrics, own.labels),
        "certificate_check": _certificate_check(own, outcomes.testable, source),
        "calibration": calibration_curve(ranking, independent=independent),
    }
    if outcomes.selection:
        return figures
    return figures | {
        "gains": gains_of(ranking),
        "net_benefit": net_benefit_of(ranking),
        "scores": scores_of(ranking),
    }


def _certificate_check(
    own: ScoredData, rows: Rows[Table], source: DataRecord | None
) -> CertificateCheck | None:
    if not (certificate := own.model.report.certificate) or not own.is_as_certified:
        return None
    obstacle = None
    if own.has_seen(source):
        obstacle = "the model was fitted or certified on these very rows, so they test nothing"
    elif own.data.lacks_subjects:
        obstacle = "the certificate is for rows in groups: give `groups` to test it"
    evidence = Evidence.of([(rows, *own.scored.at(rows.positions))])
    return recheck(certificate, evidence, own.labels[rows.positions], obstacle)


def _by_group(own: ScoredData, name: str, column: Coded) -> dict[str, GroupResult]:
    most = max(min(_MOST_GROUPS, _MOST_SHIFTS // len(own.data.table.names)), 2)
    if len(column.levels) > most:
        message = f"column {quoted(name)} has {len(column.levels):,} values, and `by` takes {most}"
        raise InputError(f"{message}: send a column of months or bands", "by")

    def result(code: int) -> GroupResult:
        wanted = column.codes == code
        return GroupResult(
            rows=np.count_nonzero(wanted),
            labels=own.label_counts(wanted),
            drift=own.drift(wanted),
            metrics=own.metrics(own.outcomes and own.outcomes.among(wanted)),
        )

    results = progress.each(range(len(column.levels)), result)
    return dict(zip(map(spelled, column.levels), results, strict=True))


def check_rival(own: Scoring, rival: Scoring) -> None:
    events, others = (
        [class_key(each.classes.positive), class_key(each.classes.negative)]
        for each in (own, rival)
    )
    if events != others:
        event, other = quoted(rival.classes.positive), quoted(rival.classes.negative)
        message = f"the other model's event is {event} against {other}"
        raise InputError(f"{message}, which is not this one's", "against")


def _comparison(own: ScoredData, rival: ScoredData) -> Comparison:
    table = np.bincount(3 * own.labels + rival.labels, own.weights, 9).reshape(3, 3)
    test = AucTest()
    if (outcomes := own.outcomes) and (rows := outcomes.known) and not outcomes.selection:
        logits = (each.scored.logits[rows.positions] for each in (own, rival))
        test = compare_aucs(rows, *logits, independent=are_independent(rows))
    return Comparison(
        **dict(test),
        against=rival.record,
        metrics=rival.metrics(outcomes, chose_them=False),
        labels=dict(zip(LABELS, map(label_counts, table.tolist()), strict=True)),
        labels_changed=plain(float(table.sum() - table.trace())),
    )


def _notices(result: Evaluation, own: ScoredData, rival: ScoredData | None) -> Iterator[Notice]:
    yield from result.certificate_check.notices() if result.certificate_check else ()
    yield from drift_notices(result.drift)
    yield from own.data.notices
    yield from own.outcomes.notices() if own.outcomes else ()
    for scored, whose in ((own, "the model"), (rival, "the other model")):
        if scored and scored.has_seen(result.data):
            message = (
                f"{whose} was fitted or revised on these very rows, so its figures are hopeful"
            )
            yield Notice(code="seen_rows", message=message)
    if own.outcomes and (others := result.rows - result.rows_labelled):
        message = f"{others:,} rows have no class or no weight, and are left out of the metrics"
        yield Notice(code="rows_dropped", message=message)
    for code, rows, cause in (
        ("unscored", result.rows_unscored, "could not be scored"),
        ("withheld", result.rows_withheld, "have values that training says nothing about"),
    ):
        if rows:
            yield Notice(code=code, message=f"{rows:,} rows {cause}, and count as undecided")
