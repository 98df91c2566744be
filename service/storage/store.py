"""Models and their names in the database. Every call blocks."""

import os
import re
import time
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa

from logitd.core.errors import quoted
from logitd.service.storage.database import Database, unavailable
from logitd.service.storage.errors import NoModelError, PinnedError
from logitd.service.storage.identity import (
    NAME_PATTERN,
    Identity,
    Listed,
    PinRecord,
    Versions,
    now,
    unsaved_identity,
)
from logitd.service.storage.models import NewModel
from logitd.service.storage.promotion import held_back
from logitd.service.storage.retries import is_repeat, key_part
from logitd.service.storage.schema import (
    COUNT_TABLES,
    DOCUMENT_BYTES,
    SCHEMA_VERSION,
    changes,
    jobs,
    models,
    names,
    pins,
    state,
)

_IDENTITY = [models.c[field] for field in Identity.model_fields]
_REFERENCE = re.compile(rf"({NAME_PATTERN.strip('^$')})(?:@([1-9][0-9]{{0,8}}))?")
#: A replica that falls further behind than this empties its cache instead.
KEPT_CHANGES = 1_000
_KEPT_PINS = 1_000
# No caller can ask for this job, whose id is not alphanumeric.
_PROBE = "write-probe"
_versions_of = models.alias()
#: Whether a row of `models` is the version that its name means.
IS_SERVED = models.c.version == sa.func.coalesce(
    sa.select(names.c.pinned).where(names.c.name == models.c.name).scalar_subquery(),
    sa.select(sa.func.max(_versions_of.c.version))
    .where(_versions_of.c.name == models.c.name, _versions_of.c.promoted)
    .scalar_subquery(),
)


def not_found(reference: str) -> NoModelError:
    return NoModelError(f"no model {quoted(reference)}; GET /models lists them")


#: Its revision, the name that it touched, and the model that it deleted.
Change = tuple[int, str | None, str | None]


class Saved(NamedTuple):
    identity: Identity
    #: With a warning, if the store held it back from its name.
    new: NewModel


class Store:
    def __init__(self, database: Database) -> None:
        self.database, self._transaction = database, database.transaction

    def save(self, new: NewModel, model_id: str, by: str | None) -> Saved | None:
        """None if a model has that id already, so that saving can be tried again."""
        with self._transaction() as connection:
            lock_store(connection)
            if is_repeat(model_id, _made_by_key(connection, key_part(model_id))):
                return None
            promoted = new.promote is not False
            served = _served(connection, new.name) if new.name and new.promote is None else None
            if served and (notice := held_back(new, served, partial(_document, connection))):
                new, promoted = new.warning(notice), False
            version = None if new.name is None else _next_version(connection, new.name)
            identity = unsaved_identity(by).changed(
                model_id=model_id, name=new.name, version=version
            )
            row = identity.model_dump() | {
                "estimator": new.facts.estimator,
                "rows": new.facts.rows,
                "feature_count": new.facts.feature_count,
                "document": new.document,
                "description": new.facts.description,
                "promoted": promoted,
            }
            connection.info[DOCUMENT_BYTES] = len(new.document)
            connection.execute(models.insert(), row)
        return Saved(identity, new)

    def resolve(self, reference: str) -> Identity:
        with self._transaction() as connection:
            return _resolve(connection, reference)

    def made_by_key(self, part: str) -> str | None:
        with self._transaction() as connection:
            return _made_by_key(connection, part)

    def served(self) -> list[Identity]:
        """The version that each name means, the newest first."""
        query = sa.select(*_IDENTITY).where(IS_SERVED).order_by(models.c.position.desc())
        with self._transaction() as connection:
            return [Identity(**row) for row in connection.execute(query).mappings()]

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
            lock_store(connection)
            connection.execute(jobs.delete().where(jobs.c.job_id == _PROBE))
            connection.execute(jobs.insert().values(job_id=_PROBE, **row))

    def document(self, model_id: str | None) -> bytes:
        with self._transaction() as connection:
            return _document(connection, model_id)

    def delete(self, reference: str) -> Identity:
        with self._transaction() as connection:
            revision = next_revision(connection)
            found = _resolve(connection, reference)
            if found.name and _pinned(connection, found.name) == found.version:
                message = f"{found.name}@{found.version} is pinned: first pin another, or null"
                raise PinnedError(message)
            for table in (models, *COUNT_TABLES):
                connection.execute(table.delete().where(table.c.model_id == found.model_id))
            connection.execute(
                changes.insert().values(revision=revision, name=found.name, deleted=found.model_id)
            )
        return found

    def pin(self, name: str, version: int | None, by: str | None) -> None:
        """The version is promoted too. None unpins, and promotes nothing."""
        with self._transaction() as connection:
            revision, own = next_revision(connection), versions_of(connection, name)
            if version not in (None, *own):
                raise not_found(f"{name}@{version}")
            if version is not None:
                chosen = (models.c.name == name) & (models.c.version == version)
                connection.execute(models.update().where(chosen).values(promoted=True))
            connection.execute(names.update().where(names.c.name == name).values(pinned=version))
            connection.execute(changes.insert().values(revision=revision, name=name))
            connection.execute(pins.insert().values(name=name, version=version, at=now(), by=by))
            oldest = (
                sa.select(pins.c.position)
                .where(pins.c.name == name)
                .order_by(pins.c.position.desc())
            )
            connection.execute(pins.delete().where(pins.c.position.in_(oldest.offset(_KEPT_PINS))))

    def versions(self, name: str) -> Versions:
        with self._transaction() as connection:
            own, served = versions_of(connection, name), _served(connection, name)
            history = (
                sa.select(pins.c.version, pins.c.at, pins.c.by)
                .where(pins.c.name == name)
                .order_by(pins.c.position)
            )
            return Versions(
                name=name,
                pinned=_pinned(connection, name),
                serving=served.version if served else None,
                versions=own,
                history=[PinRecord(**each) for each in connection.execute(history).mappings()],
            )

    def page(
        self, limit: int, before: int | None, name: str | None
    ) -> tuple[list[Listed], int | None]:
        """The newest models, and where the next page begins."""
        columns = dict(models.c.items()) | {"served": sa.func.coalesce(IS_SERVED, sa.false())}
        query = sa.select(models.c.position, *(columns[field] for field in Listed.model_fields))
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

    def changes_since(self, known: int) -> tuple[int, list[Change] | None]:
        """The latest revision, and what led to it. None if they were pruned or a store replaced."""
        with self._transaction() as connection:
            found = connection.execute(sa.select(state)).one()
            if found.schema_version < SCHEMA_VERSION:
                raise unavailable("it was taken back to an earlier release")
            if found.revision == known:
                return known, []
            own = changes.c.revision.between(known + 1, found.revision)
            rows = connection.execute(sa.select(changes).where(own).order_by(changes.c.revision))
            since = [(row.revision, row.name, row.deleted) for row in rows]
        return found.revision, since if known + len(since) == found.revision else None


