"""Connections to PostgreSQL that give up on a server that has stopped answering."""

import re
import time
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.pool import ConnectionPoolEntry

from logitd.service.storage.deadline import seconds_left
from logitd.service.storage.schema import DOCUMENT_BYTES

_LARGE_DOCUMENT_BYTES = 2**20
_PATIENCE = {"connect_timeout": 2, "tcp_user_timeout": 10_000, "keepalives_idle": 5}
# The server's own limits free its locks and its connection once a replica has given up or frozen.
# They are set for each transaction, since PgBouncer may run the next on another connection.
_LIMITS = ("statement_timeout", "idle_in_transaction_session_timeout")


def postgres_engine(address: str, seconds: float) -> tuple[sa.Engine, str]:
    """The engine, and its name for the log. libpq reads the address, which may list hosts."""
    try:
        given = conninfo_to_dict(re.sub(r"^\w+(\+\w+)?://", "postgresql://", address))
    except psycopg.Error:
        # Its message would quote the password.
        raise ValueError("the PostgreSQL address is malformed; percent-encode a password") from None
    # With SQL_ASCII, the database's own encoding, text would come back as bytes.
    options: dict[str, Any] = {**_PATIENCE, **given, "client_encoding": "utf8"}

    class Impatient(psycopg.Connection[Any]):
        """A frozen server's kernel still acknowledges packets, so no timeout of TCP ends a wait."""

        def cursor(self, *arguments: Any, **keywords: Any) -> Any:
            """As text, a document would come at twice its size, and hold the GIL to be decoded."""
            keywords["binary"] = True
            return super().cursor(*arguments, **keywords)

        def wait(self, *arguments: Any, **keywords: Any) -> Any:
            keywords["timeout"] = max(seconds_left(seconds), 0)
            end = time.monotonic() + keywords["timeout"]
            try:
                return super().wait(*arguments, **keywords)
            except Exception:
                if time.monotonic() < end:
                    raise
                self.close()
                raise psycopg.errors.ConnectionTimeout("no answer in time") from None

    def limit(connection: sa.Connection) -> None:
        for name in _LIMITS:
            connection.exec_driver_sql(f"SET LOCAL {name} = {round(1000 * seconds)}")

    engine = sa.create_engine(
        "postgresql+psycopg://",
        # Prepared statements don't outlast a transaction behind PgBouncer.
        creator=lambda: Impatient.connect(prepare_threshold=None, **options),
        # Writers take turns by a lock. At a stricter level, each that had waited would fail.
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,
        hide_parameters=True,
    )
    sa.event.listen(engine, "begin", limit)
    sa.event.listen(engine, "checkin", _close_if_swollen)
    shown = (f"{key}={given[key]}" for key in ("host", "port", "dbname") if key in given)
    return engine, f"PostgreSQL ({' '.join(shown)})"


def _close_if_swollen(_: object, entry: ConnectionPoolEntry) -> None:
    """libpq never shrinks its buffers, so each connection would keep a large document's size."""
    if entry.info.pop(DOCUMENT_BYTES, 0) > _LARGE_DOCUMENT_BYTES:
        entry.invalidate()
