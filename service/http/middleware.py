"""What every request passes through: an id, access checks, one shape for errors, and a count."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from itertools import count
from secrets import token_hex

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from logitd.service.http.access import Access
from logitd.service.http.sending import Sender
from logitd.service.refusals import Refusal, as_refusal, refusal
from logitd.service.settings import Settings
from logitd.service.telemetry import logs, metrics

Endpoint = Callable[[Request], Awaitable[Response]]
_SAFE_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_METHODS = {"GET", "POST", "PUT", "DELETE", "HEAD"}
# Headers whose lines add up to one list.
_LISTS = (b"accept", b"prefer", b"content-encoding")


def _joined_lists(lines: list[tuple[bytes, bytes]]) -> dict[str, str]:
    lists = {name: [value for key, value in lines if key == name] for name in _LISTS}
    return {
        name.decode(): b", ".join(values).decode("latin-1")
        for name, values in lists.items()
        if values
    }


def _stopping() -> Refusal:
    message = "the server stopped before the work had ended (drain_seconds): send it again"
    return refusal(503, "interrupted", message)


class RequestMiddleware:
    """`direct` maps paths to POST endpoints that are called without FastAPI's routing and
    dependency layers, which take longer than a one-row prediction does."""

    def __init__(self, app: ASGIApp, settings: Settings, direct: Mapping[str, Endpoint]) -> None:
        self._app, self._direct = app, direct
        self._access, self._logs_requests = Access(settings), settings.access_log
        self._prefix, self._numbers = token_hex(6), count()
        self._root = settings.root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, path = time.perf_counter(), scope["path"]
        headers = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]
        }
        if len(headers) < len(scope["headers"]):
            headers |= _joined_lists(scope["headers"])
        scope["state"]["headers"] = headers
        if self._root:
            scope["root_path"], scope["path"] = self._root, self._root + path
        identifier = headers.get("x-request-id")
        if not identifier or not _SAFE_ID.fullmatch(identifier):
            identifier = f"{self._prefix}-{next(self._numbers)}"
        logs.request_id.set(identifier)
        logs.caller.set(None)
        sender = Sender(scope, send, identifier)
        endpoint = self._direct.get(path) if scope["method"] == "POST" else None
        try:
            self._access.check(path, headers)
            if endpoint:
                await sender.respond(await endpoint(Request(scope, receive)))
            else:
                await self._app(scope, receive, sender)
        except (Exception, asyncio.CancelledError) as error:
            # Only uvicorn cancels a request, once the drain is over.
            refused = as_refusal(error) if isinstance(error, Exception) else _stopping()
            if not sender.status:
                await sender.refuse(refused)
        finally:
            # The route's template: a caller's own path could be anything.
            route = path if endpoint else getattr(scope.get("route"), "path", "other")
            method = scope["method"] if scope["method"] in _METHODS else "other"
            seconds = time.perf_counter() - started
            metrics.count_request(method, route, sender.status, seconds)
            if self._logs_requests:
                logs.log_request(identifier, method, route, sender.status, seconds)
        return None
