"""A stored decision, and the plain SQL that carries many at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from logitd.core.thresholds.bands import LABELS
from logitd.core.thresholds.sequential import NEGATIVE, PENDING, POSITIVE
from logitd.service.storage.schema import POSITION_BITS, decisions

UNDECIDED = LABELS.index("undecided")
#: The bits of `checked_by`: it was drawn for a person, or its outcome will arrive by itself.
AUDITED, AWAITED = 1, 2
#: So many rows make one transaction, which then holds up no other for long.
ROWS_AT_ONCE = 4_000


class Decision(NamedTuple):
    position: int
    ledger: int
    case_id: bytes
    #: Whether its case has a later decision.
    replaced: int
    version: int
    made_at: int
    probability: float | None
    label: int
    #: Of being checked. None once it has been replaced before anything could be learned of it.
    chance: float | None
    checked_by: int
    #: The block that counts it, if any does.
    block: int | None
    subject: int | None
    #: Since when it has waited for a person, if it does.
    queued_at: int | None
    lent_until: int
    #: Its values, as JSON.
    cells: bytes
    sign: int | None = None
    #: The outcome's own label, as JSON.
    outcome: bytes | None = None
    outcome_at: int | None = None
    outcome_by: str | None = None

    @property
    def state(self) -> int:
        return PENDING if self.sign is None else POSITIVE if self.sign > 0 else NEGATIVE

    @property
    def needs_a_person(self) -> bool:
        return self.label == UNDECIDED or bool(self.checked_by & AUDITED)


_COLUMNS = ", ".join(Decision._fields)
#: A new decision has no outcome.
NEW_FIELDS = Decision._fields.index("sign")


def span_of(ledger: int) -> tuple[int, int]:
    """Its positions lie after the first, and up to the second."""
    return ledger << POSITION_BITS, (ledger + 1 << POSITION_BITS) - 1


def marks(count: int) -> str:
    return ", ".join("?" * count)


def run(connection: sa.Connection, sql: str, values: Sequence[Any] = ()) -> sa.CursorResult[Any]:
    """With a list of rows, once for each. SQLAlchemy's own statements would take twice as long."""
    if connection.dialect.name == "postgresql":
        sql = sql.replace("?", "%s")
    return connection.exec_driver_sql(sql, values)


def select(
    connection: sa.Connection, condition: str, *values: object, with_cells: bool = True
) -> list[Decision]:
    columns = _COLUMNS if with_cells else _COLUMNS.replace("cells", "NULL")
    found = run(connection, f"SELECT {columns} FROM {decisions.name} WHERE {condition}", values)
    return list(map(Decision._make, found.fetchall()))


def of_cases(
    connection: sa.Connection,
    ledger: int,
    cases: Sequence[bytes],
    *,
    only_latest: bool,
    with_cells: bool = True,
) -> list[Decision]:
    condition = (
        f"ledger = ? AND case_id IN ({marks(len(cases))})" + " AND replaced = 0" * only_latest
    )
    return select(connection, condition, ledger, *cases, with_cells=with_cells)


def update(connection: sa.Connection, fields: str, rows: list[tuple[Any, ...]]) -> None:
    """Each row has a value for each of the `fields`, and then its position."""
    if rows:
        changes = ", ".join(f"{name} = ?" for name in fields.split())
        run(connection, f"UPDATE {decisions.name} SET {changes} WHERE position = ?", rows)


def last_position_by(connection: sa.Connection, ledger: int, moment: int) -> int:
    """The decisions made until then lie at or before it. Times never fall, so it bisects."""
    low, high = span_of(ledger)
    query = f"SELECT position, made_at FROM {decisions.name} WHERE position > ? AND position <= ?"
    last = run(connection, f"{query} ORDER BY position DESC LIMIT 1", (low, high)).first()
    high = last.position if last else low
    while low < high:
        middle = (low + high) // 2
        found = run(connection, f"{query} ORDER BY position LIMIT 1", (middle, high)).first()
        low, high = (found.position, high) if found and found.made_at <= moment else (low, middle)
    return low
