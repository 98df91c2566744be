"""/fit and /cv, answered at once or as a job."""

from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, Header, Request, Response

from logitd.core.evaluation.crossval import CrossValidation
from logitd.service.http.openapi import body, refusals, reply
from logitd.service.http.routes import examples
from logitd.service.http.routes.responses import html, json
from logitd.service.http.runtime import runtime_of, while_connected
from logitd.service.messages.columns import ColumnList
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
_AS_JOB = reply("With `Prefer: respond-async`: the job to follow", JobStarted)


def _wants_job(prefer: str) -> bool:
    return "respond-async" in prefer.lower()


async def _train(
    request: Request,
    prefer: str,
    task: Callable[[Context], T],
    finish: Callable[[T], Awaitable[bytes]],
) -> Response:
    runtime, progress = runtime_of(request), Progress()
    runtime.training.check_room()
    work = runtime.training.submit(task, *await runtime.receive(request), progress)
    if not _wants_job(prefer):
        return json(await finish(await while_connected(request, work)))
    job_id = await runtime.jobs.start(work, progress, finish)
    headers = {"location": f"/jobs/{job_id}", "preference-applied": "respond-async"}
    return json(JobStarted(job_id=job_id), 202, headers)


@router.post(
    "/fit",
    responses={200: reply("The model", FitReply), 202: _AS_JOB},
    openapi_extra=body(FitRequest, examples.FIT, files=True),
)
async def fit(request: Request, prefer: Prefer = "") -> Response:
    """Train a model, and keep it."""

    async def keep(new: NewModel) -> bytes:
        stored = await runtime_of(request).registry.add(new)
        metrics.count_fit(new.model.report.estimator, new.model.report.convergence.converged)
        return stored.reply(new.summary)

    return await _train(request, prefer, tasks.fit, keep)


async def _unchanged(content: bytes) -> bytes:
    return content


@router.post(
    "/cv",
    responses={200: reply("The result, or its report", CrossValidation, "text/html"), 202: _AS_JOB},
    openapi_extra=body(CvRequest, examples.CV, files=True),
)
async def cross_validate(request: Request, prefer: Prefer = "") -> Response:
    """Measure how a fit does on rows that it has not seen. Keeps no model."""
    wanted = preferred(request.headers.get("accept", ""), ("application/json", "text/html"))
    if wanted == "text/html" and not _wants_job(prefer):
        return html(bytes((await _train(request, prefer, tasks.cv_report, _unchanged)).body))
    return await _train(request, prefer, tasks.cv, _unchanged)


@router.post(
    "/columns",
    responses={200: reply("The columns", ColumnList)},
    openapi_extra=body(DataFields, examples.COLUMNS, files=True),
)
async def list_columns(request: Request) -> Response:
    """Show how a table is read, before choosing its target."""
    return json(await runtime_of(request).run_on_body(request, tasks.columns))
