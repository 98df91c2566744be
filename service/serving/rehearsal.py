"""Predict in each form once, so that no caller waits while a library loads."""

import orjson

from logitd.core.model.train import train
from logitd.readers.assembly import training_data
from logitd.readers.formats import ARROW
from logitd.service.messages.payload import Payload
from logitd.service.messages.requests import FitRequest
from logitd.service.messages.tables import frame_of
from logitd.service.serving import scoring
from logitd.service.settings import Settings
from logitd.service.storage.identity import unsaved_identity
from logitd.service.storage.models import PackedModel, StoredModel, compressed

_ROWS = {"amount": [1, 2, 3, 4, 5, 6], "kind": list("aaabbb")}
_ASKED = {"model_id": "rehearsal", "explain": 1, "keep": ["amount", "kind"]}


def rehearse() -> None:
    # The operator's limits are for callers, and may be too tight even for this.
    settings = Settings.model_construct()
    # With a penalty there are no tests of terms, which would load SciPy.
    fields = {"data": _ROWS, "y": [0, 1, 0, 1, 0, 1], "penalty": {"strength": 0.1}}
    request = FitRequest.model_validate(fields)
    data = training_data(frame_of(request, None, settings.limits), request, settings.limits)
    document = train(data, request, settings.limits).model_dump_json().encode()
    stored = StoredModel.of(PackedModel(unsaved_identity(None), compressed(document)))

    def predicted(body: bytes, form: str, accept: str, query: str = "") -> bytes:
        task = scoring.read_task(
            Payload({"content-type": form, "accept": accept}, query, body), settings
        )
        task.is_quick(stored)
        return scoring.reply_to(task, scoring.answer(task, stored, settings)).content

    as_text = _ROWS | {"amount": list("123456")}
    for form in ("text/csv", ARROW):
        # A reply that keeps the rows' columns is itself a table to predict on.
        table = predicted(orjson.dumps(_ASKED | {"data": as_text}), "application/json", form)
        predicted(table, form, "application/json", "model_id=rehearsal&keep=kind")
