"""What a model or a report records of the request that made it."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pydantic_core
from pydantic import JsonValue

from logitd.core.data.provenance import DataRecord
from logitd.readers.frame import Buffer
from logitd.service.messages.requests import RecordedData, Saving

_ROWS = {"X", "y", "data"}
_KEPT_APART = {"data_name", *Saving.model_fields}


def options_of(request: RecordedData) -> dict[str, JsonValue]:
    """The fields that were given, with each list of row values left as a mere mark."""
    listed = {role for role, given in request.roles().items() if isinstance(given, list)}
    unwanted = {*_ROWS, *_KEPT_APART, *listed, *(["covariance"] * ("cluster" in listed))}
    fields = request.model_dump(
        mode="json", exclude=unwanted, exclude_unset=True, serialize_as_any=True
    )
    return fields | {role: ["…"] for role in listed - {"y"}}


def record_rows(request: RecordedData, file: Buffer | None) -> Future[DataRecord]:
    """The hash covers the rows and none of the options, so the same rows are known again."""
    if file is not None:
        return _record(request.data_name, [file])
    rows = pydantic_core.to_json(request.data) if request.X is None else request.X.data
    return _record(request.data_name, [rows, pydantic_core.to_json(request.y)])


def record_files(name: str, files: Sequence[Path]) -> Future[DataRecord]:
    def pieces() -> Iterator[bytes]:
        for path in files:
            with path.open("rb") as file:
                yield from iter(partial(file.read, 2**22), b"")

    return _record(name, pieces())


def _record(name: str | None, pieces: Iterable[Buffer | memoryview]) -> Future[DataRecord]:
    """In a thread, beside the work."""

    def work() -> DataRecord:
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
        return DataRecord(name=name, sha256=digest.hexdigest())

    thread = ThreadPoolExecutor(1)
    found = thread.submit(work)
    thread.shutdown(wait=False)
    return found
