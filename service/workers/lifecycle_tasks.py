"""Evaluating and revising a stored model, as they run in a worker process."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from logitd.core.data.provenance import DataRecord, ModelRecord, Revision
from logitd.core.data.table import Dataset
from logitd.core.errors import blamed_on
from logitd.core.limits import Limits
from logitd.core.model.document import Model
from logitd.core.model.evaluate import Evaluation, check_rival, evaluate
from logitd.core.model.revise import revise
from logitd.core.model.scored_data import ScoredData
from logitd.core.options import LabellingOptions
from logitd.core.threshold_options import ByError
from logitd.readers.assembly import new_rows, scoring_data
from logitd.readers.frame import Buffer, Frame
from logitd.readers.grouping import level_column
from logitd.service.ledger.cases import offset_column
from logitd.service.messages.parsing import parse
from logitd.service.messages.records import options_of, record_rows
from logitd.service.messages.requests import EvaluateRequest, RecordedData, ReviseRequest
from logitd.service.messages.tables import check_form, frame_of
from logitd.service.storage.models import NewModel
from logitd.service.workers.context import Context
from logitd.service.workers.recorded import recorded_rows


class _Rows[R: RecordedData](NamedTuple):
    request: R
    frame: Frame
    data: Dataset
    record: DataRecord


def _rows[R: RecordedData](
    context: Context,
    request: R,
    file: Buffer | None,
    name: str | None,
    model: Model,
    learners: Sequence[Model],
    certified: Sequence[Model] = (),
) -> _Rows[R]:
    """From the request, or from a ledger, which is by default that of the model's `name`."""
    limits, scorer = context.settings.limits, model.scoring.scorer
    if request.recorded is None:
        check_form(request, file)
        record = record_rows(request, file)
        # Empty rows and totals are skipped, since no result has to line up with them.
        frame = frame_of(request, file, limits, scorer.matrices).for_training()
        return _Rows(request, frame, new_rows(frame, scorer, request, limits), record.result())
    found = recorded_rows(context, request, file, name, learners, certified)
    request, frame = found.request, found.frame
    if scorer.reading.offset and request.offset is None:
        request = request.updated(offset=offset_column(found.served))
    data = new_rows(frame, scorer, request, limits)
    data.is_drawn, data.was_certified_on = True, found.was_certified_on
    data.notices = [*data.notices, *found.notices]
    return _Rows(request, frame, data, found.record)


def _evaluation(context: Context, model_id: str) -> Evaluation:
    limits, packed = context.settings.limits, context.packed(model_id)
    request, file = parse(context.payload, EvaluateRequest, context.settings.max_nesting)
    others = [] if request.against is None else [context.packed(request.against)]
    model, *rivals = both = [each.opened(with_bins=False) for each in (packed, *others)]
    request, frame, data, record = _rows(
        context, request, file, packed.identity.name, model, both, both
    )
    own = ScoredData(model, packed.identity.record(), data, request)
    rival = (
        _rival(rivals[0], others[0].identity.record(), own, frame, request, limits)
        if rivals
        else None
    )
    by, notices = {}, frame.notices
    for name in [request.by] if isinstance(request.by, str) else request.by or ():
        by[name], more = level_column(frame, name)
        notices = notices + more
    result = evaluate(own, record, by, rival)
    return result.updated(
        options=options_of(request), by=request.by, warnings=result.warnings + notices
    )


def _rival(
    model: Model,
    record: ModelRecord,
    own: ScoredData,
    frame: Frame,
    request: EvaluateRequest,
    limits: Limits,
) -> ScoredData:
    """It labels by its own thresholds, whatever the request sets for the first model."""
    check_rival(own.model.scoring, model.scoring)
    request = request.updated(thresholds=None)
    if model.scoring.reading.offset is None:
        request = request.updated(offset=None)
    with blamed_on("the model in `against`"):
        data = scoring_data(frame, model.scoring.scorer, request, limits)
        options = LabellingOptions(weight_kind=request.weight_kind)
        data.is_drawn = own.data.is_drawn
        return ScoredData(model, record, data, options)


def evaluation(context: Context, model_id: str) -> bytes:
    return _evaluation(context, model_id).model_dump_json().encode()


def evaluation_report(context: Context, model_id: str) -> bytes:
    from logitd.service.report import pages

    return pages.evaluation_report(_evaluation(context, model_id))


def revision(context: Context, model_id: str) -> NewModel:
    packed = context.packed(model_id)
    request, file = parse(context.payload, ReviseRequest, context.settings.max_nesting)
    parent, data, record = packed.opened(), None, None
    given = file, request.X, request.data, request.recorded
    if any(each is not None for each in given) or request.roles():
        learners = [parent] if isinstance(request.thresholds, ByError) else []
        request, _, data, record = _rows(
            context, request, file, packed.identity.name, parent, learners
        )
    inherited = parent.report.description
    model = revise(parent, data, request, record).noting(
        description=inherited if request.description is None else request.description,
        parent=packed.identity.record(),
        revision=Revision(options=options_of(request), data=record),
    )
    name = request.name or packed.identity.name if request.save else None
    new = NewModel.of(model, name, save=request.save, promote=request.promote)
    return replace(new, revises=model_id)
