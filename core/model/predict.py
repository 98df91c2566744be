"""Score rows with a trained model."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.outcome import rows_with_class
from logitd.core.data.spelling import plain
from logitd.core.data.table import Coded, Dataset
from logitd.core.data.weights import Weighting, check_weights
from logitd.core.errors import InputError, listed, quoted
from logitd.core.evaluation.metrics import Metrics, held_out_metrics, tally
from logitd.core.features.inputs import Values
from logitd.core.features.predictor import RowReason, Scored
from logitd.core.inference.wald import normal_quantile
from logitd.core.model.scoring import Scoring
from logitd.core.options import Band, PredictOptions, WeightKind
from logitd.core.solvers.likelihood import probability
from logitd.core.thresholds.bands import label_codes


class Reason(TypedDict):
    feature: str
    contribution: float


@dataclass(slots=True)
class Prediction:
    #: NaN for an unscored row, here and in `intervals`.
    probabilities: Floats
    #: Indices into LABELS.
    labels: Ints
    unscored: list[RowReason]
    withheld: list[RowReason]
    metrics: Metrics | None = None
    intervals: Floats | None = None
    reasons: list[list[Reason] | None] | None = None


@np.errstate(all="ignore")
def predict(model: Scoring, data: Dataset, options: PredictOptions) -> Prediction:
    offset = data.numbers("offset")
    if (model.reading.offset is not None) != (offset is not None):
        message = (
            "with an offset, so it needs"
            if model.reading.offset
            else "with no offset, so it takes no"
        )
        raise InputError(f"the model was fitted {message} `offset`", "offset")
    band = options.thresholds or model.thresholds
    scored = model.predictor.score(
        data.table, offset, options.outside or model.outside, data.doubts
    )
    chances = probability(scored.logits)
    result = Prediction(chances, label_codes(band, chances, scored.withheld), [], [])
    if scored.doubts:
        result.unscored, result.withheld = (
            scored.reasons(scorable=False),
            scored.reasons(scorable=True),
        )
    if "y" in data.roles:
        result.metrics = _metrics(model, data, scored, band, options.weight_kind)
    if options.interval is not None:
        result.intervals = _intervals(model, scored, options.interval)
    if options.explain is not None:
        result.reasons = _reasons(model, scored.values, scored.logits, options.explain)
    return result


def _metrics(
    model: Scoring, data: Dataset, scored: Scored, band: Band, weight_kind: WeightKind | None
) -> Metrics:
    """Over the rows that have a class."""
    classes, y = model.classes, data.roles["y"]
    weighting = Weighting.of(data.roles, check_weights(data), weight_kind)
    for row in np.flatnonzero(classes.signs(y) == 0)[: weighting.kind != "trials"]:
        value = y.levels[y.codes[row]] if isinstance(y, Coded) else plain(float(y[row]))
        known = listed([classes.positive, classes.negative])
        raise InputError(f"row {row} has the label {quoted(value)}; the model's are {known}", "y")
    rows = rows_with_class(data, classes, weighting)
    withheld = None if scored.withheld is None else scored.withheld[rows.positions]
    total = tally(rows, scored.logits[rows.positions], band, withheld, exact=True)
    return held_out_metrics(total, total.ranking(), independent=weighting.kind != "sampling")


def _intervals(model: Scoring, scored: Scored, confidence: float) -> Floats:
    if (variances := model.variances(scored.values)) is None:
        message = (
            "this model has no valid standard errors (its `inference` is null), so no `interval`"
        )
        raise InputError(message, "interval")
    reach = normal_quantile(confidence) * np.sqrt(variances)
    return probability(np.column_stack([scored.logits - reach, scored.logits + reach]))


def _reasons(
    model: Scoring, values: Values, logit: Floats, count: int
) -> list[list[Reason] | None]:
    moves = _contributions(model, values)
    largest = np.argsort(-np.abs(moves), axis=1, kind="stable")[:, :count]
    names = np.array(model.layout.inputs.names, object)[largest].tolist()
    sizes = np.take_along_axis(moves, largest, axis=1).tolist()
    return [
        [{"feature": name, "contribution": size} for name, size in zip(*row, strict=True)]
        if scored
        else None
        for scored, *row in zip((~np.isnan(logit)).tolist(), names, sizes, strict=True)
    ]


def _contributions(model: Scoring, values: Values) -> Floats:
    """How far each input moves each row's logit. An interaction is shared equally among its own."""
    inputs = model.layout.inputs
    moves = {name: np.zeros(len(values.numbers)) for name in inputs.names}
    for term, fitted in zip(model.terms, model.fitted, strict=True):
        share = term.contribute(inputs, values, fitted) / len(term.columns)
        for name in term.columns:
            moves[name] += share
    return np.array(list(moves.values())).T
