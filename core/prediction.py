"""Score rows with a trained model."""

import math
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from core.arrays import Floats, Ints
from core.bands import decide
from core.classes import check_weights, numbers_of
from core.design import Design
from core.errors import InputError, listed, quoted
from core.inference import normal_quantile
from core.likelihood import probability
from core.metrics import Metrics, held_out_metrics, tally
from core.model import Model
from core.options import Band
from core.predictor import Unscored
from core.table import Coded, Dataset, plain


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
    model: Model,
    data: Dataset,
    band: Band,
    interval: float | None = None,
    explain: int | None = None,
) -> Prediction:
    offset = numbers_of(data, "offset")
    if model.needs_offset != (offset is not None):
        message = (
            "with an offset, so it needs"
            if model.needs_offset
            else "with no offset, so it takes no"
        )
        raise InputError(f"the model was fitted {message} `offset`", "offset")
    logit, design = model.predictor.score(data.table, offset)
    chances = probability(logit)
    result = Prediction(chances, decide(band, chances), [])
    if math.isnan(logit @ logit):
        result.unscored = model.predictor.why_unscored(data.table, logit, offset)
    if "y" in data.roles:
        result.metrics = _metrics(model, data, logit, band)
    if interval is not None:
        result.intervals = _intervals(model, design, logit, interval)
    if explain is not None:
        result.reasons = _reasons(model, design, logit, explain)
    return result


def _metrics(model: Model, data: Dataset, logit: Floats, band: Band) -> Metrics:
    """Over the rows that have a label."""
    classes, y, weights = model.summary.classes, data.roles["y"], numbers_of(data, "weights")
    sign = classes.signs(y)
    for row in np.flatnonzero(sign == 0)[:1]:
        label = y.levels[y.codes[row]] if isinstance(y, Coded) else plain(float(y[row]))
        known = listed([classes.positive, classes.negative])
        raise InputError(f"row {row} has the label {quoted(label)}; the model's are {known}", "y")
    counted = ~np.isnan(sign)
    if weights is not None:
        check_weights(weights)
        counted &= weights > 0
        weights = weights[counted]
    total = tally(logit[counted], sign[counted], weights, band, exact=True)
    return held_out_metrics(total, total.ranking())


def _intervals(model: Model, design: Design, logit: Floats, confidence: float) -> Floats:
    if model.covariance is None:
        message = (
            "this model has no valid standard errors (its `inference` is null), so no `interval`"
        )
        raise InputError(message, "interval")
    reach = normal_quantile(confidence) * np.sqrt(np.maximum(design.quadratic(model.covariance), 0))
    return probability(np.column_stack([logit - reach, logit + reach]))


def _reasons(model: Model, design: Design, logit: Floats, count: int) -> list[list[Reason] | None]:
    moves = model.predictor.contributions(design, np.array(model.parameters.means))
    largest = np.argsort(-np.abs(moves), axis=1, kind="stable")[:, :count]
    names = np.array(model.summary.features, object)[largest].tolist()
    sizes = np.take_along_axis(moves, largest, axis=1).tolist()
    return [
        [{"feature": name, "contribution": size} for name, size in zip(*row, strict=True)]
        if scored
        else None
        for scored, *row in zip((~np.isnan(logit)).tolist(), names, sizes, strict=True)
    ]
