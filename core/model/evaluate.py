"""Validate a stored model on new rows."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
from pydantic import Field, JsonValue

from logitd.core.data.dependence import are_independent
from logitd.core.data.outcome import Classes
from logitd.core.data.provenance import DataRecord, ModelRecord
from logitd.core.data.spelling import plain
from logitd.core.data.table import Coded
from logitd.core.errors import InputError, quoted
from logitd.core.evaluation.comparison import AucTest, compare_aucs
from logitd.core.evaluation.drift import Drift, drift_notices
from logitd.core.evaluation.metrics import LabelCounts, label_counts
from logitd.core.evaluation.plot_data import Scores, scores_of
from logitd.core.evaluation.reliability import CalibrationPoint, calibration_curve
from logitd.core.evaluation.validation import (
    Gain,
    NetBenefit,
    ValidationMetrics,
    gains_of,
    net_benefit_of,
    validation_metrics,
)
from logitd.core.model.outcomes import Outcomes
from logitd.core.model.scored_data import ScoredData
from logitd.core.model.scoring import Scoring
from logitd.core.model.subgroups import GroupResult, by_group, group_notices
from logitd.core.schema import Notice
from logitd.core.threshold_options import Band
from logitd.core.thresholds.bands import LABELS, Label
from logitd.core.thresholds.recheck import CertificateCheck
from logitd.core.thresholds.rule import AppliedCosts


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
    thresholds: Band | None
    costs: AppliedCosts | None = None
    labels: LabelCounts
    warnings: list[Notice]
    drift: Drift
    metrics: ValidationMetrics | None = None
    certificate_check: CertificateCheck | None = None
    calibration: list[CalibrationPoint] | None = None
    gains: list[Gain] | None = None
    net_benefit: list[NetBenefit] | None = None
    scores: Scores | None = None
    by: str | list[str] | None = None
    groups: dict[str, GroupResult] | None = None
    comparison: Comparison | None = None


@np.errstate(all="ignore")
def evaluate(
    own: ScoredData,
    source: DataRecord | None,
    by: Mapping[str, Coded] | None = None,
    rival: ScoredData | None = None,
) -> Evaluation:
    """`by` holds each row's level, by the name of each column to give results by."""
    everyone = np.ones(len(own.labels), bool)
    withheld = own.rule.withheld(own.scored.logits, own.scored.withheld, own.data.costs)
    result = Evaluation(
        **dict(own.record),
        evaluated_at=datetime.now(UTC).isoformat(timespec="seconds"),
        data=source,
        rows=len(own.labels),
        rows_unscored=np.count_nonzero(np.isnan(own.scored.logits)),
        rows_withheld=0 if withheld is None else np.count_nonzero(withheld),
        rows_labelled=own.outcomes.known.input_rows() if own.outcomes else 0,
        classes=own.model.scoring.classes,
        thresholds=own.rule.band,
        costs=own.rule.costs,
        labels=own.label_counts(everyone),
        warnings=[],
        drift=own.drift(everyone, detailed=True),
        **(
            _against_outcomes(own, own.outcomes, source)
            if own.outcomes and own.outcomes.known
            else {}
        ),
        groups=by_group(own, by, source) if by else None,
        comparison=rival and _comparison(own, rival),
    )
    return result.updated(warnings=list(_notices(result, own, rival)))


def _against_outcomes(
    own: ScoredData, outcomes: Outcomes, source: DataRecord | None
) -> dict[str, Any]:
    total, independent = outcomes.tally(own.scored, own.rule), are_independent(outcomes.known)
    ranking = total.ranking()
    metrics = validation_metrics(total, ranking, independent=independent)
    figures = {
        "metrics": outcomes.supported(metrics, own.labels),
        "certificate_check": own.certificate_check(outcomes, source),
        "calibration": calibration_curve(ranking, independent=independent),
    }
    if outcomes.selection:
        return figures
    return figures | {
        "gains": gains_of(ranking),
        "net_benefit": net_benefit_of(ranking),
        "scores": scores_of(ranking, total.withheld),
    }


def check_rival(own: Scoring, rival: Scoring) -> None:
    if own.classes.sign_by_key() != rival.classes.sign_by_key():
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
    yield from group_notices(result.groups or {})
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
        (
            "withheld",
            result.rows_withheld,
            "lack a cost, or " * (not own.rule.band)
            + "have values that training says nothing about",
        ),
    ):
        if rows:
            yield Notice(code=code, message=f"{rows:,} rows {cause}, and count as undecided")
