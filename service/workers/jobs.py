"""Background jobs: work that goes on after its request, and reports to the store."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson

from logitd.service.messages.replies import JobError
from logitd.service.refusals import Refusal, as_refusal, refusal
from logitd.service.storage.errors import StorageError
from logitd.service.storage.job_store import JobStore

T = TypeVar("T")
_BEAT_SECONDS = 0.25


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
    def __init__(self, store: JobStore) -> None:
        self._store = store
        self._running: dict[asyncio.Task[None], asyncio.Task[Any]] = {}

    async def start(
        self, work: "asyncio.Task[T]", progress: Progress, finish: Callable[[T], Awaitable[bytes]]
    ) -> str:
        """`finish` makes the result from the work's, unless the job was cancelled."""
        job_id = uuid.uuid4().hex
        try:
            await asyncio.to_thread(self._store.create, job_id)
        except BaseException:
            work.cancel()
            raise
        follower = asyncio.create_task(self._follow(job_id, work, progress, finish))
        self._running[follower] = work
        follower.add_done_callback(self._running.pop)
        return job_id

    async def _follow(
        self,
        job_id: str,
        work: "asyncio.Task[T]",
        progress: Progress,
        finish: Callable[[T], Awaitable[bytes]],
    ) -> None:
        while not work.done():
            await asyncio.wait([work], timeout=_BEAT_SECONDS)
            with suppress(StorageError):  # The store may be back before the job counts as dead.
                beat = {"status": progress.status, "progress": min(progress.share, 0.99)}
                if not await asyncio.to_thread(self._store.update, job_id, beat):
                    work.cancel()
                    return
        try:
            if work.cancelled():
                await asyncio.to_thread(self._store.update, job_id, _interrupted())
                return
            result = work.result()
            # At full progress a job can't be cancelled, so a cancelled one never leaves a model.
            if await asyncio.to_thread(
                self._store.update, job_id, {"status": "running", "progress": 1}
            ):
                end = {"status": "done", "outcome": await finish(result)}
                await asyncio.to_thread(self._store.update, job_id, end)
        except Exception as error:
            with suppress(StorageError):
                await asyncio.to_thread(self._store.update, job_id, _failure(as_refusal(error)))

    async def drain(self, seconds: float) -> None:
        """Let jobs finish, and fail those that take too long."""
        if self._running:
            await asyncio.wait(self._running, timeout=seconds)
        for work in self._running.values():
            work.cancel()
        await asyncio.gather(*self._running)

    def read(self, job_id: str) -> tuple[str, float, bytes | None]:
        return self._store.read(job_id, if_dead=_interrupted())

    def reply(self, job_id: str) -> bytes:
        status, progress, outcome = self.read(job_id)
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

    def cancel(self, job_id: str) -> bytes:
        self.read(job_id)
        self._store.cancel(job_id)
        return self.reply(job_id)
