"""What every request passes through: an id, access checks, one shape for errors, and a count."""

import re
import time
from collections.abc import Awaitable, Callable, Mapping
from itertools import count
from secrets import token_hex

import orjson
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from logitd.service.http.access import Access
from logitd.service.refusals import ErrorReply, Refusal, as_refusal
from logitd.service.settings import Settings
from logitd.service.telemetry import logs, metrics

Endpoint = Callable[[Request], Awaitable[Response]]
_SAFE_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_METHODS = {"GET", "POST", "PUT", "DELETE", "HEAD"}


def refusal_response(error: Refusal, path: str) -> Response:
    if path == "/v2" or path.startswith("/v2/"):  # The Open Inference Protocol has its own shape.
        content = orjson.dumps({"error": "; ".join(detail.msg for detail in error.details)})
        status = 400 if error.status == 422 else error.status
    else:
        content, status = ErrorReply(detail=error.details).model_dump_json().encode(), error.status
    return Response(content, status, error.headers, "application/json")


class RequestMiddleware:
    """`direct` maps paths to POST endpoints that are called without FastAPI's routing and
    dependency layers, which take longer than a one-row prediction does."""

    def __init__(self, app: ASGIApp, settings: Settings, direct: Mapping[str, Endpoint]) -> None:
        self._app, self._direct = app, direct
        self._access, self._logs_requests = Access(settings), settings.access_log
        self._prefix, self._numbers = token_hex(6), count()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, path = time.perf_counter(), 0, scope["path"]
        headers = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]
        }
        scope["state"]["headers"] = headers
        identifier = headers.get("x-request-id")
        if not identifier or not _SAFE_ID.fullmatch(identifier):
            identifier = f"{self._prefix}-{next(self._numbers)}"
        logs.request_id.set(identifier)
        marks = [(b"x-request-id", identifier.encode()), (b"x-content-type-options", b"nosniff")]

        def marked(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *marks]
            return send(message)

        endpoint = self._direct.get(path) if scope["method"] == "POST" else None
        try:
            self._access.check(path, headers)
            app = await endpoint(Request(scope, receive)) if endpoint else self._app
            await app(scope, receive, marked)
        except Exception as error:
            refused = as_refusal(error)
            if not status:
                await refusal_response(refused, path)(scope, receive, marked)
        finally:
            # The route's template: a caller's own path could be anything.
            route = path if endpoint else getattr(scope.get("route"), "path", "other")
            method = scope["method"] if scope["method"] in _METHODS else "other"
            seconds = time.perf_counter() - started
            metrics.count_request(method, route, status, seconds)
            if self._logs_requests:
                logs.log_request(identifier, method, route, status, seconds)
        return None
