"""A stored model, to take elsewhere: as its document, as SQL, or as a scorecard."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field

from logitd.core.model.document import Model
from logitd.exports.dialects import DialectName
from logitd.exports.scorecard import Scale, Scorecard
from logitd.service.http.openapi import refusals, reply
from logitd.service.http.routes import examples
from logitd.service.http.routes.models import Reference
from logitd.service.http.routes.responses import html, json
from logitd.service.http.runtime import in_worker, runtime_of
from logitd.service.messages.payload import preferred
from logitd.service.refusals import refusal
from logitd.service.workers import tasks

router = APIRouter(tags=["Models"], responses=refusals())


@router.get(
    "/models/{model_id}/export",
    responses={200: reply("The model's document, or its SQL", Model, "text/plain")},
)
async def export_model(
    request: Request,
    model_id: Reference,
    format: Literal["json", "sql"] = "json",
    dialect: DialectName | None = None,
    table: Annotated[
        str | None, Query(max_length=1_000, description="What SQL reads: name or schema.name")
    ] = None,
    keep: Annotated[
        list[str] | None, Query(description="The table's columns that SQL gives. By default, all")
    ] = None,
) -> Response:
    if format == "json" and dialect is None and table is None:
        return json(await runtime_of(request).registry.export(model_id))
    if format != "sql" or dialect is None or table is None:
        message = "SQL needs format=sql, a `dialect` (duckdb, postgresql or sqlite) and a `table`"
        raise refusal(422, "missing", message, "query")
    task = partial(
        tasks.model_sql, reference=model_id, dialect=dialect, table=table, keep=keep or []
    )
    return Response(await in_worker(request, task), media_type="text/plain")


_CARD_TYPES = {"json": "application/json", "csv": "text/csv", "html": "text/html"}


class ScorecardQuery(Scale):
    format: Literal["json", "csv", "html"] | None = Field(
        None, description="By default JSON or CSV, as `Accept` says. HTML is for printing"
    )


@router.get(
    "/models/{model_id}/scorecard",
    responses={200: reply("Points for each bin", Scorecard, "text/csv", "text/html")},
)
async def model_scorecard(
    request: Request,
    model_id: Annotated[str, Path(description="Of a model made of bins", examples=[examples.CARD])],
    query: Annotated[ScorecardQuery, Query()],
) -> Response:
    accept = request.scope["state"]["headers"].get("accept", "")
    media_type = _CARD_TYPES.get(query.format or "") or preferred(
        accept, ("application/json", "text/csv")
    )
    scale = Scale(**query.model_dump(exclude={"format"}))
    task = partial(tasks.model_scorecard, reference=model_id, scale=scale, media_type=media_type)
    content = await in_worker(request, task)
    return html(content) if query.format == "html" else Response(content, media_type=media_type)
