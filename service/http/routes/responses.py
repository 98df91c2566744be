"""Replies in the types that routes share."""

from fastapi import Response
from pydantic import BaseModel

# Reports hold callers' text. It is escaped, and in any case nothing in one may run or load.
_INERT = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}


def json(
    content: bytes | BaseModel, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    text = content if isinstance(content, bytes) else content.model_dump_json()
    return Response(text, status, headers, "application/json")


def html(content: bytes) -> Response:
    return Response(content, headers=_INERT, media_type="text/html")


def svg(content: bytes) -> Response:
    return Response(content, headers=_INERT, media_type="image/svg+xml")
