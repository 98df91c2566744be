"""A model in service: evaluate it, watch it, and revise it."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from logitd.core.model.evaluate import Evaluation
from logitd.service.http.openapi import body, refusals, reply
from logitd.service.http.routes import examples
from logitd.service.http.routes.long_work import (
    AS_JOB,
    IdempotencyKey,
    Prefer,
    make_model,
    result_or_report,
)
from logitd.service.http.routes.models import Reference
from logitd.service.http.routes.responses import json
from logitd.service.http.runtime import runtime_of
from logitd.service.messages.replies import FitReply, LiveDrift
from logitd.service.messages.requests import EvaluateRequest, ReviseRequest
from logitd.service.serving.drift_watch import DEFAULT_DAYS
from logitd.service.storage.count_store import KEPT_DAYS
from logitd.service.workers import lifecycle_tasks

router = APIRouter(tags=["In service"], responses=refusals())


async def _id_of(request: Request, reference: str) -> str:
    """Work that waits its turn is still about the version that the name means now."""
    return str((await runtime_of(request).registry.find(reference)).identity.model_id)


@router.post(
    "/models/{model_id}/evaluate",
    responses={200: reply("The result, or its report", Evaluation, "text/html"), 202: AS_JOB},
    openapi_extra=body(EvaluateRequest, examples.EVALUATE, files=True),
)
async def evaluate_model(request: Request, model_id: Reference, prefer: Prefer = "") -> Response:
    """Validate a model on new rows. Without their labels, it measures drift alone."""
    found = await _id_of(request, model_id)
    return await result_or_report(
        request,
        partial(lifecycle_tasks.evaluation, model_id=found),
        partial(lifecycle_tasks.evaluation_report, model_id=found),
    )


@router.get("/models/{model_id}/drift", responses={200: reply("The drift", LiveDrift)})
async def model_drift(
    request: Request,
    model_id: Reference,
    days: Annotated[int, Query(ge=1, le=KEPT_DAYS)] = DEFAULT_DAYS,
) -> Response:
    """How the rows that `/predict` and `/v2` have scored differ from those in training."""
    runtime = runtime_of(request)
    return json(await runtime.drift.report(await runtime.registry.find(model_id), days))


@router.post(
    "/models/{model_id}/revise",
    responses={200: reply("The new model", FitReply), 202: AS_JOB},
    openapi_extra=body(ReviseRequest, examples.REVISE, files=True),
)
async def revise_model(
    request: Request, model_id: Reference, prefer: Prefer = "", idempotency_key: IdempotencyKey = ""
) -> Response:
    """Make the name's next version, with other thresholds or a recalibration, and no refit."""
    task = partial(lifecycle_tasks.revision, model_id=await _id_of(request, model_id))
    return await make_model(request, task)
