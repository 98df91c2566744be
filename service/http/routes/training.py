"""/fit and /cv, answered at once or as a job."""

from fastapi import APIRouter, Request, Response

from logitd.core.evaluation.crossval import CrossValidation
from logitd.service.http.openapi import body, refusals, reply
from logitd.service.http.routes import examples
from logitd.service.http.routes.long_work import (
    AS_JOB,
    IdempotencyKey,
    Prefer,
    make_model,
    result_or_report,
)
from logitd.service.http.routes.responses import json
from logitd.service.http.runtime import runtime_of
from logitd.service.messages.columns import ColumnList
from logitd.service.messages.replies import FitReply
from logitd.service.messages.requests import CvRequest, DataFields, FitRequest
from logitd.service.workers import tasks

router = APIRouter(tags=["Training"], responses=refusals())


@router.post(
    "/fit",
    responses={200: reply("The model", FitReply), 202: AS_JOB},
    openapi_extra=body(FitRequest, examples.FIT, files=True),
)
async def fit(
    request: Request, prefer: Prefer = "", idempotency_key: IdempotencyKey = ""
) -> Response:
    """Train a model, and keep it."""
    return await make_model(request, tasks.fit, is_fit=True)


@router.post(
    "/cv",
    responses={200: reply("The result, or its report", CrossValidation, "text/html"), 202: AS_JOB},
    openapi_extra=body(CvRequest, examples.CV, files=True),
)
async def cross_validate(request: Request, prefer: Prefer = "") -> Response:
    """Measure how a fit does on rows that it has not seen. Keeps no model."""
    return await result_or_report(request, tasks.cv, tasks.cv_report)


@router.post(
    "/columns",
    responses={200: reply("The columns", ColumnList)},
    openapi_extra=body(DataFields, examples.COLUMNS, files=True),
)
async def list_columns(request: Request) -> Response:
    """Show how a table is read, before choosing its target."""
    return json(await runtime_of(request).run_on_body(request, tasks.columns))
