"""A store's models and names, copied to one SQLite file and back. Jobs and counts are not."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import cast

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from logitd.service.storage.database import Database, sqlite_path
from logitd.service.storage.errors import BackupError
from logitd.service.storage.schema import (
    SCHEMA_VERSION,
    changes,
    daily_counts,
    metadata,
    models,
    names,
    pins,
    state,
    watches,
)
from logitd.service.storage.store import revision_of

# No caller waits for these commands, and a large store takes a while.
_SECONDS = 600
_ONE_SNAPSHOT = {
    "sqlite": "BEGIN",
    "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
}


def back_up(address: str, file: Path) -> int:
    """Safe while the service runs. Gives the number of models."""
    path = sqlite_path(address)
    if path and not path.exists():
        raise BackupError(f"there is no store at {path}")
    if file.exists():
        raise BackupError(f"{file} exists already")
    # The file gets its name only once it is whole.
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        (draft := Path(folder, "backup")).touch(mode=0o600)
        with _store(address) as source, _file(draft, mode="rw") as target:
            source.exec_driver_sql(_ONE_SNAPSHOT[source.dialect.name])
            metadata.create_all(target)
            target.execute(state.insert().values(id=1, schema_version=SCHEMA_VERSION, revision=0))
            count = _copy(source, target)
        draft.rename(file)
    return count


def restore(address: str, file: Path) -> int:
    """Replace the store's models and names, in one transaction. Gives the number of models."""
    with _up_to_date(file) as source:
        if path := sqlite_path(address):
            if path == file.resolve():
                raise BackupError(f"{file} is the store itself")
            _set_aside_if_damaged(path)
        with _store(address) as target:
            # The gap in the revisions makes any replica that is running empty its cache.
            target.execute(state.update().values(revision=state.c.revision + 2))
            for table in (changes, models, names, pins):
                target.execute(table.delete())
            target.execute(changes.insert().values(revision=revision_of(target)))
            count = _copy(source, target)
            for table in (watches, daily_counts):
                target.execute(
                    table.delete().where(table.c.model_id.not_in(sa.select(models.c.model_id)))
                )
            return count


@contextmanager
def _up_to_date(file: Path) -> Iterator[sa.Connection]:
    """A backup of an earlier schema is migrated in a copy."""
    with _file(file, mode="ro") as source:
        found = source.scalar(sa.select(state.c.schema_version))
        if found is None or found > SCHEMA_VERSION:
            raise BackupError(f"{file} is from a later logitd: upgrade this one")
        if source.exec_driver_sql("PRAGMA quick_check").scalar() != "ok":
            raise BackupError(f"{file} is damaged")
        if found == SCHEMA_VERSION:
            yield source
            return
        with tempfile.TemporaryDirectory() as folder:
            with closing(sqlite3.connect(copy := Path(folder, "backup"))) as target:
                cast(sqlite3.Connection, source.connection.driver_connection).backup(target)
            with _store(str(copy)) as migrated:
                yield migrated


def _copy(source: sa.Connection, target: sa.Connection) -> int:
    """One model at a time, in their order. The target numbers their positions itself."""
    for name in source.execute(sa.select(names)).mappings().all():
        target.execute(names.insert(), dict(name))
    for pin in (
        source.execute(sa.select(pins.c.name, pins.c.version, pins.c.at).order_by(pins.c.position))
        .mappings()
        .all()
    ):
        target.execute(pins.insert(), dict(pin))
    columns = [column for column in models.c if column is not models.c.position]
    positions = source.scalars(sa.select(models.c.position).order_by(models.c.position)).all()
    for position in positions:
        row = source.execute(sa.select(*columns).where(models.c.position == position))
        target.execute(models.insert(), dict(row.mappings().one()))
    return len(positions)


@contextmanager
def _store(address: str) -> Iterator[sa.Connection]:
    if address == "memory":
        raise BackupError("the memory store lives inside its server: export its models instead")
    with closing(Database(address, 0, _SECONDS)) as database, database.transaction() as connection:
        yield connection


@contextmanager
def _file(path: Path, *, mode: str) -> Iterator[sa.Connection]:
    uri = f"{path.resolve().as_uri()}?mode={mode}"
    engine = sa.create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(uri, uri=True), poolclass=sa.NullPool
    )
    try:
        with engine.begin() as connection:
            yield connection
    except DBAPIError as error:
        raise BackupError(f"{path} can't be used as a backup: {error.orig}") from None


def _set_aside_if_damaged(path: Path) -> None:
    """With its write-ahead log, which SQLite would otherwise play into the new file."""
    if not path.exists() or _is_sound(path):
        return
    for suffix in ("", "-wal", "-shm"):
        if (part := Path(f"{path}{suffix}")).exists():
            part.replace(f"{path}.damaged{suffix}")


def _is_sound(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as connection:
            return bool(connection.execute("PRAGMA quick_check").fetchone() == ("ok",))
    except sqlite3.DatabaseError as error:
        return not error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
