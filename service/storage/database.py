"""The connection to SQLite or PostgreSQL, and the threads that call it within a deadline."""

import asyncio
import contextvars
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from logitd.service.storage.deadline import deadline, seconds_left
from logitd.service.storage.errors import CannotOpenError, FullError, UnavailableError
from logitd.service.storage.schema import SCHEMA_VERSION, metadata, state

#: Each kind of call has threads of its own, so that stuck writes hold up no reads or heartbeats.
Lane = Literal["read", "write", "job", "watch", "export", "counts", "ledger"]
# Together they stay within the 15 connections of SQLAlchemy's pool. Exports take turns, because
# reading a document takes several times its size.
# So do a ledger's writers, which would otherwise sleep on SQLite's lock.
_THREADS: dict[Lane, int] = {
    "read": 4,
    "write": 3,
    "job": 2,
    "watch": 2,
    "export": 1,
    "counts": 1,
    "ledger": 1,
}
_TOO_SLOW = "no answer within store_seconds"


def unavailable(cause: str) -> UnavailableError:
    return UnavailableError(
        f"the model store is unavailable ({cause}). Models in memory still predict"
    )


class Database:
    def __init__(
        self, address: str, memory_bytes: int, seconds: float = 5, *, as_it_is: bool = False
    ) -> None:
        """Its tables are made or brought up to date, unless it is opened `as_it_is`."""
        self.in_memory, self._seconds = address == "memory", seconds
        # A database in memory is one connection, which threads must take turns on.
        self._turn = threading.Lock() if self.in_memory else nullcontext()
        self._lanes = {lane: ThreadPoolExecutor(count, lane) for lane, count in _THREADS.items()}
        try:
            #: The name is for the log, so it holds no password.
            self._engine, self.name = _engine(address, memory_bytes, seconds)
            self._prepare(as_it_is)
            self._path = sqlite_path(address)
            self._file = self._path and _file_number(self._path)
        except (SQLAlchemyError, OSError, ValueError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise CannotOpenError(f"the store can't be opened: {cause}") from None
        except ImportError:
            raise CannotOpenError("PostgreSQL needs logitd's `postgres` extra") from None

    def _prepare(self, as_it_is: bool) -> None:
        with self._engine.begin() as connection:
            if as_it_is:
                return
            lock_schema(connection)
            found = schema_of(connection)
            if found is None:
                metadata.create_all(connection)
                connection.execute(
                    state.insert().values(
                        id=1, schema_version=SCHEMA_VERSION, revision=new_history()
                    )
                )
            elif found > SCHEMA_VERSION:
                raise CannotOpenError(
                    f"the store has schema {found}, from a later logitd: upgrade this one"
                )
            elif found < SCHEMA_VERSION:
                from logitd.service.storage.migrations import upgrade  # Alembic is slow to load.

                upgrade(connection, found)

    async def call[T](self, lane: Lane, work: Callable[..., T], *arguments: object) -> T:
        """Run blocking work on the store. Its wait for a thread counts towards the deadline."""
        context = contextvars.copy_context()
        context.run(deadline.set, time.monotonic() + self._seconds)
        try:
            async with asyncio.timeout(self._seconds):
                return await asyncio.wrap_future(
                    self._lanes[lane].submit(lambda: context.run(work, *arguments))
                )
        except TimeoutError:
            raise unavailable(_TOO_SLOW) from None

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._turn, self._engine.begin() as connection:
                yield connection
                # The caller has had its refusal by now, and a refusal changes nothing.
                if seconds_left(self._seconds) <= 0:
                    raise unavailable(_TOO_SLOW)
                # SQLite would go on writing to a file that nobody can open again.
                if self._path and _file_number(self._path) != self._file:
                    raise unavailable("its file was removed or replaced: restart the server")
        except SQLAlchemyError as error:
            original = getattr(error, "orig", error)
            cause = getattr(original, "sqlite_errorname", type(original).__name__)
            if cause == "SQLITE_FULL" and self.in_memory:
                message = "the memory store is full (cache_bytes): delete models, or use a file"
                raise FullError(message) from None
            is_full = cause in ("SQLITE_FULL", "DiskFull")
            raise unavailable("its disk is full" if is_full else cause) from None

    def empty_log(self) -> bool:
        """SQLite's write-ahead log still holds what was erased. False if a reader held it up."""
        if not self._path:
            return True
        with self.transaction() as connection:
            # A backup may read for minutes, and writers must not wait for that.
            connection.exec_driver_sql("PRAGMA busy_timeout = 50")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {round(1000 * self._seconds)}")

    def close(self) -> None:
        for threads in self._lanes.values():
            threads.shutdown(wait=False, cancel_futures=True)
        self._engine.dispose()


def new_history() -> int:
    """A revision that no replica has seen, so that each forgets what it knew of the store."""
    return time.time_ns() // 1_000


def _file_number(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def lock_schema(connection: sa.Connection) -> None:
    """Replicas that start together would otherwise all create the tables."""
    is_postgres = connection.dialect.name == "postgresql"
    connection.exec_driver_sql(
        "SELECT pg_advisory_xact_lock(1096)" if is_postgres else "BEGIN IMMEDIATE"
    )


def schema_of(connection: sa.Connection) -> int | None:
    """None if the database holds no store."""
    exists = sa.inspect(connection).has_table(state.name)
    found: int | None = connection.scalar(sa.select(state.c.schema_version)) if exists else None
    return found


def sqlite_path(address: str) -> Path | None:
    """The store's file, if it is one."""
    if address == "memory" or re.match(r"postgres(ql)?(\+\w+)?://", address):
        return None
    url = sa.make_url(address if "://" in address else f"sqlite:///{address}")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise ValueError("give sqlite:///PATH, postgresql://... or memory")
    return Path(str(url.database)).expanduser().resolve()


def _engine(address: str, memory_bytes: int, seconds: float) -> tuple[sa.Engine, str]:
    if address == "memory":
        return _memory_engine(memory_bytes), address
    if path := sqlite_path(address):
        return _file_engine(path, seconds), f"sqlite:///{path}"
    from logitd.service.storage.postgres import postgres_engine

    return postgres_engine(address, seconds)


def _memory_engine(size: int) -> sa.Engine:
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    connection.execute("PRAGMA page_size = 4096")
    # The empty tables and their indexes take a page each.
    connection.execute(f"PRAGMA max_page_count = {size // 4096 + 32 + 2}")
    return sa.create_engine("sqlite://", creator=lambda: connection, poolclass=sa.StaticPool)


def _file_engine(path: Path, seconds: float) -> sa.Engine:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    url = sa.URL.create("sqlite", database=str(path))
    # The connection that wrote last still has the pages that the next write needs.
    engine = sa.create_engine(
        url, hide_parameters=True, connect_args={"timeout": seconds}, pool_use_lifo=True
    )
    sa.event.listen(engine, "connect", _make_durable)
    return engine


def _make_durable(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")
    # A batch of decisions with random ids touches thousands of pages. By default each would be
    # written early, and again at the commit, and then be copied at once from the log to the file.
    connection.execute("PRAGMA cache_spill = 10000")
    connection.execute("PRAGMA wal_autocheckpoint = 16000")
    connection.execute(f"PRAGMA journal_size_limit = {2**27}")
