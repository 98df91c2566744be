"""/predict. Small requests are answered on the spot, and the rest in a worker."""

from functools import partial

from fastapi import APIRouter, Request, Response

from logitd.service.http.openapi import body, refusals, reply
from logitd.service.http.routes import examples
from logitd.service.http.runtime import runtime_of, while_connected
from logitd.service.messages.payload import ARROW, Payload
from logitd.service.messages.replies import PredictReply
from logitd.service.messages.requests import PredictRequest
from logitd.service.serving import scoring
from logitd.service.telemetry import metrics
from logitd.service.workers import tasks

router = APIRouter(tags=["Predicting"], responses=refusals())
_QUICK_TYPES = {
    "application/json",
    "application/x-www-form-urlencoded",
    "application/octet-stream",
    ARROW,
    "",
}


async def score(request: Request, read_task: scoring.TaskReader) -> Response:
    runtime, result = runtime_of(request), None
    payload, upload = await runtime.receive(request)
    if upload.file is None and payload.media_type in _QUICK_TYPES:
        task = read_task(Payload(payload.headers, payload.query, payload.body), runtime.settings)
        stored = await runtime.registry.find(task.request.model_id)
        if task.is_quick(stored):
            result = scoring.answer(task, stored, runtime.settings)
    if result is None:
        work = runtime.scoring.submit(partial(tasks.predict, read_task=read_task), payload, upload)
        result = await while_connected(request, work)
    metrics.count_labels(result.name, result.counts)
    return Response(result.content, 200, result.headers, result.media_type)


@router.post(
    "/predict",
    responses={200: reply("One result for each row, in order", PredictReply, "text/csv", ARROW)},
    openapi_extra=body(PredictRequest, examples.PREDICT, files=True),
)
async def predict(request: Request) -> Response:
    """Give each row a probability, and a label: positive, negative or undecided."""
    return await score(request, scoring.read_task)
