"""Bring a store of an earlier schema up to date. A step that has been released never changes."""

import zlib
from typing import Any

import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

from logitd.service.storage.schema import SCHEMA_VERSION, AnyText, state

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _to_schema_1(op: Operations) -> None:
    op.create_table(
        "logitd_state",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("schema_version", sa.Integer, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.execute("INSERT INTO logitd_state (id, schema_version, revision) VALUES (1, 1, 0)")
    op.create_table(
        "logitd_models",
        sa.Column("position", _SERIAL, primary_key=True),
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
    op.create_table(
        "logitd_names",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("last_version", sa.Integer, nullable=False),
        sa.Column("pinned", sa.Integer),
    )
    op.create_table(
        "logitd_changes",
        sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text),
        sa.Column("deleted", sa.Text),
    )
    op.create_table(
        "logitd_jobs",
        sa.Column("job_id", sa.Text, primary_key=True),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("heard_at", sa.Double, nullable=False, index=True),
        sa.Column("outcome", sa.LargeBinary),
    )


def _to_schema_2(op: Operations) -> None:
    op.add_column("logitd_models", sa.Column("description", sa.Text))
    op.add_column(
        "logitd_models", sa.Column("promoted", sa.Boolean, nullable=False, server_default=sa.true())
    )
    op.create_table(
        "logitd_pins",
        sa.Column("position", _SERIAL, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, index=True),
        sa.Column("version", sa.Integer),
        sa.Column("at", sa.Text),
        sqlite_autoincrement=True,
    )
    op.execute(
        "INSERT INTO logitd_pins (name, version) "
        "SELECT name, pinned FROM logitd_names WHERE pinned IS NOT NULL"
    )
    op.create_table(
        "logitd_watches",
        sa.Column("model_id", sa.Text, primary_key=True),
        sa.Column("baseline", sa.LargeBinary, nullable=False),
        sa.Column("last_day", sa.Integer, nullable=False),
        sa.Column("latest", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "logitd_daily_counts",
        sa.Column("model_id", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True, index=True),
        sa.Column("counts", sa.LargeBinary, nullable=False),
    )


def _to_schema_3(op: Operations) -> None:
    for table, column in (("models", "created_by"), ("pins", "by"), ("jobs", "request")):
        op.add_column(f"logitd_{table}", sa.Column(column, sa.Text))
    op.create_table(
        "logitd_writers",
        sa.Column("writer", sa.Text, primary_key=True),
        sa.Column("batch", sa.BigInteger, nullable=False),
        sa.Column("day", sa.Integer, nullable=False),
    )
    _compress_counts(op)
    _add_ledgers(op)
    connection, key = op.get_bind(), sa.column("position", sa.Integer)
    old, new = (
        sa.table("logitd_models", sa.column("description", kind)) for kind in (sa.Text, AnyText)
    )
    described = sa.select(key, old.c.description).where(old.c.description.is_not(None))
    for position, text in connection.execute(described).all():
        if not (text.isascii() and text.isprintable()):
            connection.execute(new.update().where(key == position).values(description=text))


def _compress_counts(op: Operations) -> None:
    """Into new tables, so that a replica which has not been upgraded yet misreads nothing."""
    baselines = op.create_table(
        "logitd_baselines",
        sa.Column("model_id", sa.Text, primary_key=True),
        sa.Column("baseline", sa.LargeBinary, nullable=False),
    )
    latest = op.create_table(
        "logitd_latest_counts",
        sa.Column("model_id", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, nullable=False),
        sa.Column("saves", sa.BigInteger, nullable=False),
        sa.Column("counts", sa.LargeBinary, nullable=False),
    )
    days = op.create_table(
        "logitd_day_counts",
        sa.Column("model_id", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True, index=True),
        sa.Column("counts", sa.LargeBinary, nullable=False),
    )
    connection = op.get_bind()
    for key in connection.scalars(sa.text("SELECT model_id FROM logitd_watches")).all():
        for table, query in (
            (baselines, "SELECT model_id, baseline FROM logitd_watches"),
            (latest, "SELECT model_id, last_day, 1, latest FROM logitd_watches"),
            (days, "SELECT model_id, day, counts FROM logitd_daily_counts"),
        ):
            found = connection.execute(sa.text(f"{query} WHERE model_id = :key"), {"key": key})
            if rows := [(*row[:-1], zlib.compress(row[-1], 1)) for row in found]:
                connection.execute(table.insert().values(rows))
    op.drop_table("logitd_watches")
    op.drop_table("logitd_daily_counts")


def _add_ledgers(op: Operations) -> None:
    def columns(kind: Any, names: str, *, nullable: bool = False) -> list[sa.Column[Any]]:
        return [sa.Column(name, kind, nullable=nullable) for name in names.split()]

    op.create_table(
        "logitd_ledgers",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text, unique=True),
        *columns(sa.LargeBinary, "secret terms"),
        *columns(sa.BigInteger, "latest latest_at decisions outcomes waiting checked"),
        sa.Column("block", sa.BigInteger),
    )
    op.create_table(
        "logitd_decisions",
        sa.Column("position", _SERIAL, primary_key=True, autoincrement=False),
        *columns(sa.Integer, "ledger version"),
        *columns(sa.SmallInteger, "replaced label checked_by"),
        *columns(sa.BigInteger, "made_at lent_until"),
        *columns(sa.Double, "probability chance", nullable=True),
        *columns(sa.BigInteger, "block subject queued_at outcome_at", nullable=True),
        sa.Column("sign", sa.SmallInteger),
        sa.Column("outcome", sa.LargeBinary),
        sa.Column("outcome_by", sa.Text),
        *columns(sa.LargeBinary, "case_id cells"),
    )
    op.create_index("logitd_cases", "logitd_decisions", ["ledger", "case_id", "replaced"])
    is_queued = sa.text("queued_at IS NOT NULL")
    op.create_index(
        "logitd_queue",
        "logitd_decisions",
        ["ledger", "queued_at", "position"],
        sqlite_where=is_queued,
        postgresql_where=is_queued,
    )
    op.create_table(
        "logitd_blocks",
        sa.Column("position", _SERIAL, primary_key=True, autoincrement=False),
        sa.Column("certificate", sa.Text, nullable=False),
        *columns(sa.BigInteger, "began_at ended_at"),
        *columns(sa.Double, "negative_audit positive_audit"),
        *(
            sa.Column(f"{label}_{state}", sa.BigInteger, nullable=False)
            for label in ("negative", "undecided", "positive")
            for state in ("non_events", "events", "pending", "unseen")
        ),
    )


#: By the schema that each starts from. An empty database has schema 0.
_STEPS = [_to_schema_1, _to_schema_2, _to_schema_3]


def upgrade(connection: sa.Connection, found: int, wanted: int = SCHEMA_VERSION) -> None:
    """Within the caller's transaction, which must keep other replicas out."""
    operations = Operations(MigrationContext.configure(connection))
    for step in _STEPS[found:wanted]:
        step(operations)
    connection.execute(state.update().values(schema_version=wanted))
