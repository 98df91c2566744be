"""Score rows with a trained model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.dependence import are_independent
from logitd.core.data.table import Dataset
from logitd.core.errors import InputError
from logitd.core.evaluation.metrics import Metrics, held_out_metrics
from logitd.core.evaluation.slots import Seen
from logitd.core.features.predictor import RowReason, Scored
from logitd.core.inference.wald import normal_quantile
from logitd.core.model.outcomes import Outcomes
from logitd.core.model.reasons import Reasons, reasons_of
from logitd.core.model.scorer import Scorer
from logitd.core.options import Explain, Outside, PredictOptions
from logitd.core.schema import Notice
from logitd.core.solvers.likelihood import probability
from logitd.core.thresholds.bands import LABELS


@dataclass(slots=True)
class Prediction:
    #: NaN for an unscored row, here and in `intervals`.
    probabilities: Floats
    #: Indices into LABELS.
    labels: Ints
    unscored: list[RowReason]
    withheld: list[RowReason]
    seen: Seen
    metrics: Metrics | None = None
    intervals: Floats | None = None
    reasons: Reasons | None = None
    #: About the metrics.
    notices: Sequence[Notice] = ()
    #: Where a ledger keeps the rows: those that it drew for a second look.
    audited: Mask | None = None

    def withhold(self, rows: Mask, reason: str) -> None:
        """They have a label so far."""
        if rows.any():
            self.labels[rows] = LABELS.index("undecided")
            found = (
                RowReason(row=row, column=None, reason=reason) for row in rows.nonzero()[0].tolist()
            )
            self.withheld = sorted([*self.withheld, *found], key=lambda each: each.row)


def score(model: Scorer, data: Dataset, outside: Outside | None) -> Scored:
    offset = data.numbers("offset")
    if (model.reading.offset is not None) != (offset is not None):
        message = (
            "with an offset, so it needs"
            if model.reading.offset
            else "with no offset, so it takes no"
        )
        raise InputError(f"the model was fitted {message} `offset`", "offset")
    return model.predictor.score(data.table, offset, outside or model.outside, data.doubts)


@np.errstate(all="ignore")
def predict(model: Scorer, data: Dataset, options: PredictOptions, usual: Floats) -> Prediction:
    """`usual` holds the shares of the model's labels among the rows that it was measured on."""
    rule, scored = model.rule.overridden(options.thresholds), score(model, data, options.outside)
    chances = probability(scored.logits)
    labels = rule.labels(chances, scored.withheld, data.costs)
    result = Prediction(chances, labels, [], [], Seen.of(scored))
    if rule.band is None and (unpriced := list(rule.doubts(data.costs))):
        scored = scored.with_doubts(
            unpriced, rule.withheld(scored.logits, scored.withheld, data.costs)
        )
    if scored.doubts:
        result.unscored, result.withheld = (
            scored.reasons(model.layout.inputs, scorable=False),
            scored.reasons(model.layout.inputs, scorable=True),
        )
    if "y" in data.roles:
        known = usual if rule == model.rule else None
        outcomes = Outcomes.of(model, data, options.weight_kind, scored, rule, known)
        total, independent = outcomes.tally(scored, rule), are_independent(outcomes.known)
        metrics = held_out_metrics(total, total.ranking(), independent=independent)
        result.metrics = outcomes.supported(metrics, labels)
        result.notices = [*data.notices, *outcomes.notices()]
    if options.interval is not None:
        result.intervals = _intervals(model, scored, options.interval)
    if (explain := options.explain) is not None:
        wish = explain if isinstance(explain, Explain) else Explain(top=explain)
        result.reasons = reasons_of(model, data.table, scored, wish)
    return result


def heading_of(
    constants: dict[str, Any], model: Scorer, options: PredictOptions, prediction: Prediction
) -> dict[str, Any]:
    """What holds for all the rows. A certificate covers only the model's own way to label."""
    heading = constants.copy()
    if options.thresholds is not None:
        heading |= {"thresholds": options.thresholds, "certificate": None}
    if options.outside is not None and options.outside != model.outside:
        heading["certificate"] = None
    if prediction.metrics is not None:
        heading["metrics"] = prediction.metrics
    return heading


def _intervals(model: Scorer, scored: Scored, confidence: float) -> Floats:
    if (variances := model.variances(scored.values)) is None:
        message = (
            "this model has no valid standard errors (its `inference` is null), so no `interval`"
        )
        raise InputError(message, "interval")
    reach = normal_quantile(confidence) * np.sqrt(variances)
    return probability(np.column_stack([scored.logits - reach, scored.logits + reach]))
