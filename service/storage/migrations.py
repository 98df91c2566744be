"""Bring a store of an earlier schema up to date. A step that has been released never changes."""

import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

from logitd.service.storage.schema import SCHEMA_VERSION, state


def _to_schema_2(op: Operations) -> None:
    op.add_column("logitd_models", sa.Column("description", sa.Text))
    op.add_column(
        "logitd_models", sa.Column("promoted", sa.Boolean, nullable=False, server_default=sa.true())
    )
    op.create_table(
        "logitd_pins",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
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


#: By the schema that each starts from.
_STEPS = {1: _to_schema_2}


def upgrade(connection: sa.Connection, found: int) -> None:
    """Within the caller's transaction, which must keep other replicas out."""
    operations = Operations(MigrationContext.configure(connection))
    for version in range(found, SCHEMA_VERSION):
        _STEPS[version](operations)
    connection.execute(state.update().values(schema_version=SCHEMA_VERSION))
