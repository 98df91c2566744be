"""One way from a prediction request to its reply, whether it runs in the server or in a worker."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from core.bands import LABELS
from core.errors import Notice
from core.prediction import Prediction, predict
from service.payload import ARROW, Buffer, Payload, parse, preferred
from service.readers.datasets import check_form, scoring_data
from service.records import Entry, Reply
from service.requests import PredictRequest
from service.settings import Settings
from service.worker import Context

LABEL_NAMES = np.array(LABELS, object)
# What the server takes on itself: a few milliseconds of work.
_QUICK_CELLS = 100_000


@dataclass(slots=True)
class Question:
    request: PredictRequest
    file: Buffer | None
    write: Callable[[PredictRequest, Entry, Prediction, list[Notice]], Reply]

    def is_quick(self, entry: Entry) -> bool:
        request, layout = self.request, entry.model.predictor.layout
        if self.file is not None:
            from service.readers.columnar import arrow_rows_if_plain

            rows = arrow_rows_if_plain(self.file)
        elif isinstance(request.data, dict):
            rows = len(next(iter(request.data.values())))
        else:
            rows = len(request.data or []) if request.X is None else len(request.X)
        cells = layout.head + len(layout.factors)
        cells *= 1 + 10 * bool(request.explain) + 5 * (request.data is not None)
        return rows * cells + bool(request.interval) * layout.width**2 <= _QUICK_CELLS


#: Reads a request in one protocol.
Asker = Callable[[Payload, Settings], Question]


def answer(question: Question, entry: Entry, settings: Settings) -> Reply:
    request, model = question.request, entry.model
    reading = scoring_data(request, question.file, model, settings)
    band = request.thresholds or model.summary.thresholds
    prediction = predict(model, reading.data, band, request.interval, request.explain)
    reply = question.write(request, entry, prediction, reading.notices)
    reply.name, reply.counts = (
        entry.identity.name,
        np.bincount(prediction.labels, minlength=3).tolist(),
    )
    return reply


def answer_in_worker(context: Context, ask: Asker) -> Reply:
    question = ask(context.payload, context.settings)
    return answer(question, context.model(question.request.model_id), context.settings)


def ask_natively(payload: Payload, settings: Settings) -> Question:
    request, file = parse(payload, PredictRequest, settings.max_nesting)
    check_form(request, file)
    wanted = preferred(payload.headers.get("accept", ""), ("application/json", "text/csv", ARROW))
    if wanted == "application/json":
        return Question(request, file, _as_json)
    from service import tabular_replies

    return Question(
        request, file, tabular_replies.as_arrow if wanted == ARROW else tabular_replies.as_csv
    )


def _as_json(
    request: PredictRequest, entry: Entry, prediction: Prediction, notices: list[Notice]
) -> Reply:
    reply: dict[str, Any] = {
        "model_id": entry.identity.model_id,
        "probabilities": prediction.probabilities,
        "labels": LABEL_NAMES[prediction.labels].tolist(),
        **entry.constants,
        "unscored": prediction.unscored,
        "warnings": notices,
    }
    if request.thresholds is not None:
        reply |= {"thresholds": request.thresholds, "certificate": None}
    if prediction.metrics is not None:
        reply["metrics"] = prediction.metrics
    if (intervals := prediction.intervals) is not None:
        known = np.isfinite(intervals.sum(axis=1))
        reply["intervals"] = (
            intervals
            if known.all()
            else [p if k else None for p, k in zip(intervals, known, strict=True)]
        )
    if prediction.reasons is not None:
        reply["reasons"] = prediction.reasons
    return Reply(orjson.dumps(reply, vars, orjson.OPT_SERIALIZE_NUMPY), "application/json")
