"""/predict. Small requests are answered on the spot, and the rest in a worker."""

from dataclasses import replace
from functools import partial

from fastapi import APIRouter, Request, Response

from logitd.readers.formats import ARROW
from logitd.service.http.openapi import body, refusals, reply
from logitd.service.http.routes import examples
from logitd.service.http.runtime import Runtime, runtime_of, while_connected
from logitd.service.messages.payload import Payload
from logitd.service.messages.replies import PredictReply
from logitd.service.messages.requests import PredictRequest
from logitd.service.serving import scoring
from logitd.service.serving.reply import Reply
from logitd.service.telemetry import metrics
from logitd.service.workers import tasks

router = APIRouter(tags=["Predicting"], responses=refusals())
# So much text takes a few milliseconds.
_QUICK_DERIVING_BYTES = 2**15
_QUICK_TYPES = {
    "application/json",
    "application/x-www-form-urlencoded",
    "application/octet-stream",
    ARROW,
    "",
}


async def _answer_if_quick(
    runtime: Runtime, payload: Payload, read_task: scoring.TaskReader
) -> Reply | None:
    body = payload.body
    task = read_task(payload, runtime.settings)
    # Parsing lets go of the body, which may be needed again.
    payload.body = body
    reference = task.request.model_id
    if not (stored := runtime.registry.held(reference)):
        # Parsed rows take many times their bytes, so they don't wait for the store.
        del task
        stored = await runtime.registry.find(reference)
        task = read_task(replace(payload), runtime.settings)
    has_long_cells = stored.scorer.layout.inputs.deriving and len(body) > _QUICK_DERIVING_BYTES
    book = runtime.ledgers.books.get(stored.identity.name or "")
    if has_long_cells or not task.is_quick(stored, is_recorded=book is not None):
        return None
    found = scoring.answer(task, stored, runtime.settings, book)
    if book and found.entries:
        found.settle(await runtime.ledgers.record(book, found.entries))
    if found.request.record:
        runtime.drift.see(stored, found.prediction.seen)
    return scoring.reply_to(task, found)


async def score(request: Request, read_task: scoring.TaskReader) -> Response:
    runtime, result = runtime_of(request), None
    payload, upload = await runtime.receive(request)
    try:
        if not (upload and upload.file) and payload.media_type in _QUICK_TYPES:
            result = await _answer_if_quick(runtime, payload, read_task)
        if result is None:
            task = partial(tasks.predict, read_task=read_task)
            pool = runtime.pool_for(payload, upload)
            # The pool releases the upload from here on.
            work, upload = pool.submit(task, payload, upload), None
            result, counted = await while_connected(request, work)
            runtime.drift.add(counted)
    finally:
        if upload:
            upload.release()
    metrics.count_labels(result.name, result.version, result.counts)
    return Response(result.content, 200, result.headers, result.media_type)


@router.post(
    "/predict",
    responses={200: reply("One result for each row, in order", PredictReply, "text/csv", ARROW)},
    openapi_extra=body(PredictRequest, examples.PREDICT, files=True),
)
async def predict(request: Request) -> Response:
    """Give each row a probability, and a label: positive, negative or undecided."""
    return await score(request, scoring.read_task)
