"""Models and their names in the database. Every call blocks."""

import re
import uuid
from typing import Any

import sqlalchemy as sa

from logitd.core.errors import quoted
from logitd.service.storage.database import Database, changes, models, names, state
from logitd.service.storage.errors import NoModelError, PinnedError
from logitd.service.storage.identity import (
    NAME_PATTERN,
    Identity,
    Listed,
    Versions,
    unsaved_identity,
)
from logitd.service.storage.models import NewModel

_IDENTITY = [models.c[field] for field in Identity.model_fields]
_REFERENCE = re.compile(rf"({NAME_PATTERN.strip('^$')})(?:@([1-9][0-9]{{0,8}}))?")


def not_found(reference: str) -> NoModelError:
    return NoModelError(f"no model {quoted(reference)}; GET /models lists them")


class Store:
    def __init__(self, database: Database) -> None:
        self._transaction = database.transaction

    def save(self, new: NewModel) -> Identity:
        report = new.model.report
        with self._transaction() as connection:
            version = None if new.name is None else _next_version(connection, new.name)
            given = {"model_id": uuid.uuid4().hex, "name": new.name, "version": version}
            identity = unsaved_identity().model_copy(update=given)
            row = identity.model_dump() | {
                "estimator": report.estimator,
                "rows": report.statistics.rows,
                "feature_count": len(new.model.scoring.inputs),
                "document": new.document,
            }
            connection.execute(models.insert(), row)
        return identity

    def resolve(self, reference: str) -> Identity:
        with self._transaction() as connection:
            return _resolve(connection, reference)

    def document(self, model_id: str | None) -> bytes:
        with self._transaction() as connection:
            found = connection.scalar(
                sa.select(models.c.document).where(models.c.model_id == model_id)
            )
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
            return int(connection.execute(sa.select(state.c.revision)).scalar_one())

    def changes_since(self, revision: int) -> list[tuple[int, str | None, str | None]]:
        """Each change's revision, the name that it touched, and the model that it deleted."""
        query = sa.select(changes).where(changes.c.revision > revision).order_by(changes.c.revision)
        with self._transaction() as connection:
            return [(row.revision, row.name, row.deleted) for row in connection.execute(query)]


def _next_revision(connection: sa.Connection) -> int:
    """Also makes other writers wait until this transaction ends."""
    update = state.update().values(revision=state.c.revision + 1).returning(state.c.revision)
    return int(connection.execute(update).scalar_one())


def _next_version(connection: sa.Connection, name: str) -> int:
    """A version's number is never used again, even after it is deleted."""
    connection.execute(changes.insert().values(revision=_next_revision(connection), name=name))
    update = (
        names.update().where(names.c.name == name).values(last_version=names.c.last_version + 1)
    )
    version = connection.scalar(update.returning(names.c.last_version))
    if version is None:
        connection.execute(names.insert().values(name=name, last_version=1))
    return int(version or 1)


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
