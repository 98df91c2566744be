"""Receive a body without holding up other callers, within the limits on size and memory."""

import asyncio
import zlib
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.types import Message

from logitd.service.refusals import Refusal, refusal
from logitd.service.settings import Settings
from logitd.service.workers.transfers import STEP_BYTES, Transfer, Transfers, no_memory
from logitd.service.workers.upload import SMALL_BODY, Upload

_COMPRESSED = ("gzip", "x-gzip", "deflate")
# zlib then tells gzip from deflate by its header.
_EITHER_HEADER = 32 + zlib.MAX_WBITS
# Unpacking takes turns with other callers, about a millisecond at a time.
_PACKED_STEP, _UNPACKED_STEP = 2**15, 2**18


def gone() -> Refusal:
    return refusal(499, "client_gone", "the caller closed the connection")


async def receive(
    request: Request, transfers: Transfers, settings: Settings
) -> tuple[bytes, Upload | None]:
    """The body if it is small, and what holds it unless it came all at once."""
    state = request.scope["state"]
    encoding = state["headers"].get("content-encoding", "identity").lower()
    if encoding != "identity" and encoding not in _COMPRESSED:
        cause = "of compressed bodies, only gzip and deflate are read"
        raise refusal(415, "unsupported_media_type", cause, "header", "content-encoding")
    declared = int(state["headers"].get("content-length", 0))
    _check_size(declared, transfers, settings)
    if declared > STEP_BYTES and not transfers.has_room(declared):
        raise no_memory()
    first = await request.receive()
    is_whole = encoding == "identity" and not first.get("more_body", True)
    if is_whole and len(body := first["body"]) <= SMALL_BODY:
        if not declared:
            _check_size(len(body), transfers, settings)
        return body, None
    upload = Upload(transfers, Transfer(state.get("hang_up")))
    chunks = _chunks(request, first, transfers, settings)
    del first
    try:
        async for chunk in chunks if encoding == "identity" else _unpacked(chunks):
            _check_size(upload.size + len(chunk), transfers, settings)
            upload.add(chunk)
            del chunk  # A stalled upload must hold no more than is counted.
        return upload.finish(), upload
    except BaseException:
        upload.release()
        raise


async def _chunks(
    request: Request, message: Message, transfers: Transfers, settings: Settings
) -> AsyncIterator[bytes]:
    size = 0
    while message["type"] == "http.request":
        size += len(message["body"])
        _check_size(size, transfers, settings)
        yield message.pop("body")
        if not message["more_body"]:
            return
        message = await request.receive()
    raise gone()


async def _unpacked(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    stream = zlib.decompressobj(_EITHER_HEADER)
    try:
        async for chunk in chunks:
            for start in range(0, len(chunk), _PACKED_STEP):
                packed = chunk[start : start + _PACKED_STEP]
                while packed:
                    if stream.eof:  # A gzip file may be several, end to end.
                        stream = zlib.decompressobj(_EITHER_HEADER)
                    yield stream.decompress(packed, _UNPACKED_STEP)
                    packed = stream.unused_data if stream.eof else stream.unconsumed_tail
                    await asyncio.sleep(0)
    except zlib.error:
        raise _damaged() from None
    if not stream.eof:
        raise _damaged()


def _damaged() -> Refusal:
    message = "the body is cut short, or is not compressed as its Content-Encoding says"
    return refusal(422, "value_error", message, "header", "content-encoding")


def _check_size(size: int, transfers: Transfers, settings: Settings) -> None:
    if size > settings.max_body_bytes:
        limit = f"{settings.max_body_bytes:,} bytes (max_body_bytes)"
    elif size > transfers.limit:
        limit = f"{transfers.limit:,} bytes (half of max_memory_bytes)"
    else:
        return
    raise refusal(413, "too_large", f"the body is over the limit of {limit}", "body")
