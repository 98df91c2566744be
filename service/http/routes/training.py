"""/fit and /cv, answered at once or as a job."""

import uuid
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, TypeVar

from fastapi import APIRouter, Header, Request, Response

from logitd.core.evaluation.crossval import CrossValidation
from logitd.service.http.openapi import body, refusals, reply
from logitd.service.http.routes import examples
from logitd.service.http.routes.responses import html, json
from logitd.service.http.runtime import runtime_of, while_connected
from logitd.service.messages.columns import ColumnList
from logitd.service.messages.idempotency import id_prefix
from logitd.service.messages.payload import preferred
from logitd.service.messages.replies import FitReply, JobStarted
from logitd.service.messages.requests import CvRequest, DataFields, FitRequest
from logitd.service.storage.models import NewModel
from logitd.service.telemetry import metrics
from logitd.service.workers import tasks
from logitd.service.workers.context import Context
from logitd.service.workers.jobs import Progress

T = TypeVar("T")
router = APIRouter(tags=["Training"], responses=refusals())
Prefer = Annotated[str, Header(description="`respond-async` runs it as a job")]
IdempotencyKey = Annotated[
    str, Header(description="A retry with the same key gets the first try's model")
]
_AS_JOB = reply("With `Prefer: respond-async`: the job to follow", JobStarted)


def _wants_job(request: Request) -> bool:
    """Read from all of the header's lines, where FastAPI gives a route only the first."""
    return "respond-async" in request.scope["state"]["headers"].get("prefer", "").lower()


async def _train(
    request: Request,
    task: Callable[[Context], T],
    finish: Callable[[T], Awaitable[bytes]],
) -> Response:
    runtime, progress = runtime_of(request), Progress()
    runtime.training.check_room()
    work = runtime.training.submit(task, *await runtime.receive(request), progress)
    if not _wants_job(request):
        return json(await finish(await while_connected(request, work)))
    job_id = await runtime.jobs.start(work, progress, finish)
    headers = {
        "location": f"{request.scope['root_path']}/jobs/{job_id}",
        "preference-applied": "respond-async",
    }
    return json(JobStarted(job_id=job_id), 202, headers)


@router.post(
    "/fit",
    responses={200: reply("The model", FitReply), 202: _AS_JOB},
    openapi_extra=body(FitRequest, examples.FIT, files=True),
)
async def fit(
    request: Request, prefer: Prefer = "", idempotency_key: IdempotencyKey = ""
) -> Response:
    """Train a model, and keep it."""
    registry = runtime_of(request).registry
    # A job may have to save its model twice, not knowing whether the first time went through.
    model_id = uuid.uuid4().hex

    async def keep(made: NewModel | str) -> bytes:
        if isinstance(made, str):
            return (await registry.find(made)).reply()
        stored = await registry.add(replace(made, model_id=made.model_id or model_id))
        metrics.count_fit(made.model.report.estimator, made.model.report.convergence.converged)
        return stored.reply(made.summary if stored.model is made.model else None)

    if not idempotency_key:
        return await _train(request, tasks.fit, keep)
    earlier = await registry.read(registry.store.ids_from, id_prefix(idempotency_key))
    return await _train(
        request, partial(tasks.keyed_fit, key=idempotency_key, earlier=earlier), keep
    )


async def _unchanged(content: bytes) -> bytes:
    return content


@router.post(
    "/cv",
    responses={200: reply("The result, or its report", CrossValidation, "text/html"), 202: _AS_JOB},
    openapi_extra=body(CvRequest, examples.CV, files=True),
)
async def cross_validate(request: Request, prefer: Prefer = "") -> Response:
    """Measure how a fit does on rows that it has not seen. Keeps no model."""
    wanted = preferred(
        request.scope["state"]["headers"].get("accept", ""), ("application/json", "text/html")
    )
    if wanted == "text/html" and not _wants_job(request):
        return html(bytes((await _train(request, tasks.cv_report, _unchanged)).body))
    return await _train(request, tasks.cv, _unchanged)


@router.post(
    "/columns",
    responses={200: reply("The columns", ColumnList)},
    openapi_extra=body(DataFields, examples.COLUMNS, files=True),
)
async def list_columns(request: Request) -> Response:
    """Show how a table is read, before choosing its target."""
    return json(await runtime_of(request).run_on_body(request, tasks.columns))
