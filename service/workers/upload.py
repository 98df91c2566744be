"""A request's body, held so that a worker can take it over."""

import os
import tempfile
from dataclasses import dataclass, field
from typing import BinaryIO

from logitd.service.refusals import refusal

#: Up to this size a body is plain bytes, and a prediction is made where it arrives.
SMALL_BODY = 2**19 + 2**18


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