def revision_of(connection: sa.Connection) -> int:
    return int(connection.execute(sa.select(state.c.revision)).scalar_one())


def lock_store(connection: sa.Connection) -> None:
    """Makes other writers wait until this transaction ends."""
    connection.execute(state.update().values(revision=state.c.revision))


def next_revision(connection: sa.Connection) -> int:
    """It takes the lock too. RETURNING would save a query, but needs SQLite 3.35."""
    connection.execute(state.update().values(revision=state.c.revision + 1))
    revision = revision_of(connection)
    connection.execute(changes.delete().where(changes.c.revision <= revision - KEPT_CHANGES))
    return revision


def _next_version(connection: sa.Connection, name: str) -> int:
    """A version's number is never used again, even after it is deleted."""
    connection.execute(changes.insert().values(revision=next_revision(connection), name=name))
    last = connection.scalar(sa.select(names.c.last_version).where(names.c.name == name))
    if last is None:
        connection.execute(names.insert().values(name=name, last_version=1))
        return 1
    connection.execute(names.update().where(names.c.name == name).values(last_version=last + 1))
    return int(last + 1)


def versions_of(connection: sa.Connection, name: str) -> list[int]:
    query = sa.select(models.c.version).where(models.c.name == name).order_by(models.c.version)
    if not re.fullmatch(NAME_PATTERN, name) or not (found := list(connection.scalars(query))):
        raise not_found(name)
    return found


def _made_by_key(connection: sa.Connection, part: str) -> str | None:
    query = sa.select(models.c.model_id).where(models.c.model_id.startswith(part))
    found: str | None = connection.scalar(query)
    return found


def _pinned(connection: sa.Connection, name: str) -> int | None:
    pinned: int | None = connection.scalar(sa.select(names.c.pinned).where(names.c.name == name))
    return pinned


def _served(connection: sa.Connection, name: str) -> Identity | None:
    with suppress(NoModelError):
        return _resolve(connection, name)
    return None


def _document(connection: sa.Connection, model_id: str | None) -> bytes:
    found = connection.scalar(sa.select(models.c.document).where(models.c.model_id == model_id))
    connection.info[DOCUMENT_BYTES] = len(found or b"")
    if found is None:
        raise not_found(model_id or "")
    return bytes(found)


def _resolve(connection: sa.Connection, reference: str) -> Identity:
    if not (parts := _REFERENCE.fullmatch(reference)):
        raise not_found(reference)
    name, version = parts[1], int(parts[2]) if parts[2] else _pinned(connection, parts[1])
    named: Any = models.c.name == name
    wanted = (
        named & (models.c.version == version)
        if version
        else (named & models.c.promoted) | (models.c.model_id == name)
    )
    query = sa.select(*_IDENTITY).where(wanted).order_by(models.c.version.desc()).limit(1)
    if (row := connection.execute(query).mappings().first()) is None:
        if not version and connection.scalar(sa.select(models.c.version).where(named).limit(1)):
            raise NoModelError(
                f"no version of {name} has been promoted: pin one, or ask for name@version"
            )
        raise not_found(reference)
    return Identity.model_validate(dict(row))
