"""A ledger's decisions as the rows of a fit, an evaluation or a revision."""

import hashlib
import re
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import orjson

from logitd.core.data.provenance import DataRecord, Decisions
from logitd.core.data.reading import TrainingData
from logitd.core.errors import InputError
from logitd.core.model.document import Model
from logitd.core.schema import Notice
from logitd.core.threshold_options import ByError
from logitd.readers.assembly import training_data
from logitd.readers.frame import Buffer, Frame
from logitd.readers.lists import json_frame
from logitd.service.ledger.cases import offset_column
from logitd.service.messages.ledger import written
from logitd.service.messages.requests import RecordedData, TrainingFields
from logitd.service.storage.ledger import reading
from logitd.service.storage.ledger.book import DAY, SIDES, Book, Terms, clock
from logitd.service.storage.ledger.rows import AWAITED, Decision
from logitd.service.storage.models import StoredModel
from logitd.service.workers.context import Context, Services
from logitd.service.workers.ledger_tasks import as_columns, decisions_in, read

_ITS_OWN = ("X", "data", "source", "y", "weights", "trials", "weight_kind", "feature_names")
_SINCE_CHANGE = Notice(
    code="since_change",
    message="the ledger found the certificate broken, so only the decisions since its error rate "
    "began to rise were used. Earlier ones are of another population",
)


@dataclass
class Recorded[R: RecordedData]:
    #: With the fields that say what the columns are.
    request: R
    columns: dict[str, list[Any]]
    record: DataRecord
    served: StoredModel
    notices: list[Notice]
    was_certified_on: bool

    @property
    def frame(self) -> Frame:
        return json_frame(self.columns)


async def _book(services: Services, name: str) -> Book:
    return await services.ledgers.find(name)


def recorded_rows[R: RecordedData](
    context: Context,
    request: R,
    file: Buffer | None,
    name: str | None = None,
    learners: Sequence[Model] = (),
    certified: Sequence[Model] = (),
) -> Recorded[R]:
    """Without the decisions that the `learners` learned from. Nor are those that the `certified`
    set their thresholds on given, unless no others are left."""
    assert request.recorded is not None
    for field in (each for each in _ITS_OWN if getattr(request, each, None) is not None):
        raise InputError(
            f"`recorded` gives the rows, outcomes and weights: leave out `{field}`", field
        )
    if file is not None:
        raise InputError("`recorded` gives the rows: send no file", "file")
    if (name := request.recorded.name or name) is None:
        raise InputError("give the ledger's `name` in `recorded`", "recorded", "name")
    book, served = context.ask(_book, name), context.stored(name)[0]
    span = _window(context, book, request.recorded.days)
    notices = []
    if _looks_ahead(request) and span[0] < (change := book.terms.changed_at - 1):
        span, notices = (change, max(span[1], change)), [_SINCE_CHANGE]
    everyone = list(decisions_in(context, span, reading.Wanted(is_sample=True)))
    usable = _outside(everyone, book, [e for m in learners for e in m.report.learned_decisions])
    revisions = (model.report.revision for model in certified if model.report.certificate)
    fresh = _outside(
        usable, book, [e.data.decisions for e in revisions if e and e.data and e.data.decisions]
    )
    if not (rows := fresh or usable):
        cause = "that the model has not learned from" if everyone else "whose outcomes are due"
        message = f"in those days, {name}'s ledger has no checked or undecided decision {cause}"
        raise InputError(message, "recorded")
    if skipped := len(everyone) - len(rows):
        message = (
            f"{skipped:,} decisions were left out, since a model learned or was certified on them"
        )
        notices.append(Notice(code="decisions_left_out", message=message))
    columns = as_columns(map(_values, rows), context.settings.limits)
    target = request.target or served.target or "outcome"
    if target in served.scorer.columns:
        raise InputError("the outcome can't have the name of a feature", "target")
    columns[target] = [_outcome(each, book.terms, served) for each in rows]
    columns.setdefault(str(book.terms.settings.id), [each.case_id.decode() for each in rows])
    weights = [1 / (each.chance or 1) for each in rows]
    fields: dict[str, Any] = {"target": target, "decimal": "."}
    fields |= {"weights": weights, "weight_kind": "sampling"} if max(weights) > 1 else {}
    if request.groups is None:
        fields["groups"] = _subjects(columns, served, str(book.terms.settings.id))
    digest = hashlib.sha256(orjson.dumps([book.mark, [(e.position, e.sign) for e in rows]]))
    record = DataRecord(
        name=request.data_name
        or f"{name}'s ledger, {written(rows[0].made_at)[:10]} to {written(rows[-1].made_at)[:10]}",
        sha256=digest.hexdigest(),
        decisions=Decisions(ledger=book.mark, after=span[0], last=span[1]),
    )
    return Recorded(
        request.updated(**fields), columns, record, served, notices, was_certified_on=not fresh
    )


