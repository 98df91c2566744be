"""The tables, which SQLite and PostgreSQL share."""

import sqlalchemy as sa

SCHEMA_VERSION = 2
#: In a connection's `info`: the size of the document that it has just carried.
DOCUMENT_BYTES = "document_bytes"
metadata = sa.MetaData()
_serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")

#: One row. Writers of models and names lock it, so that revisions commit in their order.
state = sa.Table(
    "logitd_state",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("schema_version", sa.Integer, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
)
models = sa.Table(
    "logitd_models",
    metadata,
    sa.Column("position", _serial, primary_key=True),
    sa.Column("model_id", sa.Text, nullable=False, unique=True),
    sa.Column("name", sa.Text),
    sa.Column("version", sa.Integer),
    sa.Column("created_at", sa.Text, nullable=False),
    sa.Column("estimator", sa.Text, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("feature_count", sa.Integer, nullable=False),
    sa.Column("document", sa.LargeBinary, nullable=False),
    sa.Column("description", sa.Text),
    # A name that is not pinned means the latest of its versions that has this.
    sa.Column("promoted", sa.Boolean, nullable=False, server_default=sa.true()),
    sa.UniqueConstraint("name", "version"),
    sqlite_autoincrement=True,
)
names = sa.Table(
    "logitd_names",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
    sa.Column("pinned", sa.Integer),
)
pins = sa.Table(
    "logitd_pins",
    metadata,
    sa.Column("position", _serial, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, index=True),
    sa.Column("version", sa.Integer),
    sa.Column("at", sa.Text),
    sqlite_autoincrement=True,
)
#: What replicas read to bring their memory up to date.
changes = sa.Table(
    "logitd_changes",
    metadata,
    sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("name", sa.Text),
    sa.Column("deleted", sa.Text),
)
jobs = sa.Table(
    "logitd_jobs",
    metadata,
    sa.Column("job_id", sa.Text, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("heard_at", sa.Double, nullable=False, index=True),
    sa.Column("outcome", sa.LargeBinary),
)


#: A model that has predicted. Its baseline is repeated here, so that no document need be opened.
watches = sa.Table(
    "logitd_watches",
    metadata,
    sa.Column("model_id", sa.Text, primary_key=True),
    sa.Column("baseline", sa.LargeBinary, nullable=False),
    sa.Column("last_day", sa.Integer, nullable=False),
    sa.Column("latest", sa.LargeBinary, nullable=False),
)
#: Days count from 1970, in UTC.
daily_counts = sa.Table(
    "logitd_daily_counts",
    metadata,
    sa.Column("model_id", sa.Text, primary_key=True),
    sa.Column("day", sa.Integer, primary_key=True, index=True),
    sa.Column("counts", sa.LargeBinary, nullable=False),
)
