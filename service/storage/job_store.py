"""Jobs in the database, so that any replica can report or cancel one. Every call blocks."""

import time
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from logitd.core.errors import quoted
from logitd.service.storage.database import Database
from logitd.service.storage.errors import NoJobError
from logitd.service.storage.retries import is_repeat
from logitd.service.storage.schema import jobs

_DEAD_AFTER_SECONDS = 10
_KEPT_SECONDS = 24 * 3600
_KEPT_IN_MEMORY = 100
UNFINISHED = ("queued", "running")
_ACTIVE = jobs.c.status.in_(UNFINISHED)
_INSERTS: dict[str, Any] = {"postgresql": postgresql.insert, "sqlite": sqlite.insert}


class JobState(NamedTuple):
    status: str
    progress: float
    #: The result or the error.
    outcome: bytes | None
    heard_at: float


class JobStore:
    def __init__(self, database: Database) -> None:
        self.database, self._transaction = database, database.transaction
        self._in_memory = database.in_memory

    def create(self, job_id: str, request: str) -> bool:
        """False if the job is there already. `request` is the digest of the one that asks."""
        row = {"job_id": job_id, "status": "queued", "progress": 0, "request": request}
        with self._transaction() as connection:
            connection.execute(jobs.delete().where(jobs.c.heard_at < time.time() - _KEPT_SECONDS))
            insert = _INSERTS[connection.dialect.name](jobs).on_conflict_do_nothing()
            inserted = connection.execute(
                insert.values(heard_at=time.time(), **row).execution_options(preserve_rowcount=True)
            )
            if not inserted.rowcount:
                earlier = sa.select(jobs.c.request).where(jobs.c.job_id == job_id)
                # A job of schema 2 has no digest, and so may be of any request.
                is_repeat(request, connection.scalar(earlier) or "unknown")
                return False
            if self._in_memory:  # Old results must not crowd the models out.
                ended = sa.select(jobs.c.job_id).where(~_ACTIVE).order_by(jobs.c.heard_at.desc())
                connection.execute(
                    jobs.delete().where(jobs.c.job_id.in_(ended.offset(_KEPT_IN_MEMORY)))
                )
        return True

    def update(self, job_id: str, values: dict[str, Any], *conditions: Any) -> bool:
        """Whether the job was still active. One that has ended never changes again."""
        update = jobs.update().where(jobs.c.job_id == job_id, _ACTIVE, *conditions)
        with self._transaction() as connection:
            return connection.execute(update.values(heard_at=time.time(), **values)).rowcount > 0

    def read(self, job_id: str, if_dead: dict[str, Any] | None) -> JobState:
        """A job whose server has fallen silent is first updated with `if_dead`, if given."""
        row = None
        if job_id.isalnum() and job_id.isascii():
            with self._transaction() as connection:
                row = connection.execute(sa.select(jobs).where(jobs.c.job_id == job_id)).first()
        if row is None:
            raise NoJobError(f"no job {quoted(job_id)}; jobs are kept for a day")
        silent_since = time.time() - _DEAD_AFTER_SECONDS
        if if_dead and row.status in UNFINISHED and row.heard_at < silent_since:
            self.update(job_id, if_dead, jobs.c.heard_at < silent_since)
            return self.read(job_id, if_dead)
        return JobState(row.status, row.progress, row.outcome, row.heard_at)

    def cancel(self, job_id: str) -> bool:
        """At full progress it is too late, so a cancelled job never leaves a model."""
        return self.update(job_id, {"status": "cancelled"}, jobs.c.progress < 1)
