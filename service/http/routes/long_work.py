"""Work that may take long: answered when it ends, or as a job."""

import asyncio
import re
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, TypeVar

from fastapi import Header, Request, Response

from logitd.service.http.openapi import reply
from logitd.service.http.routes.responses import html, json
from logitd.service.http.runtime import runtime_of, while_connected
from logitd.service.messages.idempotency import RetryKey, id_prefix
from logitd.service.messages.payload import preferred
from logitd.service.messages.replies import JobStarted
from logitd.service.refusals import refusal
from logitd.service.storage.models import NewModel
from logitd.service.telemetry import metrics
from logitd.service.workers.context import Context
from logitd.service.workers.jobs import Progress

T = TypeVar("T")
Prefer = Annotated[
    str, Header(description="`respond-async` runs it as a job; with `wait=N`, after N seconds")
]
IdempotencyKey = Annotated[
    str, Header(description="A retry with the same key gets the first try's model")
]
AS_JOB = reply("With `Prefer: respond-async`: the job to follow", JobStarted)


def _wants_job(request: Request) -> bool:
    """Read from all of the header's lines, where FastAPI gives a route only the first."""
    return "respond-async" in request.scope["state"]["headers"].get("prefer", "").lower()


def _job_id(request: Request) -> str:
    """A caller that names its job can find it again, even if the 202 never reaches it."""
    given = request.scope["state"]["headers"].get("job-id") or uuid.uuid4().hex
    if not re.fullmatch("[0-9a-f]{32}", given):
        raise refusal(422, "value_error", "Job-Id must be 32 random hex digits", "header", "job-id")
    return str(given)


async def _ends_soon(request: Request, work: "asyncio.Task[T]") -> bool:
    """With `wait=N` in Prefer (RFC 7240), work that ends within N seconds needs no job."""
    found = re.search(r"\bwait *= *(\d{1,4})\b", request.scope["state"]["headers"]["prefer"])
    if not found:
        return False
    try:
        await while_connected(
            request, asyncio.create_task(asyncio.wait([work], timeout=int(found[1])))
        )
    except BaseException:
        work.cancel()
        raise
    return work.done()


async def _run(
    request: Request,
    task: Callable[[Context], T],
    finish: Callable[[T], Awaitable[bytes]],
) -> Response:
    runtime, progress, job_id = runtime_of(request), Progress(), _job_id(request)
    runtime.training.check_room()
    work = runtime.training.submit(task, *await runtime.receive(request), progress)
    if not _wants_job(request) or await _ends_soon(request, work):
        return json(await finish(await while_connected(request, work)))
    await runtime.jobs.start(job_id, work, progress, finish)
    headers = {
        "location": f"{request.scope['root_path']}/jobs/{job_id}",
        "preference-applied": "respond-async",
    }
    return json(JobStarted(job_id=job_id), 202, headers)


async def _unchanged(content: bytes) -> bytes:
    return content


async def result_or_report(
    request: Request, result: Callable[[Context], bytes], report: Callable[[Context], bytes]
) -> Response:
    """A job keeps its result, from which its report can be drawn later."""
    wanted = preferred(
        request.scope["state"]["headers"].get("accept", ""), ("application/json", "text/html")
    )
    if wanted == "text/html" and not _wants_job(request):
        return html(bytes((await _run(request, report, _unchanged)).body))
    return await _run(request, result, _unchanged)


async def make_model(request: Request, task: Callable[..., NewModel | str], key: str) -> Response:
    """`key` is the request's Idempotency-Key, if it has one."""
    registry = runtime_of(request).registry
    # A job may have to save its model twice, not knowing whether the first time went through.
    model_id = uuid.uuid4().hex

    async def keep(made: NewModel | str) -> bytes:
        if isinstance(made, str):
            return (await registry.find(made)).reply()
        stored = await registry.add(replace(made, model_id=made.model_id or model_id))
        if (report := made.model.report).revision is None:
            metrics.count_fit(report.estimator, report.convergence.converged)
        return stored.reply(made.summary if stored.model is made.model else None)

    return await _run(request, partial(task, key=await retry_key(request, key)), keep)


async def retry_key(request: Request, key: str) -> RetryKey | None:
    if not key:
        return None
    registry = runtime_of(request).registry
    route = request.scope["path"].removeprefix(request.scope["root_path"])
    return RetryKey(key, route, await registry.read(registry.store.ids_from, id_prefix(key)))
