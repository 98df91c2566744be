"""Models and their names in the database. Every call blocks."""

import os
import re
import time
import uuid
from typing import Any

import sqlalchemy as sa

from logitd.core.errors import quoted
from logitd.service.storage.database import Database
from logitd.service.storage.errors import NoModelError, PinnedError
from logitd.service.storage.identity import (
    NAME_PATTERN,
    Identity,
    Listed,
    Versions,
    unsaved_identity,
)
from logitd.service.storage.models import NewModel
from logitd.service.storage.schema import DOCUMENT_BYTES, changes, jobs, models, names, state

_IDENTITY = [models.c[field] for field in Identity.model_fields]
_REFERENCE = re.compile(rf"({NAME_PATTERN.strip('^$')})(?:@([1-9][0-9]{{0,8}}))?")
#: A replica that falls further behind than this empties its cache instead.
KEPT_CHANGES = 1_000
# No caller can ask for this job, whose id is not alphanumeric.
_PROBE = "write-probe"


def not_found(reference: str) -> NoModelError:
    return NoModelError(f"no model {quoted(reference)}; GET /models lists them")


class Store:
    def __init__(self, database: Database) -> None:
        self.database, self._transaction = database, database.transaction

    def save(self, new: NewModel) -> Identity | None:
        """None if a model has that id already, so that saving can be tried again."""
        report, model_id = new.model.report, new.model_id or uuid.uuid4().hex
        with self._transaction() as connection:
            _lock(connection)
            if connection.scalar(sa.select(models.c.position).where(models.c.model_id == model_id)):
                return None
            version = None if new.name is None else _next_version(connection, new.name)
            given = {"model_id": model_id, "name": new.name, "version": version}
            identity = unsaved_identity().model_copy(update=given)
            row = identity.model_dump() | {
                "estimator": report.estimator,
                "rows": report.statistics.rows,
                "feature_count": len(new.model.scoring.inputs),
                "document": new.document,
            }
            connection.info[DOCUMENT_BYTES] = len(new.document)
            connection.execute(models.insert(), row)
        return identity

    def resolve(self, reference: str) -> Identity:
        with self._transaction() as connection:
            return _resolve(connection, reference)

    def ids_from(self, prefix: str) -> list[str]:
        query = sa.select(models.c.model_id).where(models.c.model_id.startswith(prefix))
        with self._transaction() as connection:
            return list(connection.scalars(query))

    def named_versions(self) -> set[tuple[str, str]]:
        query = sa.select(models.c.name, models.c.version).where(models.c.name.is_not(None))
        with self._transaction() as connection:
            return {(name, str(version)) for name, version in connection.execute(query)}

    def try_writing(self, size: int) -> None:
        """Take the lock that a save takes, and commit `size` new bytes."""
        row = {
            "status": "done",
            "progress": 1,
            "heard_at": time.time(),
            "outcome": os.urandom(size),
        }
        with self._transaction() as connection:
            _lock(connection)
            connection.execute(jobs.delete().where(jobs.c.job_id == _PROBE))
            connection.execute(jobs.insert().values(job_id=_PROBE, **row))

    def document(self, model_id: str | None) -> bytes:
        with self._transaction() as connection:
            found = connection.scalar(
                sa.select(models.c.document).where(models.c.model_id == model_id)
            )
            connection.info[DOCUMENT_BYTES] = len(found or b"")
        if found is None:
            raise not_found(model_id or "")
        return bytes(found)

    def delete(self, reference: str) -> None:
        with self._transaction() as connection:
            revision = _next_revision(connection)
            found = _resolve(connection, reference)
            if found.name and _pinned(connection, found.name) == found.version:
                message = f"{found.name}@{found.version} is pinned: first pin another, or null"
                raise PinnedError(message)
            connection.execute(models.delete().where(models.c.model_id == found.model_id))
            connection.execute(
                changes.insert().values(revision=revision, name=found.name, deleted=found.model_id)
            )

    def pin(self, name: str, version: int | None) -> None:
        with self._transaction() as connection:
            revision = _next_revision(connection)
            if _resolve(connection, name if version is None else f"{name}@{version}").name != name:
                raise not_found(name)
            connection.execute(names.update().where(names.c.name == name).values(pinned=version))
            connection.execute(changes.insert().values(revision=revision, name=name))

    def versions(self, name: str) -> Versions:
        with self._transaction() as connection:
            if _resolve(connection, name).name != name:
                raise not_found(name)
            query = (
                sa.select(models.c.version).where(models.c.name == name).order_by(models.c.version)
            )
            return Versions(
                name=name,
                pinned=_pinned(connection, name),
                versions=list(connection.scalars(query)),
            )

    def page(
        self, limit: int, before: int | None, name: str | None
    ) -> tuple[list[Listed], int | None]:
        """The newest models, and where the next page begins."""
        query = sa.select(models.c.position, *(models.c[field] for field in Listed.model_fields))
        if before is not None:
            query = query.where(models.c.position < before)
        if name is not None:
            query = query.where(models.c.name == name)
        with self._transaction() as connection:
            rows = connection.execute(
                query.order_by(models.c.position.desc()).limit(limit + 1)
            ).all()
        listed = [
            Listed(**dict(zip(Listed.model_fields, row[1:], strict=True))) for row in rows[:limit]
        ]
        return listed, rows[limit - 1].position if len(rows) > limit else None

    def revision(self) -> int:
        with self._transaction() as connection:
            return revision_of(connection)

    def changes_since(self, revision: int) -> list[tuple[int, str | None, str | None]]:
        """Each change's revision, the name that it touched, and the model that it deleted."""
        query = sa.select(changes).where(changes.c.revision > revision).order_by(changes.c.revision)
        with self._transaction() as connection:
            return [(row.revision, row.name, row.deleted) for row in connection.execute(query)]


