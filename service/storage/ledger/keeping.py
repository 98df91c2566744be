"""Start, change and stop a ledger, and erase its decisions."""

import secrets
from collections.abc import Callable

import sqlalchemy as sa

from logitd.service.storage.database import Database
from logitd.service.storage.ledger.book import DAY, Book, LedgerRequest, Terms, clock, terms_of
from logitd.service.storage.ledger.reviewing import no_case
from logitd.service.storage.ledger.rows import Decision, of_cases, select, span_of
from logitd.service.storage.ledger.writer import Writer, no_ledger, writing
from logitd.service.storage.schema import (
    CELLS,
    TOTALS,
    blocks,
    changes,
    decisions,
    ledgers,
    models,
)
from logitd.service.storage.store import IS_SERVED, next_revision, versions_of

# So many take a few milliseconds, which is all that a prediction then waits.
_ERASED_AT_ONCE = 500


def books(database: Database) -> dict[str, Book]:
    served = sa.select(models.c.model_id).where(models.c.name == ledgers.c.name, IS_SERVED)
    own = ledgers.c.id, ledgers.c.name, ledgers.c.secret, ledgers.c.terms
    query = sa.select(*own, served.scalar_subquery()).where(ledgers.c.name.is_not(None))
    with database.transaction() as connection:
        return {
            name: Book(number, name, bytes(secret), terms_of(bytes(terms)), model_id)
            for number, name, secret, terms, model_id in connection.execute(query)
        }


def _announce(connection: sa.Connection, name: str) -> None:
    """Replicas read their ledgers anew. The store is always locked before a ledger is."""
    connection.execute(changes.insert().values(revision=next_revision(connection), name=name))


def _change(connection: sa.Connection, name: str, change: Callable[[Terms, int], Terms]) -> bool:
    """False if there is no such ledger. The next decision begins a new block."""
    own = ledgers.c.name == name
    if not connection.execute(ledgers.update().where(own).values(block=None)).rowcount:
        return False
    stored, latest = connection.execute(
        sa.select(ledgers.c.terms, ledgers.c.latest).where(own)
    ).one()
    terms = change(terms_of(bytes(stored)), latest)
    connection.execute(ledgers.update().where(own).values(terms=terms.model_dump_json().encode()))
    return True


def put(database: Database, name: str, request: LedgerRequest) -> None:
    with database.transaction() as connection:
        _announce(connection, name)
        if _change(connection, name, lambda terms, latest: terms.given(request, latest)):
            return
        versions_of(connection, name)
        number = 1 + (connection.scalar(sa.select(sa.func.max(ledgers.c.id))) or 0)
        row = {
            "id": number,
            "name": name,
            "secret": secrets.token_bytes(32),
            "terms": Terms().given(request, 0).model_dump_json().encode(),
            "latest": span_of(number)[0],
            "latest_at": 0,
        }
        connection.execute(ledgers.insert().values(row | dict.fromkeys(TOTALS, 0)))


def mark_broken(database: Database, book: Book, certificate: str, onsets: dict[str, int]) -> None:
    """`onsets` holds, by rate, the position at which it began to rise."""

    def marked(terms: Terms, _: int) -> Terms:
        if terms.resumed != book.terms.resumed:
            return terms  # The evidence is from before a `resume` that has come meanwhile.
        own = dict.fromkeys(onsets, clock()) | terms.broken.get(certificate, {})
        return terms.changed(
            broken=terms.broken | {certificate: own},
            changed_at=max(terms.changed_at, *onsets.values()),
        )

    with database.transaction() as connection:
        _announce(connection, book.name)
        _change(connection, book.name, marked)


def stop(database: Database, name: str) -> None:
    """`erase_stopped` then removes its decisions, a few at a time."""
    with database.transaction() as connection:
        _announce(connection, name)
        stopping = ledgers.update().where(ledgers.c.name == name).values(name=None)
        if not connection.execute(stopping).rowcount:
            raise no_ledger(name)


def erase_stopped(database: Database) -> int:
    """Gives how many rows went, which is none once nothing is left."""
    with database.transaction() as connection:
        stopped = sa.select(ledgers.c.id).where(ledgers.c.name.is_(None)).limit(1)
        if (number := connection.scalar(stopped)) is None:
            return 0
        for table in (decisions, blocks):
            own = sa.select(table.c.position).where(table.c.position.between(*span_of(number)))
            some = table.c.position.in_(own.order_by(table.c.position).limit(_ERASED_AT_ONCE))
            if count := connection.execute(table.delete().where(some)).rowcount:
                return count
        return connection.execute(ledgers.delete().where(ledgers.c.id == number)).rowcount


def _forget(writer: Writer, found: list[Decision]) -> None:
    """The blocks keep their counts, which tell of nobody."""
    for each in found:
        if not each.replaced:
            writer.retire(each)
        writer.totals.update(decisions=-1, outcomes=-(each.sign is not None))


def erase_case(database: Database, book: Book, case: bytes) -> None:
    with writing(database, book) as writer:
        if not (found := of_cases(writer.connection, book.id, [case], only_latest=False)):
            raise no_case()
        _forget(writer, found)
        own = (decisions.c.ledger == book.id) & (decisions.c.case_id == case)
        writer.connection.execute(decisions.delete().where(own))


def expire(database: Database, book: Book) -> int:
    """Erases some of the decisions that are past `keep_days`, and gives how many."""
    first, last = span_of(book.id)
    oldest = "position BETWEEN ? AND ? ORDER BY position LIMIT ?"
    with database.transaction() as connection:
        found = select(connection, oldest, first, last, 1)
    if not found or found[0].made_at >= clock() - DAY * book.terms.settings.keep_days:
        return 0
    with writing(database, book) as writer:
        connection, end = writer.connection, writer.now - DAY * writer.terms.settings.keep_days
        found = select(connection, oldest, first, last, _ERASED_AT_ONCE)
        if old := [each for each in found if each.made_at < end]:
            _forget(writer, [each._replace(block=None) for each in old])
            span = first, old[-1].position
            connection.execute(decisions.delete().where(decisions.c.position.between(*span)))
            ended = blocks.c.position.between(*span) & (blocks.c.ended_at < end)
            checks = sum(blocks.c[cell] for cell in CELLS if not cell.endswith("unseen"))
            total = connection.scalar(sa.select(sa.func.sum(checks)).where(ended))
            writer.totals["checked"] -= int(total or 0)
            connection.execute(blocks.delete().where(ended))
    return len(old)
