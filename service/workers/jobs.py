"""Background jobs: work that goes on after its request, and reports to the store."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson

from logitd.service.messages.replies import JobError
from logitd.service.refusals import Refusal, as_refusal, refusal
from logitd.service.storage.errors import StorageError, UnavailableError
from logitd.service.storage.health import StoreHealth
from logitd.service.storage.job_store import UNFINISHED, JobState, JobStore
from logitd.service.telemetry.logs import log_change

_BEAT_SECONDS = 0.25
# How long a finished job's outcome waits for a store that is down.
_PATIENCE_SECONDS = 600
# After an outage every job has been silent, and its server needs a moment to be heard again.
_SETTLE_SECONDS = 5


def _failure(error: Refusal) -> dict[str, Any]:
    outcome = JobError(status=error.status, detail=error.details).model_dump_json().encode()
    return {"status": "failed", "outcome": outcome}


def _interrupted() -> dict[str, Any]:
    return _failure(
        refusal(503, "interrupted", "the job's server stopped or lost the store: send it again")
    )


@dataclass
class Progress:
    status: str = "queued"
    share: float = 0.0

    def __call__(self, share: float) -> None:
        self.status, self.share = "running", max(self.share, share)


class Jobs:
    def __init__(self, store: JobStore, health: StoreHealth) -> None:
        self._store, self._health, self._call = store, health, store.database.call
        self._followers: dict[str, asyncio.Task[None]] = {}

    def __len__(self) -> int:
        return len(self._followers)

    async def start[T](
        self,
        job_id: str,
        digest: Awaitable[str] | None,
        work: asyncio.Task[T],
        progress: Progress,
        finish: Callable[[T], Awaitable[bytes]],
    ) -> None:
        """`finish` makes the result from the work's, unless the job was cancelled.

        It is called again if the store fails, so it must be safe to repeat. If the job is there
        already, this request is a repeat, and its work is dropped.
        """
        is_new = False
        try:
            is_new = await self._call(
                "job", self._store.create, job_id, await digest if digest else ""
            )
        finally:
            if not is_new:
                work.cancel()
        if is_new:
            self._followers[job_id] = asyncio.create_task(
                self._follow(job_id, work, progress, finish)
            )
            self._followers[job_id].add_done_callback(lambda _: self._followers.pop(job_id, None))

    async def _follow[T](
        self,
        job_id: str,
        work: asyncio.Task[T],
        progress: Progress,
        finish: Callable[[T], Awaitable[bytes]],
    ) -> None:
        async def conclude() -> None:
            # At full progress a job can't be cancelled, so a cancelled one never leaves a model.
            if await self._update(job_id, {"status": "running", "progress": 1}):
                await self._update(
                    job_id, {"status": "done", "outcome": await finish(work.result())}
                )

        try:
            if await self._beat_until_done(job_id, work, progress):
                work.result()
                await _once_the_store_is_back(conclude)
        except Exception as error:
            with suppress(StorageError):
                await _once_the_store_is_back(
                    partial(self._update, job_id, _failure(as_refusal(error)))
                )
        finally:
            work.cancel()

    async def _beat_until_done[T](
        self, job_id: str, work: asyncio.Task[T], progress: Progress
    ) -> bool:
        """False if the job was cancelled."""
        while not (await asyncio.wait([work], timeout=_BEAT_SECONDS))[0]:
            with suppress(StorageError):
                beat = {"status": progress.status, "progress": min(progress.share, 0.99)}
                if not await self._update(job_id, beat):
                    return False
        return True

    async def _update(self, job_id: str, values: dict[str, Any]) -> bool:
        return await self._call("job", self._store.update, job_id, values)

    async def drain(self, seconds: float) -> None:
        """Let jobs finish, and fail those that take too long."""
        if self._followers:
            await asyncio.wait(self._followers.values(), timeout=seconds)
        late = [job_id for job_id, follower in self._followers.items() if follower.cancel()]
        # If the store is down, their silence marks them as failed later.
        await asyncio.gather(
            *(self._update(each, _interrupted()) for each in late), return_exceptions=True
        )

    async def read(self, job_id: str) -> JobState:
        may_be_dead = job_id not in self._followers and self._health.has_been_up_for(
            _SETTLE_SECONDS
        )
        return await self._call(
            "read", self._store.read, job_id, _interrupted() if may_be_dead else None
        )

    async def result_within(self, job_id: str, seconds: float) -> bytes | None:
        """None if the job goes on, or was cancelled. Its failure is raised."""
        end = time.monotonic() + seconds
        if follower := self._followers.get(job_id):
            await asyncio.wait([follower], timeout=seconds)
        while (job := await self.read(job_id)).status in UNFINISHED and time.monotonic() < end:
            await asyncio.sleep(_BEAT_SECONDS)
        if job.status == "failed":
            error = JobError.model_validate_json(job.outcome or b"")
            raise Refusal(error.status, error.detail)
        return job.outcome

    async def reply(self, job_id: str) -> bytes:
        status, progress, outcome, _ = await self.read(job_id)
        content = orjson.Fragment(outcome or b"null")
        result, error = (content, None) if status == "done" else (None, content)
        return orjson.dumps(
            {
                "job_id": job_id,
                "status": status,
                "progress": progress,
                "result": result,
                "error": error,
            }
        )

    async def cancel(self, job_id: str) -> bytes:
        await self.read(job_id)
        if await self._call("job", self._store.cancel, job_id):
            log_change("cancelled", job_id=job_id)
        return await self.reply(job_id)


async def _once_the_store_is_back(step: Callable[[], Awaitable[object]]) -> None:
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < give_up_at:
        with suppress(UnavailableError):
            await step()
            return
        await asyncio.sleep(_BEAT_SECONDS)
    await step()
