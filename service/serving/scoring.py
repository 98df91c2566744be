"""One way from a prediction request to its reply, whether it runs in the server or in a worker."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import orjson
import pydantic_core

from logitd.core.model.predict import predict
from logitd.core.model.reasons import Reasons
from logitd.core.model.scorer import Scorer
from logitd.core.thresholds.bands import LABELS
from logitd.readers.assembly import scoring_data
from logitd.readers.columnar import arrow_rows_if_plain
from logitd.readers.formats import ARROW
from logitd.readers.frame import Buffer
from logitd.service.ledger.cases import entries_of
from logitd.service.messages.parsing import parse
from logitd.service.messages.payload import Payload, preferred
from logitd.service.messages.requests import PredictRequest
from logitd.service.messages.tables import check_form, frame_of
from logitd.service.serving import tabular
from logitd.service.serving.reply import BROKEN, Answer, Reply
from logitd.service.settings import Settings
from logitd.service.storage.ledger.book import Book
from logitd.service.storage.models import StoredModel

LABEL_NAMES = np.array(LABELS, object)
# What the server takes on itself: a few milliseconds of work.
_QUICK_CELLS = 100_000
# Recording a row takes as long as scoring so many cells.
_RECORDING_CELLS = 250
_REASONS_AT_ONCE = 200


@dataclass(slots=True)
class ScoringTask:
    request: PredictRequest
    file: Buffer | None
    write: Callable[[Answer], Reply]

    def request_for(self, model: Scorer) -> PredictRequest:
        """With its rows. A protocol may need the model to tell what they mean."""
        return self.request

    def rows(self) -> float:
        request = self.request
        if self.file is not None:
            return arrow_rows_if_plain(self.file)
        if isinstance(request.data, dict):
            return len(next(iter(request.data.values())))
        return len(request.data or []) if request.X is None else len(request.X)

    def has_loose_cells(self) -> bool:
        """Whether each cell is a Python object, which takes longer to read."""
        return self.request.data is not None

    def is_quick(self, stored: StoredModel, *, is_recorded: bool = False) -> bool:
        request, layout = self.request, stored.scorer.layout
        if request.keep and self.file is not None:
            return False  # An Arrow dictionary can repeat one long text for every row.
        cells = layout.row_cells + 1
        cells *= 1 + 10 * bool(request.explain) + 5 * self.has_loose_cells()
        cells += _RECORDING_CELLS * is_recorded
        return self.rows() * cells + bool(request.interval) * layout.width**2 <= _QUICK_CELLS


#: Reads a request in one protocol.
TaskReader = Callable[[Payload, Settings], ScoringTask]


def answer(
    task: ScoringTask, stored: StoredModel, settings: Settings, book: Book | None = None
) -> Answer:
    """`book` is the ledger of the model's name, if that has one."""
    model, limits = stored.scorer, settings.limits
    request = task.request_for(model)
    frame = frame_of(request, task.file, limits, model.matrices)
    data = scoring_data(frame, model, request, limits)
    found = Answer(request, stored, frame, predict(model, data, request, stored.usual_shares))
    if book and _decides(request, stored, book):
        if request.keep:
            # Kept columns may not fit the reply, and a refused request must leave no decision.
            found.prediction.audited = np.zeros(frame.rows, bool)
            task.write(found)
        found.entries, found.entered = entries_of(
            book, stored, request, frame, data, found.prediction
        )
    elif book and (closed := book.terms.closed_labels(stored.certificate_key)):
        found.prediction.withhold(np.isin(found.prediction.labels, list(closed)), BROKEN)
    return found


def _decides(request: PredictRequest, stored: StoredModel, book: Book) -> bool:
    is_served = request.model_id == book.name or stored.identity.model_id == book.served
    is_as_stored = request.thresholds is None and request.outside in (None, stored.scorer.outside)
    return request.record and is_served and is_as_stored


def reply_to(task: ScoringTask, found: Answer) -> Reply:
    reply, identity = task.write(found), found.stored.identity
    reply.name, reply.version = identity.name, identity.version
    reply.counts = np.bincount(found.prediction.labels, minlength=3).tolist()
    return reply


def read_task(payload: Payload, settings: Settings) -> ScoringTask:
    request, file = parse(payload, PredictRequest, settings.max_nesting)
    check_form(request, file)
    wanted = preferred(payload.headers.get("accept", ""), ("application/json", "text/csv", ARROW))
    if wanted == "application/json":
        return ScoringTask(request, file, _as_json)
    return ScoringTask(request, file, tabular.as_arrow if wanted == ARROW else tabular.as_csv)


def _as_json(answer: Answer) -> Reply:
    prediction, reply = answer.prediction, answer.heading()
    reply["probabilities"] = prediction.probabilities
    reply["labels"] = LABEL_NAMES.take(prediction.labels).tolist()
    reply["unscored"], reply["withheld"] = prediction.unscored, prediction.withheld
    if prediction.audited is not None:
        reply["audited"] = prediction.audited.nonzero()[0].tolist()
    if (intervals := prediction.intervals) is not None:
        known = np.isfinite(intervals.sum(axis=1))
        reply["intervals"] = (
            intervals
            if known.all()
            else [p if k else None for p, k in zip(intervals, known, strict=True)]
        )
    if prediction.reasons is not None:
        reply["reasons"] = _reasons_as_json(prediction.reasons)
    if answer.request.keep:
        reply["kept"] = _kept_as_json(answer)
    return Reply(orjson.dumps(reply, vars, orjson.OPT_SERIALIZE_NUMPY), "application/json")


def _reasons_as_json(reasons: Reasons) -> orjson.Fragment:
    """A stretch of rows at a time, so that few of them are Python objects at once."""
    stretches = (
        orjson.dumps(reasons.of_rows(slice(start, start + _REASONS_AT_ONCE)))[1:-1]
        for start in range(0, len(reasons.counts), _REASONS_AT_ONCE)
    )
    return orjson.Fragment(b"[%b]" % b",".join(stretches))


def _kept_as_json(answer: Answer) -> orjson.Fragment:
    """Pydantic writes integers of any length, and dates and decimals too."""
    kept = {
        name: answer.frame.as_sent(answer.frame.find(name, "keep"))
        for name in dict.fromkeys(answer.request.keep or ())
    }
    return orjson.Fragment(
        pydantic_core.to_json(kept, bytes_mode="base64", inf_nan_mode="null", fallback=str)
    )
