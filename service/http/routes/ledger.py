"""A name's ledger: its settings, its decisions, their reviews and their outcomes."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request, Response

from logitd.core.thresholds.bands import LABELS
from logitd.service.http.openapi import body, refusals, reply
from logitd.service.http.routes import examples
from logitd.service.http.routes.responses import json
from logitd.service.http.runtime import in_worker, runtime_of, while_connected
from logitd.service.ledger.cases import case_key
from logitd.service.messages.ledger import (
    Case,
    CaseHistory,
    Cases,
    DecisionFilter,
    DecisionList,
    LedgerStatus,
    OutcomesReply,
    OutcomesRequest,
    ReviewRequest,
    ShownDecision,
)
from logitd.service.messages.payload import preferred
from logitd.service.storage.ledger import keeping, reading, reviewing
from logitd.service.storage.ledger.book import LedgerRequest
from logitd.service.telemetry.logs import caller, log_change
from logitd.service.workers import ledger_tasks

router = APIRouter(prefix="/names/{name}", tags=["Ledger"], responses=refusals())
LedgerName = Annotated[str, Path(examples=[examples.WITH_LEDGER])]
CaseId = Annotated[str, Path(description="A case's id", examples=["a-1"])]
_STATUS = reply("The ledger's settings, totals and verdicts", LedgerStatus)
_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
_SIGNS = {"positive": 1, "negative": -1, "none": 0, "any": 2, None: None}


@router.put("/ledger", responses={200: _STATUS}, openapi_extra=body(LedgerRequest, examples.LEDGER))
async def put_ledger(request: Request, name: LedgerName) -> Response:
    """Start keeping the name's decisions, or change how. Fields that are left out stay."""
    runtime = runtime_of(request)
    given = await runtime.fields(request, LedgerRequest)
    await runtime.ledgers.change(keeping.put, name, given)
    log_change("resumed ledger" if given.resume else "put ledger", name=name)
    return await get_ledger(request, name)


@router.get("/ledger", responses={200: _STATUS})
async def get_ledger(request: Request, name: LedgerName) -> Response:
    """Whether the served version's certificate holds. It may be read as often as you like."""
    return json(await runtime_of(request).ledgers.status(name))


@router.delete("/ledger", status_code=204)
async def delete_ledger(request: Request, name: LedgerName) -> None:
    """Stop the ledger, and erase all its decisions."""
    ledgers = runtime_of(request).ledgers
    await ledgers.change(keeping.stop, name)
    log_change("deleted ledger", name=name)
    await ledgers.erase(keeping.erase_stopped)


@router.post(
    "/reviews",
    responses={200: reply("The cases", Cases)},
    openapi_extra=body(ReviewRequest, {"ten cases": {"limit": 10}}),
)
async def lend_cases(request: Request, name: LedgerName) -> Response:
    """Borrow the cases that have waited longest for a person, for 15 minutes."""
    runtime = runtime_of(request)
    given, book = await runtime.fields(request, ReviewRequest), await runtime.ledgers.find(name)
    stored = await runtime.registry.find(name)
    cases = map(Case.of, await runtime.ledgers.write(reviewing.lend, book, given.limit))
    return json(
        Cases(
            cases=list(cases),
            id=book.terms.settings.id,
            target=stored.target,
            classes=stored.scorer.classes,
        )
    )


@router.post(
    "/outcomes",
    responses={200: reply("How many were joined to a decision", OutcomesReply)},
    openapi_extra=body(OutcomesRequest, examples.OUTCOMES, files=True),
)
async def add_outcomes(request: Request, name: LedgerName) -> Response:
    """Say what became of cases. A later outcome corrects an earlier one."""
    runtime = runtime_of(request)
    task = partial(ledger_tasks.outcomes, book=await runtime.ledgers.find(name), by=caller.get())
    payload, upload = await runtime.receive(request)
    work = runtime.pool_for(payload, upload).submit(task, payload, upload)
    result = await while_connected(request, work)
    log_change("gave outcomes", name=name, recorded=result.recorded)
    return json(result)


@router.delete("/outcomes/{id:path}", status_code=204)
async def take_back_outcome(request: Request, name: LedgerName, id: CaseId) -> None:
    """Take back a case's last outcome."""
    ledgers = runtime_of(request).ledgers
    await ledgers.write(reviewing.take_back_outcome, await ledgers.find(name), case_key(id))
    log_change("took back an outcome", name=name)


@router.get(
    "/decisions",
    responses={200: reply("The earliest first", DecisionList, _TYPES["csv"], _TYPES["parquet"])},
)
async def list_decisions(
    request: Request, name: LedgerName, given: Annotated[DecisionFilter, Query()]
) -> Response:
    """In pages of JSON, or all in one file."""
    ledgers = runtime_of(request).ledgers
    times = _moment(given.since, 0), _moment(given.until, 2**62)
    first, last = await ledgers.read(reading.span_between, await ledgers.find(name), *times)
    span = max(first, given.cursor or 0), last
    label = None if given.label is None else LABELS.index(given.label)
    wanted = reading.Wanted(given.version, label, _SIGNS[given.outcome])
    if (form := given.format or _accepted(request)) != "json":
        task = partial(ledger_tasks.decisions_file, span=span, wanted=wanted, form=form)
        return Response(await in_worker(request, task), media_type=_TYPES[form])
    found, after = await ledgers.read(reading.page, span, wanted, given.limit)
    query = request.url.include_query_params(cursor=after).query
    following = f"{request.scope['root_path']}/names/{name}/decisions?{query}"
    shown = list(map(ShownDecision.of, found))
    return json(DecisionList(decisions=shown, next=following if after < last else None))


def _moment(given: datetime | None, otherwise: int) -> int:
    if given is None:
        return otherwise
    return round(1_000 * given.replace(tzinfo=given.tzinfo or UTC).timestamp())


def _accepted(request: Request) -> Literal["json", "csv", "parquet"]:
    found = preferred(request.scope["state"]["headers"].get("accept", ""), tuple(_TYPES.values()))
    return "csv" if found == _TYPES["csv"] else "parquet" if found == _TYPES["parquet"] else "json"


@router.get("/decisions/{id:path}", responses={200: reply("Its latest decision", CaseHistory)})
async def get_decision(request: Request, name: LedgerName, id: CaseId) -> Response:
    ledgers = runtime_of(request).ledgers
    *earlier, latest = await ledgers.read(reading.history, await ledgers.find(name), case_key(id))
    return json(CaseHistory.of(latest).updated(history=list(map(ShownDecision.of, earlier))))


@router.delete("/decisions/{id:path}", status_code=204)
async def erase_decision(request: Request, name: LedgerName, id: CaseId) -> None:
    """Erase all of a case's decisions and outcomes."""
    ledgers = runtime_of(request).ledgers
    await ledgers.erase(keeping.erase_case, await ledgers.find(name), case_key(id))
    log_change("erased a case", name=name)
