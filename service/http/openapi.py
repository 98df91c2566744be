"""The OpenAPI document. Routes read their own bodies, for speed, so they describe them here."""

import json
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from logitd.core.model.document import Model
from logitd.service.http.routes.examples import IMPORT
from logitd.service.messages.payload import FILE_TYPES
from logitd.service.refusals import ErrorReply

_COMPONENTS = "#/components/schemas/"
_BINARY = {"type": "string", "format": "binary"}
_REQUEST_ID = {
    "name": "x-request-id",
    "in": "header",
    "description": "Names the request in the log, and comes back in the reply",
    "schema": {"type": "string"},
}
_described: list[type[BaseModel]] = []
_NOT_IN_FORMS = {"X", "data", "feature_names", "source", "recorded"}


def reference(model: type[BaseModel]) -> dict[str, str]:
    if model not in _described:
        _described.append(model)
    return {"$ref": _COMPONENTS + model.__name__}


def reply(
    description: str, model: type[BaseModel] | None = None, *other_types: str
) -> dict[str, Any]:
    content: dict[str, Any] = {"application/json": {"schema": reference(model)}} if model else {}
    content |= {media_type: {"schema": {"type": "string"}} for media_type in other_types}
    return {"description": description, "content": content}


def refusals(model: type[BaseModel] = ErrorReply) -> dict[int | str, dict[str, Any]]:
    return {
        "4XX": reply("The request is refused, and the reply says why", model),
        "5XX": reply("The store or the cluster is unavailable or full", model),
    }


def body(
    model: type[BaseModel], examples: dict[str, Any] | None = None, files: bool = False
) -> dict[str, Any]:
    content: dict[str, Any] = {"application/json": {"schema": reference(model)}}
    if examples:
        content["application/json"]["examples"] = {
            name: {"value": v} for name, v in examples.items()
        }
    described = {"required": True, "content": content}
    if files:
        content["multipart/form-data"] = {"schema": _form(model)}
        content |= {media_type: {"schema": _BINARY} for media_type in FILE_TYPES}
        described["description"] = "With a file as the body, the other fields are query parameters."
        # openapi-python-client forgets an import for a choice of bodies with no optional parameter.
        return {"requestBody": described, "parameters": [_REQUEST_ID]}
    return {"requestBody": described}


def _form(model: type[BaseModel]) -> dict[str, Any]:
    """Every field is text, and starts empty: Swagger UI would otherwise send placeholders."""
    names = sorted(
        model.model_fields.keys() - _NOT_IN_FORMS,
        key=lambda n: (n not in ("model_id", "target"), n),
    )
    fields = {
        name: {
            "type": "string",
            "default": "",
            "description": model.model_fields[name].description or "",
        }
        for name in names
    }
    return {
        "type": "object",
        "description": "Lists and objects are JSON text. Empty fields are ignored.",
        "required": ["file"],
        "properties": {"file": _BINARY, **fields},
    }


def _describe_object_default(field: dict[str, Any]) -> None:
    """Client generators can't write an object as a default, and drop the model that has one."""
    if isinstance(field.get("default"), dict):
        default = f"By default `{json.dumps(field.pop('default'))}`"
        field["description"] = ". ".join(filter(None, [field.get("description"), default]))


def document(app: FastAPI) -> dict[str, Any]:
    schema = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    models = models_json_schema(
        [(model, "validation") for model in _described], ref_template=_COMPONENTS + "{model}"
    )
    for described in models[1]["$defs"].values():
        for field in described.get("properties", {}).values():
            _describe_object_default(field)
    # FastAPI would drop this example's nulls, which a model's document needs.
    schema["paths"]["/models"]["post"] |= body(Model, IMPORT)
    operations = (each for path in schema["paths"].values() for each in path.values())
    for parameter in (each for operation in operations for each in operation.get("parameters", ())):
        # Swagger UI fills a field in from here, and not from its schema.
        if parameter["in"] == "path" and (given := parameter["schema"].get("examples")):
            parameter["example"] = given[0]
    components = schema.setdefault("components", {})
    components.setdefault("schemas", {}).update(models[1]["$defs"])
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{}, {"key": []}]
    return schema
