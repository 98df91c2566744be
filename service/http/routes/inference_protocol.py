"""The Open Inference Protocol (KServe V2) over REST."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel

from logitd.service.http.openapi import body, refusals, reply
from logitd.service.http.routes import examples
from logitd.service.http.routes.models import Reference
from logitd.service.http.routes.predict import score
from logitd.service.http.routes.responses import json
from logitd.service.http.runtime import runtime_of
from logitd.service.serving import inference_protocol


class ProtocolError(BaseModel):
    error: str


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class Readiness(BaseModel):
    name: str
    ready: bool


router = APIRouter(
    prefix="/v2", tags=["Open Inference Protocol"], responses=refusals(ProtocolError)
)
Version = Annotated[str, Path(examples=["1"])]
_METADATA = reply("The model's inputs and outputs", inference_protocol.ModelMetadata)
_RESULT = reply(
    "Probabilities and labels", inference_protocol.InferReply, "application/octet-stream"
)
_REQUEST = body(inference_protocol.InferRequest, examples.INFER)


@router.get("")
async def server_metadata(request: Request) -> ServerMetadata:
    return ServerMetadata(
        name="logitd", version=request.app.version, extensions=["binary_tensor_data"]
    )


@router.get("/health/live")
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready")
async def server_ready(request: Request) -> dict[str, bool]:
    runtime_of(request).check_ready()
    return {"ready": True}


@router.get("/models/{model_id}", responses={200: _METADATA})
async def model_metadata(request: Request, model_id: Reference) -> Response:
    registry = runtime_of(request).registry
    stored, versions = await registry.find(model_id), []
    if name := stored.identity.name:
        versions = (await registry.read(registry.store.versions, name)).versions
    book = runtime_of(request).ledgers.books.get(name or "")
    case = book.terms.settings.id if book else None
    return json(
        inference_protocol.metadata(model_id.partition("@")[0], versions, stored.scorer, case)
    )


@router.get("/models/{model_id}/ready")
async def model_ready(request: Request, model_id: Reference) -> Readiness:
    await runtime_of(request).registry.find(model_id)
    return Readiness(name=model_id.partition("@")[0], ready=True)


@router.post("/models/{model_id}/infer", responses={200: _RESULT}, openapi_extra=_REQUEST)
async def infer(request: Request, model_id: Reference) -> Response:
    return await score(request, partial(inference_protocol.read_task, reference=model_id))


@router.get("/models/{model_id}/versions/{version}", responses={200: _METADATA})
async def version_metadata(request: Request, model_id: Reference, version: Version) -> Response:
    return await model_metadata(request, f"{model_id}@{version}")


@router.get("/models/{model_id}/versions/{version}/ready")
async def version_ready(request: Request, model_id: Reference, version: Version) -> Readiness:
    return await model_ready(request, f"{model_id}@{version}")


@router.post(
    "/models/{model_id}/versions/{version}/infer", responses={200: _RESULT}, openapi_extra=_REQUEST
)
async def version_infer(request: Request, model_id: Reference, version: Version) -> Response:
    return await infer(request, f"{model_id}@{version}")
