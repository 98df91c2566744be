"""Work that may take long: answered when it ends, or as a job."""

import asyncio
import re
import uuid
from collections.abc import Awaitable, Callable
from typing import Annotated, NamedTuple

from fastapi import Header, Request, Response

from logitd.service.http.digests import digest_of
from logitd.service.http.openapi import reply
from logitd.service.http.routes.responses import html, json
from logitd.service.http.runtime import runtime_of, while_connected
from logitd.service.messages.payload import preferred
from logitd.service.messages.replies import JobStarted
from logitd.service.refusals import refusal
from logitd.service.storage.models import NewModel
from logitd.service.storage.retries import half_id, is_repeat
from logitd.service.telemetry import metrics
from logitd.service.workers.context import Context
from logitd.service.workers.jobs import Progress
from logitd.service.workers.pool import Pool

Prefer = Annotated[
    str, Header(description="`respond-async` runs it as a job; with `wait=N`, after N seconds")
]
IdempotencyKey = Annotated[
    str, Header(description="A retry with the same key gets the first try's model")
]
AS_JOB = reply("With `Prefer: respond-async`: the job to follow", JobStarted)
_WAIT = re.compile(r'\bwait[ \t]*=[ \t]*"?(\d{1,4})\b', re.IGNORECASE)


class _Work[T](NamedTuple):
    running: asyncio.Task[T]
    progress: Progress
    #: Of the request, if it has a retry key.
    digest: asyncio.Future[str] | None


def _header(request: Request, name: str) -> str:
    """From all of its lines, where FastAPI gives a route only the first."""
    return str(request.scope["state"]["headers"].get(name, ""))


def _wants_job(request: Request) -> bool:
    return "respond-async" in _header(request, "prefer").lower()


def _named_job(request: Request) -> str:
    """A caller that names its job can find it again, even if the 202 never reaches it."""
    if (given := _header(request, "job-id")) and not re.fullmatch("[0-9a-f]{32}", given):
        raise refusal(422, "value_error", "Job-Id must be 32 random hex digits", "header", "job-id")
    return given


async def _started[T](
    request: Request, pool: Pool, task: Callable[[Context], T], key: str
) -> _Work[T]:
    pool.check_room()
    payload, upload = await runtime_of(request).receive(request)
    route, progress = request.scope["path"].removeprefix(request.scope["root_path"]), Progress()
    digest = digest_of(route, payload, upload) if key else None
    return _Work(pool.submit(task, payload, upload, progress), progress, digest)


async def _ends_within[T](request: Request, work: asyncio.Task[T], seconds: int) -> bool:
    try:
        await while_connected(request, asyncio.create_task(asyncio.wait([work], timeout=seconds)))
    except BaseException:
        work.cancel()
        raise
    return work.done()


async def _answer[T](
    request: Request, work: _Work[T], finish: Callable[[T], Awaitable[bytes]]
) -> Response:
    """With `wait=N` in Prefer (RFC 7240), work that ends within N seconds is answered at once."""
    jobs, named = runtime_of(request).jobs, _named_job(request)
    wait = int(found[1]) if (found := _WAIT.search(_header(request, "prefer"))) else 0
    # A named job is made at once, so that a repeat of its request finds it.
    if not _wants_job(request) or (
        wait and not named and await _ends_within(request, work.running, wait)
    ):
        return json(await finish(await while_connected(request, work.running)))
    job_id = named or uuid.uuid4().hex
    await jobs.start(job_id, work.digest, work.running, work.progress, finish)
    if named and wait:
        waiting = asyncio.create_task(jobs.result_within(job_id, wait))
        if result := await while_connected(request, waiting):
            return json(result)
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
    wanted = preferred(_header(request, "accept"), ("application/json", "text/html"))
    as_page = wanted == "text/html" and not _wants_job(request)
    pool, task = runtime_of(request).training, report if as_page else result
    work = await _started(request, pool, task, _named_job(request))
    response = await _answer(request, work, _unchanged)
    return html(bytes(response.body)) if as_page else response


async def _making(
    request: Request, pool: Pool, task: Callable[[Context], NewModel], *, is_fit: bool
) -> tuple[_Work[NewModel | None], Callable[[NewModel | None], Awaitable[bytes]]]:
    """The work, and what saves its model. A retry does none, and gets the first try's model."""
    registry, named = runtime_of(request).registry, _named_job(request)
    key = _header(request, "idempotency-key") or named
    earlier = await registry.read(registry.store.made_by_key, half_id(key)) if key else None
    work: _Work[NewModel | None] = await _started(request, pool, task, key)
    # A job may have to save its model twice, not knowing whether the first time went through.
    drawn = uuid.uuid4().hex

    async def model_id() -> str:
        return half_id(key) + await work.digest if work.digest else drawn

    async def keep(new: NewModel | None) -> bytes:
        if new is None:
            return (await registry.find(await model_id())).reply()
        content = await registry.add(new, await model_id())
        if is_fit:
            metrics.count_fit(new.facts.estimator, new.facts.converged)
        return content

    if earlier:
        work.running.cancel()
        is_repeat(await model_id(), earlier)
        work = work._replace(running=asyncio.create_task(asyncio.sleep(0)))
    return work, keep


async def make_model(
    request: Request, task: Callable[[Context], NewModel], *, is_fit: bool = False
) -> Response:
    pool = runtime_of(request).training
    return await _answer(request, *await _making(request, pool, task, is_fit=is_fit))


async def take_in_model(request: Request, task: Callable[[Context], NewModel]) -> Response:
    """An import is short, so it waits behind no fit and is never a job."""
    work, keep = await _making(request, runtime_of(request).reports, task, is_fit=False)
    return json(await keep(await while_connected(request, work.running)), 201)