def revision_of(connection: sa.Connection) -> int:
    return int(connection.execute(sa.select(state.c.revision)).scalar_one())


def _lock(connection: sa.Connection) -> None:
    """Makes other writers wait until this transaction ends."""
    connection.execute(state.update().values(revision=state.c.revision))


def _next_revision(connection: sa.Connection) -> int:
    """It takes the lock too. RETURNING would save a query, but needs SQLite 3.35."""
    connection.execute(state.update().values(revision=state.c.revision + 1))
    revision = revision_of(connection)
    connection.execute(changes.delete().where(changes.c.revision <= revision - KEPT_CHANGES))
    return revision


def _next_version(connection: sa.Connection, name: str) -> int:
    """A version's number is never used again, even after it is deleted."""
    connection.execute(changes.insert().values(revision=_next_revision(connection), name=name))
    last = connection.scalar(sa.select(names.c.last_version).where(names.c.name == name))
    if last is None:
        connection.execute(names.insert().values(name=name, last_version=1))
        return 1
    connection.execute(names.update().where(names.c.name == name).values(last_version=last + 1))
    return int(last + 1)


def _pinned(connection: sa.Connection, name: str) -> int | None:
    pinned: int | None = connection.scalar(sa.select(names.c.pinned).where(names.c.name == name))
    return pinned


def _resolve(connection: sa.Connection, reference: str) -> Identity:
    if not (parts := _REFERENCE.fullmatch(reference)):
        raise not_found(reference)
    name, version = parts[1], int(parts[2]) if parts[2] else _pinned(connection, parts[1])
    named: Any = models.c.name == name
    wanted = (
        named & (models.c.version == version) if version else named | (models.c.model_id == name)
    )
    query = sa.select(*_IDENTITY).where(wanted).order_by(models.c.version.desc()).limit(1)
    if (row := connection.execute(query).mappings().first()) is None:
        raise not_found(reference)
    return Identity.model_validate(dict(row))
