"""The tables, which SQLite and PostgreSQL share."""

import json

import sqlalchemy as sa

SCHEMA_VERSION = 3
#: In a connection's `info`: the size of the document that it has just carried.
DOCUMENT_BYTES = "document_bytes"
metadata = sa.MetaData()
_serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_ESCAPED = "\x01"
#: What a ledger keeps count of, so that no status reads its decisions.
TOTALS = ("decisions", "outcomes", "waiting", "checked")
#: A block's counts, by label and by what is known of the class.
CELLS = [
    f"{label}_{state}"
    for label in ("negative", "undecided", "positive")
    for state in ("non_events", "events", "pending", "unseen")
]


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

#: A decision's position is its ledger's id, shifted by this, plus its number in that ledger.
POSITION_BITS = 40
#: A name's ledger. Whoever changes its decisions locks this row first. Times are in milliseconds.
ledgers = sa.Table(
    "logitd_ledgers",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    # Null once it has been stopped, until its last decision is erased.
    sa.Column("name", sa.Text, unique=True),
    sa.Column("secret", sa.LargeBinary, nullable=False),
    sa.Column("terms", sa.LargeBinary, nullable=False),
    # The latest decision's position and time, and the block that is being filled.
    sa.Column("latest", sa.BigInteger, nullable=False),
    sa.Column("latest_at", sa.BigInteger, nullable=False),
    sa.Column("block", sa.BigInteger),
    *(sa.Column(each, sa.BigInteger, nullable=False) for each in TOTALS),
)
decisions = sa.Table(
    "logitd_decisions",
    metadata,
    sa.Column("position", _serial, primary_key=True, autoincrement=False),
    sa.Column("ledger", sa.Integer, nullable=False),
    sa.Column("case_id", sa.LargeBinary, nullable=False),
    sa.Column("replaced", sa.SmallInteger, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("made_at", sa.BigInteger, nullable=False),
    sa.Column("probability", sa.Double),
    sa.Column("label", sa.SmallInteger, nullable=False),
    sa.Column("chance", sa.Double),
    sa.Column("checked_by", sa.SmallInteger, nullable=False),
    sa.Column("block", sa.BigInteger),
    sa.Column("subject", sa.BigInteger),
    sa.Column("queued_at", sa.BigInteger),
    sa.Column("lent_until", sa.BigInteger, nullable=False),
    sa.Column("cells", sa.LargeBinary, nullable=False),
    sa.Column("sign", sa.SmallInteger),
    sa.Column("outcome", sa.LargeBinary),
    sa.Column("outcome_at", sa.BigInteger),
    sa.Column("outcome_by", sa.Text),
    sa.Index("logitd_cases", "ledger", "case_id", "replaced"),
    sa.Index(
        "logitd_queue",
        "ledger",
        "queued_at",
        "position",
        sqlite_where=sa.text("queued_at IS NOT NULL"),
        postgresql_where=sa.text("queued_at IS NOT NULL"),
    ),
)
#: The counts of some checked decisions that follow each other, known by the first one's position.
blocks = sa.Table(
    "logitd_blocks",
    metadata,
    sa.Column("position", _serial, primary_key=True, autoincrement=False),
    sa.Column("certificate", sa.Text, nullable=False),
    sa.Column("began_at", sa.BigInteger, nullable=False),
    sa.Column("ended_at", sa.BigInteger, nullable=False),
    # The share that is audited; or -1, where every outcome arrives by itself.
    sa.Column("negative_audit", sa.Double, nullable=False),
    sa.Column("positive_audit", sa.Double, nullable=False),
    *(sa.Column(each, sa.BigInteger, nullable=False) for each in CELLS),
)
LEDGER_TABLES = (ledgers, decisions, blocks)