def _looks_ahead(request: RecordedData) -> bool:
    """Whether it certifies, recalibrates or chooses a model for the rows to come."""
    given = vars(request)
    certifies = isinstance(given.get("thresholds"), ByError)
    return bool(certifies or given.get("recalibrate") or given.get("against"))


def _subjects(columns: dict[str, list[Any]], served: StoredModel, case: str) -> str | bool | None:
    """The value of `groups`. A case that was decided twice is no more evidence than one."""
    reading = served.scorer.reading
    if reading.groups and (name := reading.group_column or "groups") in columns:
        return None if None in columns[name] else name
    return case if len(set(map(str, columns[case]))) < len(columns[case]) else False


def _window(context: Context, book: Book, days: float) -> tuple[int, int]:
    """It ends alike for every label, or those whose outcomes come soon would be too many."""
    ways = (getattr(book.terms.settings, side) for side in SIDES)
    until = clock() - round(DAY * max(way.after_days or 0 for way in ways))
    after, last = context.ask(read, reading.span_between, (book, until - round(DAY * days), until))
    return after, last


def _outside(rows: list[Decision], book: Book, stretches: list[Decisions]) -> list[Decision]:
    for own in (each for each in stretches if each.ledger == book.mark):
        rows = [each for each in rows if not own.after < each.position <= own.last]
    return rows


def _values(decision: Decision) -> dict[str, Any]:
    """With two columns to give results by, unless the caller's own have those names."""
    return {
        "time": written(decision.made_at),
        "version": decision.version,
        **orjson.loads(decision.cells),
    }


def _outcome(decision: Decision, terms: Terms, served: StoredModel) -> Any:
    """An outcome that came with no chance of a check chose itself, and so is not used."""
    if decision.outcome and decision.chance:
        return orjson.loads(decision.outcome)
    is_due = decision.made_at + terms.wait(decision.label) <= clock()
    if decision.checked_by & AWAITED and is_due and terms.takes_silence_for_right(decision.label):
        labels = served.scorer.classes.labels
        return labels[0] if decision.label else labels[-1]
    return None


def training_on_ledger[R: TrainingFields](
    context: Context, request: R, file: Buffer | None
) -> tuple[R, TrainingData, Future[DataRecord]]:
    found = recorded_rows(context, request, file)
    _blank_unread_cells(found)
    request = found.request.updated(**_as_served(found))
    data = training_data(found.frame, request, context.settings.limits)
    data.notices += found.notices
    data.is_drawn, record = True, Future[DataRecord]()
    record.set_result(found.record)
    return request, data, record


def _blank_unread_cells(found: Recorded[Any]) -> None:
    """They were kept for reviewers, and would refuse the whole fit."""
    model = found.served.scorer
    for name in (
        found.columns.keys() & model.layout.inputs.numbers.keys() - model.reading.units.keys()
    ):
        found.columns[name] = [None if isinstance(e, str) else e for e in found.columns[name]]


def _as_served[R: TrainingFields](found: Recorded[R]) -> dict[str, Any]:
    """The columns and classes of the served version, where the request does not say."""
    request, model = found.request, found.served.scorer
    inputs = model.layout.inputs
    features = request.features or [name for name in inputs.columns if name not in request.exclude]
    kinds = {name: kind for name, kind in inputs.kinds.items() if name in features}
    fields: dict[str, Any] = {
        kind: [name for name in kinds if kinds[name] == kind]
        for kind in ("text", "dates", "vectors")
    }
    # Levels are kept as text, so codes would be taken for numbers that were sent wrongly.
    fields["categorical"] = [
        name
        for name in kinds
        if kinds[name] == "levels"
        and any(re.match(r"-?\d", str(e)) for e in set(found.columns.get(name, ())))
    ]
    if request.positive is None:
        fields |= dict(model.classes)
    if model.reading.offset:
        fields["offset"] = offset_column(found.served)
    unsaid = {
        name: own
        for name, own in fields.items()
        if own != [] and name not in request.model_fields_set
    }
    return unsaid | {"features": features, "exclude": []}
