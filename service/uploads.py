"""Receive a body without holding up other callers, within the limits on size and memory."""

import asyncio
import os
import tempfile
from dataclasses import dataclass, field
from typing import BinaryIO

from starlette.requests import Request
from starlette.types import Message

from service.errors import Refusal, refusal
from service.settings import Settings

#: Up to this size a body is plain bytes, and a prediction is made where it arrives.
SMALL_BODY = 2**19 + 2**18
_SILENCE_SECONDS = 60


def gone() -> Refusal:
    return refusal(499, "client_gone", "the caller closed the connection")


@dataclass
class UploadMemory:
    """The bytes held in bodies that no worker has taken yet."""

    limit: int
    used: int = 0


@dataclass(slots=True)
class Upload:
    """A large body is in a file with no name, which a worker can map without a copy."""

    memory: UploadMemory
    chunks: list[bytes] = field(default_factory=list)
    file: BinaryIO | None = None
    size: int = 0
    #: Its share of `memory`. A declared size is claimed at once, so an upload that starts can end.
    claimed: int = 0

    def claim(self, size: int) -> None:
        if size > max(self.claimed, SMALL_BODY):
            if self.memory.used + size - self.claimed > self.memory.limit:
                message = "other uploads fill the service's memory (max_memory_bytes): try again"
                raise refusal(429, "busy", message)
            self.memory.used += size - self.claimed
            self.claimed = size

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.chunks.append(chunk)
        if self.size > SMALL_BODY:
            self.claim(self.size)
            self.file = self.file or _nameless_file()
            self.file.writelines(self.chunks)
            self.file.flush()
            self.chunks.clear()

    def release(self) -> None:
        if self.file:
            self.file.close()
        self.memory.used -= self.claimed
        self.file, self.claimed = None, 0


def _nameless_file() -> BinaryIO:
    """In memory where the system can do that, so that rows never touch a disk."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("upload"), "w+b")
    return tempfile.TemporaryFile()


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
