"""A store's models, names and ledgers, copied to one SQLite file and back.

Jobs and the counts for drift are not.
"""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import fields
from pathlib import Path

import orjson
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from logitd.core.errors import InputError
from logitd.core.limits import Limits
from logitd.core.model.migration import opened
from logitd.service.storage.database import (
    Database,
    lock_schema,
    new_history,
    schema_of,
    sqlite_path,
)
from logitd.service.storage.errors import BackupError
from logitd.service.storage.migrations import upgrade
from logitd.service.storage.schema import (
    COUNT_TABLES,
    LEDGER_TABLES,
    SCHEMA_VERSION,
    changes,
    metadata,
    models,
    names,
    pins,
    state,
)
from logitd.service.storage.store import lock_store

# No caller waits for these commands, and a large store takes a while.
_SECONDS = 3_600
_PAGE = 5_000
_ONE_SNAPSHOT = {
    "sqlite": "BEGIN",
    "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY",
}
# A store that does not know a name can't tell which versions were made after its backup.
_SKIPPED_VERSIONS = 1_000
_NO_LIMITS = Limits(*[2**62] * len(fields(Limits)))


def back_up(address: str, file: Path) -> int:
    """Safe while the service runs. The copy has the store's schema. Gives the number of models."""
    if file.exists():
        raise BackupError(f"{file} exists already")
    if not file.parent.is_dir():
        raise BackupError(f"there is no folder {file.parent}")
    # The file gets its name only once it is whole.
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        with _to_read(address) as source:
            source.exec_driver_sql(_ONE_SNAPSHOT[source.dialect.name])
            count = _copy_to_file(
                source, _checked_schema(source, "the store"), Path(folder, "copy")
            )
        Path(folder, "copy").rename(file)
    return count


def restore(address: str, file: Path, *, keep_schema: bool = False) -> int:
    """Replace the store's models, names and ledgers at once. Gives the number of models.

    With `keep_schema` the store gets the backup's schema, for the release that made it.
    """
    with _backup(file, keep_schema=keep_schema) as (source, schema):
        if path := sqlite_path(address):
            if path == file.resolve():
                raise BackupError(f"{file} is the store itself")
            _set_aside_if_damaged(path)
        with _store(address) as target:
            lock_schema(target)
            lock_store(target)
            used = dict(target.execute(sa.select(names.c.name, names.c.last_version)).all())
            _empty(target, schema)
            count = _copy(source, target)
            _keep_versions_unused(target, used)
            for table in COUNT_TABLES if schema == SCHEMA_VERSION else ():
                kept = sa.select(models.c.model_id)
                target.execute(table.delete().where(table.c.model_id.not_in(kept)))
            return count


def _checked_schema(source: sa.Connection, what: str) -> int:
    """Restoring a copy that has no models would only wipe a store."""
    if (schema := schema_of(source)) is None:
        raise BackupError(f"{what} holds no tables of logitd's: check its address")
    if schema > SCHEMA_VERSION:
        raise BackupError(f"{what} is from a later logitd: upgrade this one")
    if source.scalar(sa.select(models.c.position).limit(1)) is None:
        raise BackupError(f"{what} holds no models: check its address")
    return schema


def _empty(store: sa.Connection, schema: int) -> None:
    if schema < SCHEMA_VERSION:
        metadata.drop_all(store)
        upgrade(store, 0, schema)
    else:
        for table in (changes, models, names, pins, *LEDGER_TABLES):
            store.execute(table.delete())
    store.execute(state.update().values(revision=(revision := new_history())))
    store.execute(changes.insert().values(revision=revision))


def _keep_versions_unused(store: sa.Connection, used: dict[str, int]) -> None:
    """`used` holds each name's last version in the store, before it was restored."""
    restored = dict(store.execute(sa.select(names.c.name, names.c.last_version)).all())
    for name in used.keys() - restored.keys():
        store.execute(names.insert().values(name=name, last_version=used[name]))
    for name, last in restored.items():
        latest = max(last, used.get(name, last + _SKIPPED_VERSIONS))
        store.execute(names.update().where(names.c.name == name).values(last_version=latest))


@contextmanager
def _backup(file: Path, *, keep_schema: bool) -> Iterator[tuple[sa.Connection, int]]:
    """With its schema. An earlier one is migrated in a copy."""
    with _file(file, mode="ro") as source:
        schema = _checked_schema(source, str(file))
        if source.exec_driver_sql("PRAGMA quick_check").scalar() != "ok":
            raise BackupError(f"{file} is damaged")
        if keep_schema or schema == SCHEMA_VERSION:
            yield source, schema
            return
        with tempfile.TemporaryDirectory() as folder:
            _copy_to_file(source, schema, copy := Path(folder, "copy"))
            with _store(str(copy)) as migrated:
                yield migrated, SCHEMA_VERSION


def _copy_to_file(source: sa.Connection, schema: int, file: Path) -> int:
    file.touch(mode=0o600)
    with _file(file, mode="rw") as target:
        upgrade(target, 0, schema)
        return _copy(source, target)


def _copy(source: sa.Connection, target: sa.Connection) -> int:
    """Both have one schema. Models go one at a time, and the target numbers them itself."""
    found, file = sa.MetaData(), source if source.dialect.name == "sqlite" else target
    found.reflect(file, only=lambda name, _: name in (names.name, pins.name, models.name))
    for table in found.tables.values():
        for column in table.c:
            column.type = column.type.as_generic()
        (key,) = table.primary_key
        columns = [column for column in table.c if column.name != "position"]
        for each in source.scalars(sa.select(key).order_by(key)).all():
            row = source.execute(sa.select(*columns).where(key == each)).mappings().one()
            if table.name == models.name:
                _check_model(row["model_id"], row["document"])
            target.execute(table.insert(), dict(row))
    for table in LEDGER_TABLES if sa.inspect(file).has_table(LEDGER_TABLES[0].name) else ():
        _copy_in_pages(table, source, target)
    return int(target.execute(sa.select(sa.func.count()).select_from(models)).scalar_one())


def _copy_in_pages(table: sa.Table, source: sa.Connection, target: sa.Connection) -> None:
    (key,), last = table.primary_key, -1
    while rows := source.execute(
        sa.select(table).where(key > last).order_by(key).limit(_PAGE)
    ).all():
        target.execute(table.insert(), [row._asdict() for row in rows])
        last = getattr(rows[-1], key.name)


def _check_model(model_id: str, document: bytes) -> None:
    """A database's own checks don't cover what its rows hold."""
    try:
        opened(orjson.loads(document), _NO_LIMITS)
    except ValueError, InputError:
        message = f"the model {model_id} is damaged, or from a later logitd"
        raise BackupError(f"{message}, so nothing was copied") from None


def _to_read(address: str) -> AbstractContextManager[sa.Connection]:
    if not (path := sqlite_path(address)):
        return _store(address, as_it_is=True)
    if not path.exists():
        raise BackupError(f"there is no store at {path}")
    return _file(path, mode="ro")


@contextmanager
def _store(address: str, *, as_it_is: bool = False) -> Iterator[sa.Connection]:
    if address == "memory":
        raise BackupError("the memory store lives inside its server: export its models instead")
    database = Database(address, 0, _SECONDS, as_it_is=as_it_is)
    with closing(database), database.transaction() as connection:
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
        raise BackupError(f"{path} can't be used as a store or a backup: {error.orig}") from None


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
