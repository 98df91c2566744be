"""Send a reply. A large one goes as fast as its caller reads, and its memory counts until then."""

import time
from collections.abc import Awaitable, Mapping
from typing import Any

import orjson
from starlette.responses import Response
from starlette.types import Message, Scope, Send

from logitd.service.refusals import ErrorReply, Refusal
from logitd.service.workers.transfers import Transfer, Transfers, no_memory

# The system's own buffers take a reply up to this size at once.
_SMALL_REPLY = 2**16
_PIECE_BYTES = 2**18
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")


def refusal_response(error: Refusal, scope: Mapping[str, Any]) -> Response:
    path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
    if path == "/v2" or path.startswith("/v2/"):  # The Open Inference Protocol has its own shape.
        content = orjson.dumps({"error": "; ".join(detail.msg for detail in error.details)})
        status = 400 if error.status == 422 else error.status
    else:
        content, status = ErrorReply(detail=error.details).model_dump_json().encode(), error.status
    return Response(content, status, error.headers, "application/json")


class Sender:
    """Marks a reply with the request's id. Its head waits until its body is known to fit."""

    __slots__ = ("_head", "_identifier", "_scope", "_send", "status")

    def __init__(self, scope: Scope, send: Send, identifier: str) -> None:
        self._scope, self._send, self._identifier = scope, send, identifier
        self._head: Message = {}
        #: Zero until the head has been sent.
        self.status = 0

    async def __call__(self, message: Message) -> None:
        """For FastAPI, which sends a reply's head and its body apart."""
        if message["type"] == "http.response.start":
            self._head = message
        elif self.status:
            await self._send(message)
        else:
            await self._begin(self._head["status"], self._head["headers"], message)

    def respond(self, response: Response) -> Awaitable[None]:
        body = {"type": "http.response.body", "body": response.body}
        return self._begin(response.status_code, response.raw_headers, body)

    def refuse(self, error: Refusal) -> Awaitable[None]:
        return self.respond(refusal_response(error, self._scope))

    async def _begin(self, status: int, headers: list[tuple[bytes, bytes]], body: Message) -> None:
        is_large = len(body["body"]) > _SMALL_REPLY
        if is_large and not _has_room(self._scope, len(body["body"])):
            # A raised refusal would come too late: FastAPI takes the reply to have begun.
            return await self.refuse(no_memory())
        self.status, headers = (
            status,
            [*headers, (b"x-request-id", self._identifier.encode()), _NO_SNIFFING],
        )
        if seconds := self._scope["state"]["runtime"].registry.stale_seconds():
            headers.append((b"x-stale-seconds", b"%d" % seconds))
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        await (_send_large(self._scope, body, self._send) if is_large else self._send(body))


def _has_room(scope: Scope, size: int) -> bool:
    """A model that has been saved is acknowledged anyhow, and a lone reply may be of any size."""
    transfers: Transfers = scope["state"]["runtime"].memory.transfers
    has_saved = scope["method"] == "POST" and scope["path"].endswith(("/fit", "/models", "/revise"))
    return transfers.has_room(min(size, transfers.limit)) or has_saved


async def _send_large(scope: Scope, message: Message, send: Send) -> None:
    """Each `send` waits until the piece before it has left."""
    transfers: Transfers = scope["state"]["runtime"].memory.transfers
    transfer, body = Transfer(scope["state"].get("hang_up")), memoryview(message["body"])
    transfers.hold(transfer, len(body))
    try:
        for start in range(0, len(body), _PIECE_BYTES):
            await send({**message, "body": body[start : start + _PIECE_BYTES], "more_body": True})
            transfer.moved_at = time.monotonic()
        await send({**message, "body": b""})
    finally:
        transfers.release(transfer)
