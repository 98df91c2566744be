"""The connection to SQLite or PostgreSQL, and the schema that both share."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from logitd.service.storage.errors import CannotOpenError, FullError, UnavailableError

SCHEMA_VERSION = 1
_metadata = sa.MetaData()
_serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")

#: One row. Writers of names and deletions lock it, so that revisions commit in their order.
state = sa.Table(
    "logitd_state",
    _metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("schema_version", sa.Integer, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
)
models = sa.Table(
    "logitd_models",
    _metadata,
    sa.Column("position", _serial, primary_key=True),
    sa.Column("model_id", sa.Text, nullable=False, unique=True),
    sa.Column("name", sa.Text),
    sa.Column("version", sa.Integer),
    sa.Column("created_at", sa.Text, nullable=False),
    sa.Column("estimator", sa.Text, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("feature_count", sa.Integer, nullable=False),
    sa.Column("document", sa.LargeBinary, nullable=False),
    sa.UniqueConstraint("name", "version"),
    sqlite_autoincrement=True,
)
names = sa.Table(
    "logitd_names",
    _metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
    sa.Column("pinned", sa.Integer),
)
#: What replicas read to bring their memory up to date.
changes = sa.Table(
    "logitd_changes",
    _metadata,
    sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("name", sa.Text),
    sa.Column("deleted", sa.Text),
)
jobs = sa.Table(
    "logitd_jobs",
    _metadata,
    sa.Column("job_id", sa.Text, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("heard_at", sa.Double, nullable=False, index=True),
    sa.Column("outcome", sa.LargeBinary),
)


class Database:
    def __init__(self, address: str, memory_bytes: int) -> None:
        self.in_memory = address == "memory"
        # A database in memory is one connection, which threads must take turns on.
        self._turn = threading.Lock() if self.in_memory else nullcontext()
        try:
            self._engine = _memory_engine(memory_bytes) if self.in_memory else _engine(address)
            self._prepare()
        except (SQLAlchemyError, OSError, ValueError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise CannotOpenError(f"the store can't be opened: {cause}") from None
        except ImportError:
            raise CannotOpenError("PostgreSQL needs logitd's `postgres` extra") from None
        #: For the log, so without a password.
        self.name = "memory" if self.in_memory else str(self._engine.url.set(query={}))

    def _prepare(self) -> None:
        with self._engine.begin() as connection:
            # Replicas that start together would otherwise all create the tables.
            is_postgres = connection.dialect.name == "postgresql"
            connection.exec_driver_sql(
                "SELECT pg_advisory_xact_lock(1096)" if is_postgres else "BEGIN IMMEDIATE"
            )
            _metadata.create_all(connection)
            found = connection.scalar(sa.select(state.c.schema_version))
            if found is None:
                connection.execute(
                    state.insert().values(id=1, schema_version=SCHEMA_VERSION, revision=0)
                )
            elif found > SCHEMA_VERSION:
                raise CannotOpenError(
                    f"the store has schema {found}, from a later logitd: upgrade this one"
                )

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._turn, self._engine.begin() as connection:
                yield connection
        except SQLAlchemyError as error:
            cause = type(getattr(error, "orig", error)).__name__
            if getattr(getattr(error, "orig", None), "sqlite_errorname", None) == "SQLITE_FULL":
                cause = "its disk is full"
                if self.in_memory:
                    message = "the memory store is full (cache_bytes): delete models, or use a file"
                    raise FullError(message) from None
            message = f"the model store is unavailable ({cause}). Models in memory still predict"
            raise UnavailableError(message) from None

    def close(self) -> None:
        self._engine.dispose()


def _memory_engine(size: int) -> sa.Engine:
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    connection.execute("PRAGMA page_size = 4096")
    connection.execute(f"PRAGMA max_page_count = {size // 4096 + 16}")
    return sa.create_engine("sqlite://", creator=lambda: connection, poolclass=sa.StaticPool)


def _engine(address: str) -> sa.Engine:
    url = sa.make_url(address if "://" in address else f"sqlite:///{address}")
    if url.get_backend_name() in ("postgresql", "postgres"):
        patience = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}
        url = url.set(drivername="postgresql+psycopg", query={**patience, **url.query})
        return sa.create_engine(url, pool_pre_ping=True, hide_parameters=True)
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise ValueError("give sqlite:///PATH, postgresql://... or memory")
    path = Path(str(url.database)).expanduser().resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    engine = sa.create_engine(
        url.set(database=str(path)), hide_parameters=True, connect_args={"timeout": 15}
    )
    sa.event.listen(engine, "connect", _make_durable)
    return engine


def _make_durable(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
