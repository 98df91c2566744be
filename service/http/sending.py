"""Send a reply. A large one goes as fast as its caller reads, and its memory counts until then."""

import time
from collections.abc import Mapping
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
        if message["type"] == "http.response.start":
            self._head = message
            return
        is_large = len(message["body"]) > _SMALL_REPLY
        if not self.status:
            if is_large and not _has_room(self._scope, len(message["body"])):
                # A raised refusal would come too late: FastAPI takes the reply to have begun.
                return await self.refuse(no_memory())
            head, mark = self._head, (b"x-request-id", self._identifier.encode())
            self.status, head["headers"] = head["status"], [*head["headers"], mark, _NO_SNIFFING]
            await self._send(head)
        await (_send_large(self._scope, message, self._send) if is_large else self._send(message))

    async def refuse(self, error: Refusal) -> None:
        response = refusal_response(error, self._scope)
        await self(
            {"type": "http.response.start", "status": error.status, "headers": response.raw_headers}
        )
        await self({"type": "http.response.body", "body": response.body})


def _has_room(scope: Scope, size: int) -> bool:
    """A model that has been saved is acknowledged anyhow, and a lone reply may be of any size."""
    transfers: Transfers = scope["state"]["runtime"].memory.transfers
    has_saved = scope["method"] == "POST" and scope["path"].endswith(("/fit", "/models"))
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
