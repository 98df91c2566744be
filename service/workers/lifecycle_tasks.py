"""Evaluating and revising a stored model, as they run in a worker process."""

from dataclasses import replace

from logitd.core.data.provenance import Revision
from logitd.core.errors import blamed_on
from logitd.core.limits import Limits
from logitd.core.model.document import Model
from logitd.core.model.evaluate import Evaluation, check_rival, evaluate
from logitd.core.model.revise import revise
from logitd.core.model.scored_data import ScoredData
from logitd.core.options import LabellingOptions
from logitd.readers.assembly import new_rows, scoring_data
from logitd.readers.frame import Buffer, Frame
from logitd.readers.grouping import level_column
from logitd.service.messages.parsing import parse
from logitd.service.messages.records import options_of, record_rows
from logitd.service.messages.requests import EvaluateRequest, RecordedData, ReviseRequest
from logitd.service.messages.tables import check_form, frame_of
from logitd.service.storage.models import NewModel, PackedModel
from logitd.service.workers.context import Context


def _frame(request: RecordedData, file: Buffer | None, model: Model, limits: Limits) -> Frame:
    """Empty rows and totals are skipped, since no result has to line up with them."""
    check_form(request, file)
    return frame_of(request, file, limits, model.scoring.scorer.columns).for_training()


def _evaluation(context: Context, model_id: str) -> Evaluation:
    limits, packed = context.settings.limits, context.packed(model_id)
    model = packed.opened(with_bins=False)
    request, file = parse(context.payload, EvaluateRequest, context.settings.max_nesting)
    frame, record = _frame(request, file, model, limits), record_rows(request, file)
    data = new_rows(frame, model.scoring.scorer, request, limits)
    own = ScoredData(model, packed.identity.record(), data, request)
    rival = (
        None
        if request.against is None
        else _rival(context.packed(request.against), own, frame, request, limits)
    )
    by, notices = {}, frame.notices
    for name in [request.by] if isinstance(request.by, str) else request.by or ():
        by[name], more = level_column(frame, name)
        notices = notices + more
    result = evaluate(own, record.result(), by, rival)
    return result.updated(
        options=options_of(request), by=request.by, warnings=result.warnings + notices
    )


def _rival(
    packed: PackedModel, own: ScoredData, frame: Frame, request: EvaluateRequest, limits: Limits
) -> ScoredData:
    """It labels by its own thresholds, whatever the request sets for the first model."""
    model = packed.opened(with_bins=False)
    check_rival(own.model.scoring, model.scoring)
    request = request.updated(thresholds=None)
    if model.scoring.reading.offset is None:
        request = request.updated(offset=None)
    with blamed_on("the model in `against`"):
        data = scoring_data(frame, model.scoring.scorer, request, limits)
        options = LabellingOptions(weight_kind=request.weight_kind)
        return ScoredData(model, packed.identity.record(), data, options)


def evaluation(context: Context, model_id: str) -> bytes:
    return _evaluation(context, model_id).model_dump_json().encode()


def evaluation_report(context: Context, model_id: str) -> bytes:
    from logitd.service.report import pages

    return pages.evaluation_report(_evaluation(context, model_id))


def revision(context: Context, model_id: str) -> NewModel:
    limits, packed = context.settings.limits, context.packed(model_id)
    request, file = parse(context.payload, ReviseRequest, context.settings.max_nesting)
    parent, data, record = packed.opened(), None, None
    if file is not None or request.X is not None or request.data is not None or request.roles():
        frame = _frame(request, file, parent, limits)
        data = new_rows(frame, parent.scoring.scorer, request, limits)
        record = record_rows(request, file).result()
    inherited = parent.report.description
    model = revise(parent, data, request, record).noting(
        description=inherited if request.description is None else request.description,
        parent=packed.identity.record(),
        revision=Revision(options=options_of(request), data=record),
    )
    name = request.name or packed.identity.name if request.save else None
    new = NewModel.of(model, name, save=request.save, promote=request.promote)
    return replace(new, revises=model_id)
