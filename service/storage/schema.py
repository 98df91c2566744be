"""The tables, which SQLite and PostgreSQL share."""

import json

import sqlalchemy as sa

SCHEMA_VERSION = 3
#: In a connection's `info`: the size of the document that it has just carried.
DOCUMENT_BYTES = "document_bytes"
metadata = sa.MetaData()
_serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_ESCAPED = "\x01"


class AnyText(sa.TypeDecorator[str]):
    """A caller's text, kept in ASCII, since a database's encoding may lack its characters."""

    impl, cache_ok = sa.Text, True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        is_plain = value is None or (value.isascii() and value.isprintable())
        return value if is_plain else _ESCAPED + json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return json.loads(value[1:]) if value and value.startswith(_ESCAPED) else value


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
    sa.Column("description", AnyText),
    # A name that is not pinned means the latest of its versions that has this.
    sa.Column("promoted", sa.Boolean, nullable=False, server_default=sa.true()),
    sa.Column("created_by", sa.Text),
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
    sa.Column("by", sa.Text),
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
    # The digest of the request that named the job.
    sa.Column("request", sa.Text),
)

#: A model that has predicted. Its baseline is repeated here, so that no document need be opened.
#: Baselines and counts are compressed, and days count from 1970, in UTC.
baselines = sa.Table(
    "logitd_baselines",
    metadata,
    sa.Column("model_id", sa.Text, primary_key=True),
    sa.Column("baseline", sa.LargeBinary, nullable=False),
)
latest_counts = sa.Table(
    "logitd_latest_counts",
    metadata,
    sa.Column("model_id", sa.Text, primary_key=True),
    sa.Column("day", sa.Integer, nullable=False),
    sa.Column("saves", sa.BigInteger, nullable=False),
    sa.Column("counts", sa.LargeBinary, nullable=False),
)
day_counts = sa.Table(
    "logitd_day_counts",
    metadata,
    sa.Column("model_id", sa.Text, primary_key=True),
    sa.Column("day", sa.Integer, primary_key=True, index=True),
    sa.Column("counts", sa.LargeBinary, nullable=False),
)
COUNT_TABLES = (baselines, latest_counts, day_counts)
#: The last batch of counts that each server process has added.
writers = sa.Table(
    "logitd_writers",
    metadata,
    sa.Column("writer", sa.Text, primary_key=True),
    sa.Column("batch", sa.BigInteger, nullable=False),
    sa.Column("day", sa.Integer, nullable=False),
)
