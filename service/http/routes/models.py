"""Stored models and their names."""

from functools import partial
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Path, Query, Request, Response

from logitd.core.model.document import Model
from logitd.service.http.openapi import body, refusals, reply
from logitd.service.http.routes.long_work import IdempotencyKey, take_in_model
from logitd.service.http.routes.responses import json
from logitd.service.http.runtime import runtime_of
from logitd.service.messages.replies import FitReply, ModelList
from logitd.service.messages.requests import Name, Pin
from logitd.service.storage.identity import Versions
from logitd.service.workers import tasks

router = APIRouter(tags=["Models"], responses=refusals())
Reference = Annotated[str, Path(description="An id, a name, or name@version", examples=["example"])]
ModelName = Annotated[str, Path(examples=["example"])]


@router.get("/models", responses={200: reply("A page of models, newest first", ModelList)})
async def list_models(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=1_000)] = 100,
    cursor: Annotated[int | None, Query(ge=1, lt=2**63, description="From `next`")] = None,
    name: Name | None = None,
) -> Response:
    registry = runtime_of(request).registry
    listed, last = await registry.read(registry.store.page, limit, cursor, name)
    query = urlencode({"limit": limit, "cursor": last} | ({"name": name} if name else {}))
    following = None if last is None else f"{request.scope['root_path']}/models?{query}"
    return json(ModelList(models=listed, next=following))


@router.post(
    "/models",
    status_code=201,
    responses={201: reply("The model", FitReply)},
    openapi_extra=body(Model),
)
async def import_model(
    request: Request,
    name: Name | None = None,
    promote: bool | None = None,
    idempotency_key: IdempotencyKey = "",
) -> Response:
    """Take in a document from `/models/{model_id}/export`. It gets a new id."""
    return await take_in_model(request, partial(tasks.import_model, name=name, promote=promote))


@router.get("/models/{model_id}", responses={200: reply("What /fit replied", FitReply)})
async def get_model(request: Request, model_id: Reference) -> Response:
    return json((await runtime_of(request).registry.find(model_id)).reply())


@router.get("/names/{name}", responses={200: reply("The name's versions", Versions)})
async def get_name(request: Request, name: ModelName) -> Response:
    registry = runtime_of(request).registry
    return json(await registry.read(registry.store.versions, name))


@router.put(
    "/names/{name}",
    responses={200: reply("The name's versions", Versions)},
    openapi_extra=body(Pin, {"pin": {"version": 1}}),
)
async def pin_version(request: Request, name: ModelName) -> Response:
    """Choose the version that the bare name means."""
    runtime = runtime_of(request)
    await runtime.registry.pin(name, (await runtime.fields(request, Pin)).version)
    return await get_name(request, name)


@router.delete("/models/{model_id}", status_code=204)
async def delete_model(request: Request, model_id: Reference) -> None:
    await runtime_of(request).registry.delete(model_id)
