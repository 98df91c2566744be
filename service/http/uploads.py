"""Receive a body without holding up other callers, within the limits on size and memory."""

import asyncio

from starlette.requests import Request
from starlette.types import Message

from logitd.service.refusals import Refusal, refusal
from logitd.service.settings import Settings
from logitd.service.workers.upload import Upload, UploadMemory

_SILENCE_SECONDS = 60


def gone() -> Refusal:
    return refusal(499, "client_gone", "the caller closed the connection")


async def receive(request: Request, memory: UploadMemory, settings: Settings) -> Upload:
    headers = request.scope["state"]["headers"]
    if headers.get("content-encoding", "identity") != "identity":
        cause = "compressed bodies are not read: send it plain, or as Parquet"
        raise refusal(415, "unsupported_media_type", cause, "header", "content-encoding")
    upload, declared = Upload(memory), int(headers.get("content-length", 0))
    try:
        _check_size(declared, memory, settings)
        upload.claim(declared)
        while True:
            # A timer would slow a one-row prediction, so a small body's first chunk has none.
            message = await (
                _in_time(request) if upload.size or upload.claimed else request.receive()
            )
            if message["type"] != "http.request":
                raise gone()
            _check_size(upload.size + len(message["body"]), memory, settings)
            upload.add(message["body"])
            if not message["more_body"]:
                return upload
    except BaseException as error:
        upload.release()
        if isinstance(error, TimeoutError):
            raise refusal(
                408, "timeout", f"the body stalled for {_SILENCE_SECONDS} seconds"
            ) from None
        raise


async def _in_time(request: Request) -> Message:
    async with asyncio.timeout(_SILENCE_SECONDS):
        return await request.receive()


def _check_size(size: int, memory: UploadMemory, settings: Settings) -> None:
    if size > settings.max_body_bytes:
        limit = f"{settings.max_body_bytes:,} bytes (max_body_bytes)"
    elif size > memory.limit:
        limit = f"{memory.limit:,} bytes (half of max_memory_bytes)"
    else:
        return
    raise refusal(413, "too_large", f"the body is over the limit of {limit}", "body")
