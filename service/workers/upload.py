"""A request's body, held so that a worker can take it over."""

import os
import tempfile
from dataclasses import dataclass, field
from typing import BinaryIO

from logitd.service.workers.transfers import Transfer, Transfers, no_memory

#: Up to this size a body is plain bytes, and a prediction is made where it arrives.
SMALL_BODY = 2**19 + 2**18
# Past this much in all transfers, small bodies wait in files too: a heap that grew seldom shrinks.
_HEAP_BYTES = 2**24
# Shorter chunks are joined, since each object costs more than a few bytes do.
_SMALLEST_CHUNK = 1_024


@dataclass(slots=True)
class Upload:
    """A large body is in a file with no name, which a worker can map without a copy."""

    transfers: Transfers
    #: Its share of their memory: the bytes that have come, not those that were declared.
    transfer: Transfer
    chunks: list[bytes] = field(default_factory=list)
    file: BinaryIO | None = None
    size: int = 0

    def add(self, chunk: bytes) -> None:
        if not self.transfers.has_room(len(chunk), self.transfer):
            raise no_memory()
        self.transfers.hold(self.transfer, len(chunk))
        self.size += len(chunk)
        if not self.file and (self.size > SMALL_BODY or self.transfers.used > _HEAP_BYTES):
            self.file, self.transfer.in_file = _nameless_file(), True
            self.file.writelines(self.chunks)
            self.chunks.clear()
        if self.file:
            self.file.write(chunk)
        elif self.chunks and len(self.chunks[-1]) < _SMALLEST_CHUNK:
            self.chunks[-1] += chunk
        else:
            self.chunks.append(chunk)

    def finish(self) -> bytes:
        """A small body. A large one stays in `file`, and is empty here."""
        self.transfer.hang_up = None
        if self.file is None:
            body, self.chunks = b"".join(self.chunks), []
            return body
        self.file.seek(0)
        if self.size > SMALL_BODY:
            return b""
        with self.file as file:
            self.file, self.transfer.in_file = None, False
            return file.read()

    def release(self) -> None:
        if self.file:
            self.file.close()
        self.file = None
        self.transfers.release(self.transfer)


def _nameless_file() -> BinaryIO:
    """In memory where the system can do that, so that rows never touch a disk."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("upload"), "w+b")
    return tempfile.TemporaryFile()
