"""Score rows with a trained model."""

import math
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.outcome import check_weights
from logitd.core.data.spelling import plain
from logitd.core.data.table import Coded, Dataset
from logitd.core.errors import InputError, listed, quoted
from logitd.core.evaluation.metrics import Metrics, held_out_metrics, tally
from logitd.core.features.design import Design
from logitd.core.features.inputs import Values
from logitd.core.features.predictor import Unscored
from logitd.core.inference.wald import normal_quantile
from logitd.core.model.scoring import Scoring
from logitd.core.options import Band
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
    unscored: list[Unscored]
    metrics: Metrics | None = None
    intervals: Floats | None = None
    reasons: list[list[Reason] | None] | None = None


@np.errstate(all="ignore")
def predict(
    model: Scoring,
    data: Dataset,
    band: Band,
    interval: float | None = None,
    explain: int | None = None,
) -> Prediction:
    offset = data.numbers("offset")
    if (model.reading.offset is not None) != (offset is not None):
        message = (
            "with an offset, so it needs"
            if model.reading.offset
            else "with no offset, so it takes no"
        )
        raise InputError(f"the model was fitted {message} `offset`", "offset")
    logit, values = model.predictor.score(data.table, offset)
    chances = probability(logit)
    result = Prediction(chances, label_codes(band, chances), [])
    if math.isnan(logit @ logit):
        result.unscored = model.predictor.why_unscored(data.table, logit, offset)
    if "y" in data.roles:
        result.metrics = _metrics(model, data, logit, band)
    if interval is not None:
        result.intervals = _intervals(model, model.predictor.design(values), logit, interval)
    if explain is not None:
        result.reasons = _reasons(model, values, logit, explain)
    return result


def _metrics(model: Scoring, data: Dataset, logit: Floats, band: Band) -> Metrics:
    """Over the rows that have a class."""
    classes, y, weights = model.classes, data.roles["y"], data.numbers("weights")
    sign = classes.signs(y)
    for row in np.flatnonzero(sign == 0)[:1]:
        value = y.levels[y.codes[row]] if isinstance(y, Coded) else plain(float(y[row]))
        known = listed([classes.positive, classes.negative])
        raise InputError(f"row {row} has the label {quoted(value)}; the model's are {known}", "y")
    counted = ~np.isnan(sign)
    if weights is not None:
        check_weights(weights)
        counted &= weights > 0
        weights = weights[counted]
    total = tally(logit[counted], sign[counted], weights, band, exact=True)
    return held_out_metrics(total, total.ranking())


def _intervals(model: Scoring, design: Design, logit: Floats, confidence: float) -> Floats:
    if model.covariance_matrix is None:
        message = (
            "this model has no valid standard errors (its `inference` is null), so no `interval`"
        )
        raise InputError(message, "interval")
    reach = normal_quantile(confidence) * np.sqrt(
        np.maximum(design.quadratic(model.covariance_matrix), 0)
    )
    return probability(np.column_stack([logit - reach, logit + reach]))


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
