"""A ledger's large work, as it runs in a worker. The server makes each call to the store."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import batched
from typing import Any, Literal

import orjson
import pyarrow as pa

from logitd.core.limits import Limits
from logitd.service.ledger.cases import outcomes_of
from logitd.service.messages.ledger import OutcomesReply, OutcomesRequest, decision_fields
from logitd.service.messages.parsing import parse
from logitd.service.messages.tables import check_form, frame_of
from logitd.service.serving.tabular import csv_of
from logitd.service.storage.ledger import reading, reviewing
from logitd.service.storage.ledger.book import Book
from logitd.service.storage.ledger.deciding import Entries, Ruling
from logitd.service.storage.ledger.rows import ROWS_AT_ONCE, Decision
from logitd.service.workers.context import Context, Services

_TIMES = ("time", "outcome_time")
_NO_DECISION = Decision(0, 0, b"", 0, 0, 0, None, 0, None, 0, None, None, None, 0, b"{}")


async def _record(services: Services, book: Book, entries: Entries) -> list[Ruling] | None:
    return await services.ledgers.record(book, entries)


async def _add_outcomes(
    services: Services, book: Book, outcomes: tuple[reviewing.Outcome, ...], by: str | None
) -> list[bytes]:
    unknown = await services.ledgers.write(reviewing.add_outcomes, book, outcomes, by)
    services.ledgers.has_news(book.name)
    return unknown


async def read(services: Services, work: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return await services.ledgers.read(work, *arguments)


def recorded_in(context: Context, book: Book, entries: Entries) -> list[Ruling] | None:
    rulings: list[Ruling] = []
    for rows in batched(entries.rows, ROWS_AT_ONCE, strict=False):
        if (found := context.ask(_record, book, entries._replace(rows=list(rows)))) is None:
            return None
        rulings += found
    return rulings


def outcomes(context: Context, book: Book, by: str | None) -> OutcomesReply:
    """All rows are read before the first is stored, so that a refusal changes nothing."""
    request, file = parse(context.payload, OutcomesRequest, context.settings.max_nesting)
    check_form(request, file)
    frame = frame_of(request, file, context.settings.limits, [[str(book.terms.settings.id)]])
    frame = frame.for_training()
    context.settings.limits.check_table(frame.rows, 2)
    given = outcomes_of(book, context.stored(book.name)[0], request, frame) if frame.rows else []
    batches = batched(given, ROWS_AT_ONCE, strict=False)
    unknown = [case for each in batches for case in context.ask(_add_outcomes, book, each, by)]
    return OutcomesReply(
        recorded=len(given) - len(unknown),
        unknown=[case.decode() for case in dict.fromkeys(unknown)],
        skipped=frame.rows - len(given),
        warnings=frame.notices,
    )


def decisions_in(
    context: Context, span: tuple[int, int], wanted: reading.Wanted
) -> Iterator[Decision]:
    after, last = span
    while after < last:
        found, after = context.ask(read, reading.page, ((after, last), wanted, ROWS_AT_ONCE))
        yield from found


def as_columns(records: Iterator[dict[str, Any]], limits: Limits) -> dict[str, list[Any]]:
    """A record that lacks a key has a gap there."""
    columns: dict[str, list[Any]] = {}
    for row, record in enumerate(records):
        if not row % ROWS_AT_ONCE:
            limits.check_table(row, len(columns))
        if record.keys() != columns.keys():
            columns |= {name: [None] * row for name in record if name not in columns}
        for name, cells in columns.items():
            cells.append(record.get(name))
    return columns


def decisions_file(
    context: Context, span: tuple[int, int], wanted: reading.Wanted, form: Literal["csv", "parquet"]
) -> bytes:
    records = map(_flat, decisions_in(context, span, wanted))
    columns = as_columns(records, context.settings.limits) or {
        name: [] for name in _flat(_NO_DECISION)
    }
    table = pa.table(
        {name: _array(cells, is_flat=form == "csv") for name, cells in columns.items()}
    )
    if form == "csv":
        return csv_of(table, own={"label", *_TIMES})
    import pyarrow.parquet as pq

    for name in _TIMES:
        typed = table[name].cast(pa.string()).cast(pa.timestamp("ms", "UTC"))
        table = table.set_column(table.column_names.index(name), name, typed)
    pq.write_table(table, sink := pa.BufferOutputStream())
    return bytes(sink.getvalue().to_pybytes())


def _flat(decision: Decision) -> dict[str, Any]:
    """A value whose name the ledger has a use for gets `values.` before it."""
    fields = decision_fields(decision)
    values = fields.pop("values")
    return fields | {f"values.{name}" if name in fields else name: v for name, v in values.items()}


def _array(cells: list[Any], *, is_flat: bool) -> pa.Array:
    """Cells of several types become text."""
    kinds = set(map(type, cells))
    if dict not in kinds and not (is_flat and list in kinds):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(cells)
    texts = (e if e is None or isinstance(e, str) else orjson.dumps(e).decode() for e in cells)
    return pa.array(texts, pa.string())
