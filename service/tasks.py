"""The long work, as it runs in a worker process."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Thread
from typing import TypeVar

from pydantic import JsonValue

from core.crossval import CrossValidation, cross_validate
from core.errors import InputError, Notice
from core.model import Model
from core.parts import Parts
from core.table import Coded, Dataset, Label
from core.training import train
from service.payload import parse, read_object, validated
from service.readers.datasets import check_form, frame_of, training_data
from service.records import Draft
from service.replies import ColumnList
from service.requests import CvRequest, DataFields, FitRequest, TrainingFields
from service.worker import Context

R = TypeVar("R", bound=TrainingFields)


@dataclass
class _Training:
    parts: Parts[Dataset]
    notices: list[Notice]
    #: What the model remembers of the request.
    provenance: dict[str, JsonValue]
    fold_names: list[Label] | None = None


@contextmanager
def _opened(context: Context, schema: type[R]) -> Iterator[tuple[R, _Training]]:
    settings = context.settings
    request, file = parse(context.payload, schema, settings.max_nesting)
    check_form(request, file, request.source)
    provenance = _provenance(request)
    if request.source is not None:
        from service.sources.opening import open_source

        with open_source(request.source, request, settings) as parts:
            yield request, _Training(parts, [], provenance)
        return
    reading = training_data(request, file, settings)
    # The raw rows are no longer needed, and may be most of the memory in use.
    request = request.model_copy(update={"data": None, "y": None})
    # Handing a large upload's pages back to the system takes as long as a pass or two.
    upload = [file]
    del file
    if upload[0] is not None:
        Thread(target=upload.clear).start()
    if reading.has_decimal_commas:
        provenance["decimal"] = ","
    ids = reading.data.roles.get("fold_ids")
    names = list(ids.levels) if isinstance(ids, Coded) else None
    yield request, _Training(reading.data.in_parts(), reading.notices, provenance, names)


def _provenance(request: TrainingFields) -> dict[str, JsonValue]:
    """The fields that were given, with each list of row values left as a mere mark."""
    listed = {role for role, given in request.roles().items() if isinstance(given, list)}
    unwanted = {"X", "data", "name", "save", *listed, *(["covariance"] * ("cluster" in listed))}
    fields = request.model_dump(
        mode="json", exclude=unwanted, exclude_unset=True, serialize_as_any=True
    )
    return fields | {role: ["…"] for role in listed - {"y"}}


def fit(context: Context) -> Draft:
    with _opened(context, FitRequest) as (request, data):
        model = train(data.parts, request, context.settings.limits, data.notices, data.provenance)
    return Draft.of(model, request.name, request.save)


def _cross_validated(context: Context) -> CrossValidation:
    with _opened(context, CvRequest) as (request, data):
        return cross_validate(
            data.parts, request, context.settings.limits, data.notices, data.fold_names
        )


def cv(context: Context) -> bytes:
    # The per-row lists are there only if they were asked for.
    result = _cross_validated(context)
    unasked = {"probabilities", "labels", "fold_ids"} if result.labels is None else None
    return result.model_dump_json(exclude=unasked).encode()


def cv_report(context: Context) -> bytes:
    from service.report import pages

    return pages.cv_report(_cross_validated(context))


def import_model(context: Context, name: str | None) -> Draft:
    document = read_object(context.payload.body)
    if isinstance(found := document.get("format"), int) and found > 1:
        raise InputError("the document is from a later logitd: upgrade this one", "format")
    model = validated(Model, document)
    model.check(context.settings.limits)
    return Draft.of(model, name)


def columns(context: Context) -> bytes:
    from service.readers.cells import few_labels

    request, file = parse(context.payload, DataFields, context.settings.max_nesting)
    check_form(request, file)
    frame = frame_of(request, file, context.settings)
    context.settings.limits.check_table(frame.rows, len(frame.names))
    found = {name: few_labels(name, frame.load(i).values) for i, name in enumerate(frame.names)}
    labels = {name: values for name, values in found.items() if values}
    return (
        ColumnList(columns=list(frame.names), rows=frame.rows, labels=labels)
        .model_dump_json()
        .encode()
    )


def model_report(context: Context, reference: str, plot: str | None) -> bytes:
    from service.report import pages

    entry = context.model(reference)
    return pages.model_report(entry) if plot is None else pages.model_plot(entry.model, plot)


def job_report(_: Context, result: bytes, plot: str | None) -> bytes:
    from service.report import pages

    validation = CrossValidation.model_validate_json(result)
    return pages.cv_report(validation) if plot is None else pages.cv_plot(validation, plot)
