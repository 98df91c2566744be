"""Read a ledger's counts and decisions."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from logitd.core.arrays import Floats
from logitd.service.storage.database import Database
from logitd.service.storage.ledger.book import Book, Terms, terms_of
from logitd.service.storage.ledger.reviewing import no_case
from logitd.service.storage.ledger.rows import (
    UNDECIDED,
    Decision,
    last_position_by,
    of_cases,
    run,
    select,
    span_of,
)
from logitd.service.storage.ledger.writer import no_ledger
from logitd.service.storage.schema import CELLS, blocks, decisions, ledgers

# One call looks at no more decisions than this, however few of them it is after.
_LOOKED_AT = 50_000
_SAMPLED = 5_000


class Standing(NamedTuple):
    terms: Terms
    decisions: int
    outcomes: int
    waiting: int
    waiting_since: int | None
    #: A row for each block of one certificate: its position, its end, both audits, and its cells.
    blocks: Floats


def standing(database: Database, book: Book, certificate: str | None) -> Standing:
    with database.transaction() as connection:
        own = (ledgers.c.name == book.name) & (ledgers.c.id == book.id)
        if (row := connection.execute(sa.select(ledgers).where(own)).first()) is None:
            raise no_ledger(book.name)
        queued = (decisions.c.ledger == book.id) & decisions.c.queued_at.is_not(None)
        since = connection.scalar(sa.select(sa.func.min(decisions.c.queued_at)).where(queued))
        terms, (first, last) = terms_of(bytes(row.terms)), span_of(book.id)
        columns = ["position - ?", "ended_at", "negative_audit", "positive_audit", *CELLS]
        query = (
            f"SELECT {', '.join(columns)} FROM {blocks.name} "
            "WHERE position > ? AND position <= ? AND certificate = ? ORDER BY position"
        )
        found = run(connection, query, (first, max(first, terms.resumed), last, certificate or ""))
        cells = np.fromiter(chain.from_iterable(found.fetchall()), float).reshape(-1, len(columns))
    return Standing(terms, row.decisions, row.outcomes, row.waiting, since, cells)


def subjects_by(database: Database, book: Book, first_block: int, moment: int) -> list[Any]:
    """The last checked decisions until then. `first_block` counts from the ledger's start."""
    with database.transaction() as connection:
        last = last_position_by(connection, book.id, moment)
        first = max(span_of(book.id)[0] + first_block, last - _LOOKED_AT)
        query = (
            f"SELECT subject, case_id, label, sign, chance, checked_by FROM {decisions.name} "
            "WHERE position BETWEEN ? AND ? AND block IS NOT NULL ORDER BY position DESC LIMIT ?"
        )
        return list(run(connection, query, (first, last, _SAMPLED)).fetchall())


def history(database: Database, book: Book, case: bytes) -> list[Decision]:
    """The earliest first."""
    with database.transaction() as connection:
        if found := of_cases(connection, book.id, [case], only_latest=False):
            return sorted(found)
    raise no_case()


def span_between(database: Database, book: Book, since: int, until: int) -> tuple[int, int]:
    """The decisions of that time, both ends included, lie after the first and up to the second."""
    with database.transaction() as connection:
        after, last = (last_position_by(connection, book.id, each) for each in (since - 1, until))
        query = f"SELECT min(position) FROM {decisions.name} WHERE position > ?"
        first = run(connection, query, (after,)).scalar()
    return (last, last) if first is None or first > last else (first - 1, last)


class Wanted(NamedTuple):
    version: int | None = None
    label: int | None = None
    #: 1 or -1; 0 for the decisions that have no outcome, and 2 for those that have one.
    sign: int | None = None
    #: Only those that were chosen for checking, and those that had no chance to be.
    is_sample: bool = False

    def condition(self) -> str:
        """All its values are integers."""
        signs = {0: "sign IS NULL", 2: "sign IS NOT NULL"}
        sample = f"(chance = 0 OR (chance > 0 AND (checked_by > 0 OR label = {UNDECIDED})))"
        parts = (
            self.version is not None and f"version = {self.version:d}",
            self.label is not None and f"label = {self.label:d}",
            self.sign is not None and signs.get(self.sign, f"sign = {self.sign:d}"),
            self.is_sample and sample,
        )
        return "".join(f" AND {part}" for part in parts if part)


def page(
    database: Database, span: tuple[int, int], wanted: Wanted, limit: int
) -> tuple[list[Decision], int]:
    """The earliest in the span, and the position after which the next page begins."""
    after, end = span[0], min(span[1], span[0] + _LOOKED_AT)
    condition = f"position > ? AND position <= ?{wanted.condition()} ORDER BY position LIMIT ?"
    with database.transaction() as connection:
        found = select(connection, condition, after, end, limit)
    return found, found[-1].position if len(found) == limit else end
