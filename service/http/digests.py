"""Tell a request that is sent again from another one that has the same retry key."""

import asyncio
import os
import zlib
from collections.abc import Iterable, Iterator

from logitd.service.messages.payload import Payload, type_parameter
from logitd.service.storage.retries import half_id
from logitd.service.workers.upload import Upload

_PIECE_BYTES = 2**20


def digest_of(route: str, payload: Payload, upload: Upload | None) -> asyncio.Future[str]:
    """It is worked out in a thread, beside the work itself, which may close the upload."""
    is_in_file = upload and upload.file
    pieces = _read(os.dup(is_in_file.fileno())) if is_in_file else [bytes(payload.body)]
    boundary = type_parameter(payload.headers.get("content-type", ""), "boundary") or ""
    return asyncio.get_running_loop().run_in_executor(
        None, _digest, f"{route}?{payload.query}", pieces, boundary.encode("latin-1")
    )


def _digest(target: str, pieces: Iterable[bytes], boundary: bytes) -> str:
    """Only a caller's own mistake is to be caught, so a quick checksum will do."""
    checksum = 0
    for piece in _without(boundary, pieces) if boundary else pieces:
        checksum = zlib.crc32(piece, checksum)
    return half_id(f"{target} {checksum}")


def _without(boundary: bytes, pieces: Iterable[bytes]) -> Iterator[bytes]:
    """A form's boundary is drawn anew for each try."""
    rest = b""
    for piece in pieces:
        text = (rest + piece).replace(b"--" + boundary, b"")
        yield text[: -len(boundary) - 1]
        rest = text[-len(boundary) - 1 :]
    yield rest


def _read(descriptor: int) -> Iterator[bytes]:
    try:
        for start in range(0, os.fstat(descriptor).st_size, _PIECE_BYTES):
            yield os.pread(descriptor, _PIECE_BYTES, start)
    finally:
        os.close(descriptor)
