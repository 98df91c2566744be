"""The long work, as it runs in a worker process."""

import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Thread

import orjson
from pydantic import ValidationError

from logitd.core.data.provenance import DataRecord
from logitd.core.data.reading import TrainingData
from logitd.core.errors import InputError
from logitd.core.evaluation.crossval import CrossValidation, cross_validate
from logitd.core.model.effects import effects_of
from logitd.core.model.evaluate import Evaluation
from logitd.core.model.migration import opened
from logitd.core.model.train import train
from logitd.exports.dialects import DialectName
from logitd.exports.scorecard import Scale, scorecard_of, scorecard_rows
from logitd.exports.sql import sql_of
from logitd.readers.assembly import training_data
from logitd.service.messages.columns import column_list
from logitd.service.messages.json_body import read_object
from logitd.service.messages.parsing import check_nesting, parse
from logitd.service.messages.records import options_of, record_rows
from logitd.service.messages.requests import CvRequest, DataFields, FitRequest, TrainingFields
from logitd.service.messages.tables import check_form, frame_of
from logitd.service.refusals import refusal, worded
from logitd.service.serving.rehearsal import rehearse
from logitd.service.serving.reply import Reply
from logitd.service.serving.scoring import TaskReader, answer, reply_to
from logitd.service.serving.tabular import csv_for_spreadsheets
from logitd.service.storage.models import Counted, NewModel, PackedModel
from logitd.service.workers.context import Context
from logitd.service.workers.ledger_tasks import recorded_in
from logitd.service.workers.recorded import training_on_ledger


@contextmanager
def _opened[R: TrainingFields](
    context: Context, schema: type[R]
) -> Iterator[tuple[R, TrainingData, Future[DataRecord]]]:
    settings = context.settings
    request, file = parse(context.payload, schema, settings.max_nesting)
    if request.recorded is not None:
        yield training_on_ledger(context, request, file)
        return
    check_form(request, file, request.source)
    if request.source is not None:
        from logitd.service.sources.opening import open_source

        with open_source(request.source, request, settings) as (data, record):
            yield request, data, record
        return
    record = record_rows(request, file)
    data = training_data(frame_of(request, file, settings.limits), request, settings.limits)
    # The raw rows are no longer needed, and may be most of the memory in use.
    request = request.updated(data=None, y=None)
    # Handing a large upload's pages back to the system takes as long as a pass or two.
    upload = [file]
    del file
    if upload[0] is not None:
        Thread(target=upload.clear).start()
    yield request, data, record


def fit(context: Context) -> NewModel:
    with _opened(context, FitRequest) as (request, data, record):
        if request.promote is False and request.name is None:
            raise InputError("`promote` is about a name's versions: give `name`", "promote")
        model = train(data, request, context.settings.limits).noting(
            description=request.description, options=options_of(request), data=record.result()
        )
        model = model.having_learned(record.result())
        return NewModel.of(model, request.name, save=request.save, promote=request.promote)


def _cross_validated(context: Context) -> CrossValidation:
    with _opened(context, CvRequest) as (request, data, record):
        result = cross_validate(data, request, context.settings.limits)
    return result.updated(options=options_of(request), data=record.result())


def cv(context: Context) -> bytes:
    # The per-row lists are there only if they were asked for.
    result = _cross_validated(context)
    unasked = {"probabilities", "labels", "fold_ids"} if result.labels is None else None
    return result.model_dump_json(exclude=unasked).encode()


def cv_report(context: Context) -> bytes:
    from logitd.service.report import pages

    return pages.cv_report(_cross_validated(context), time.time())


def import_model(context: Context, name: str | None, promote: bool | None) -> NewModel:
    try:
        model = opened(read_object(context.payload.body), context.settings.limits)
    except ValidationError as error:
        raise worded(error.errors(include_url=False), "body") from None
    check_nesting(model.report.options, context.settings.max_nesting)
    return NewModel.of(model, name, promote=promote)


def columns(context: Context) -> bytes:
    request, file = parse(context.payload, DataFields, context.settings.max_nesting)
    check_form(request, file)
    limits = context.settings.limits
    return column_list(frame_of(request, file, limits), request, limits).model_dump_json().encode()


def model_effects(_: Context, packed: PackedModel) -> bytes:
    return effects_of(packed.opened()).model_dump_json().encode()


def model_sql(
    context: Context, reference: str, dialect: DialectName, table: str, keep: list[str]
) -> bytes:
    return sql_of(context.packed(reference).opened().scoring, dialect, table, keep).encode()


def model_scorecard(context: Context, reference: str, scale: Scale, media_type: str) -> bytes:
    packed = context.packed(reference)
    card = scorecard_of(model := packed.opened(), scale)
    if media_type == "text/html":
        from logitd.service.report import pages

        return pages.scorecard_page(packed.identity, model, card)
    if media_type == "text/csv":
        return csv_for_spreadsheets(scorecard_rows(card))
    return card.model_dump_json().encode()


def model_report(_: Context, packed: PackedModel, plot: str | None) -> bytes:
    from logitd.service.report import pages

    model = packed.opened()
    return pages.model_plot(model, plot) if plot else pages.model_report(packed.identity, model)


def job_report(_: Context, result: bytes, ended: float, plot: str | None) -> bytes:
    from logitd.service.report import pages

    fields = orjson.loads(result)
    if "fold_results" in fields:
        found = CrossValidation.model_validate(fields)
        return pages.cv_plot(found, plot) if plot else pages.cv_report(found, ended)
    if "drift" in fields:
        checked = Evaluation.model_validate(fields)
        return pages.evaluation_plot(checked, plot) if plot else pages.evaluation_report(checked)
    raise refusal(404, "not_found", "a model's report is at /models/{id}/report", "job_id")


def predict(context: Context, read_task: TaskReader) -> tuple[Reply, Counted | None]:
    task = read_task(context.payload, context.settings)
    stored, book = context.stored(task.request.model_id)
    found = answer(task, stored, context.settings, book)
    if book and found.entries:
        found.settle(recorded_in(context, book, found.entries))
    seen = stored.counted([found.prediction.seen]) if found.request.record else None
    return reply_to(task, found), seen


def warm_up(_: Context) -> None:
    rehearse()
