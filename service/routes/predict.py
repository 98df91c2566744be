"""/predict. Small requests are answered on the spot, and the rest in a worker."""

from functools import partial

from fastapi import APIRouter, Request, Response

from service import monitoring, scoring
from service.openapi import body, refusals, reply
from service.payload import ARROW, Payload
from service.replies import PredictReply
from service.requests import PredictRequest
from service.routes import examples
from service.runtime import runtime_of, while_connected

router = APIRouter(tags=["Predicting"], responses=refusals())
_QUICK_TYPES = {
    "application/json",
    "application/x-www-form-urlencoded",
    "application/octet-stream",
    ARROW,
    "",
}


async def score(request: Request, ask: scoring.Asker) -> Response:
    runtime, result = runtime_of(request), None
    payload, upload = await runtime.receive(request)
    if upload.file is None and payload.media_type in _QUICK_TYPES:
        question = ask(Payload(payload.headers, payload.query, payload.body), runtime.settings)
        entry = await runtime.registry.find(question.request.model_id)
        if question.is_quick(entry):
            result = scoring.answer(question, entry, runtime.settings)
    if result is None:
        work = runtime.scoring.submit(partial(scoring.answer_in_worker, ask=ask), payload, upload)
        result = await while_connected(request, work)
    monitoring.count_labels(result.name, result.counts)
    return Response(result.content, 200, result.headers, result.media_type)


@router.post(
    "/predict",
    responses={200: reply("One result for each row, in order", PredictReply, "text/csv", ARROW)},
    openapi_extra=body(PredictRequest, examples.PREDICT, files=True),
)
async def predict(request: Request) -> Response:
    """Give each row a probability, and a label: positive, negative or undecided."""
    return await score(request, scoring.ask_natively)
