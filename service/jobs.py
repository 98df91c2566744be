"""Background jobs. Their state is in the database, so any replica can report or cancel one."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson
import sqlalchemy as sa

from core.errors import quoted
from service.database import Database, jobs
from service.errors import Refusal, as_refusal, refusal
from service.replies import JobError

T = TypeVar("T")
_BEAT_SECONDS = 0.25
_DEAD_AFTER_SECONDS = 10
_KEPT_SECONDS = 24 * 3600
_KEPT_IN_MEMORY = 100
_UNFINISHED = ("queued", "running")
_ACTIVE = jobs.c.status.in_(_UNFINISHED)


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
    def __init__(self, database: Database) -> None:
        self._transaction = database.transaction
        self._in_memory = database.in_memory
        self._running: dict[asyncio.Task[None], asyncio.Task[Any]] = {}

    async def start(
        self, work: "asyncio.Task[T]", progress: Progress, finish: Callable[[T], Awaitable[bytes]]
    ) -> str:
        """`finish` makes the result from the work's, unless the job was cancelled."""
        job_id = uuid.uuid4().hex
        try:
            await asyncio.to_thread(self._create, job_id)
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
            with suppress(Refusal):  # The store may be back before the job counts as dead.
                beat = {"status": progress.status, "progress": min(progress.share, 0.99)}
                if not await asyncio.to_thread(self._update, job_id, beat):
                    work.cancel()
                    return
        try:
            if work.cancelled():
                await asyncio.to_thread(self._update, job_id, _interrupted())
                return
            result = work.result()
            # At full progress a job can't be cancelled, so a cancelled one never leaves a model.
            if await asyncio.to_thread(self._update, job_id, {"status": "running", "progress": 1}):
                end = {"status": "done", "outcome": await finish(result)}
                await asyncio.to_thread(self._update, job_id, end)
        except Exception as error:
            with suppress(Refusal):
                await asyncio.to_thread(self._update, job_id, _failure(as_refusal(error)))

    async def drain(self, seconds: float) -> None:
        """Let jobs finish, and fail those that take too long."""
        if self._running:
            await asyncio.wait(self._running, timeout=seconds)
        for work in self._running.values():
            work.cancel()
        await asyncio.gather(*self._running)

    def _create(self, job_id: str) -> None:
        with self._transaction() as connection:
            connection.execute(jobs.delete().where(jobs.c.heard_at < time.time() - _KEPT_SECONDS))
            if self._in_memory:  # Old results must not crowd the models out.
                ended = sa.select(jobs.c.job_id).where(~_ACTIVE).order_by(jobs.c.heard_at.desc())
                connection.execute(
                    jobs.delete().where(jobs.c.job_id.in_(ended.offset(_KEPT_IN_MEMORY)))
                )
            connection.execute(
                jobs.insert().values(
                    job_id=job_id, status="queued", progress=0, heard_at=time.time()
                )
            )

    def _update(self, job_id: str, values: dict[str, Any], *conditions: Any) -> bool:
        """Whether the job was still active. One that has ended never changes again."""
        update = jobs.update().where(jobs.c.job_id == job_id, _ACTIVE, *conditions)
        with self._transaction() as connection:
            return connection.execute(update.values(heard_at=time.time(), **values)).rowcount > 0

    def read(self, job_id: str) -> tuple[str, float, bytes | None]:
        """The status, the progress, and the result or error."""
        row = None
        if job_id.isalnum():
            with self._transaction() as connection:
                row = connection.execute(sa.select(jobs).where(jobs.c.job_id == job_id)).first()
        if row is None:
            raise refusal(
                404, "not_found", f"no job {quoted(job_id)}; jobs are kept for a day", "job_id"
            )
        silent_since = time.time() - _DEAD_AFTER_SECONDS
        if row.status in _UNFINISHED and row.heard_at < silent_since:
            self._update(job_id, _interrupted(), jobs.c.heard_at < silent_since)
            return self.read(job_id)
        return row.status, row.progress, row.outcome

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
        self._update(job_id, {"status": "cancelled"}, jobs.c.progress < 1)
        return self.reply(job_id)
