"""Rows and fields as an HTTP request."""

import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pyarrow as pa

from logitd.library.frames import Data, as_json, as_table, is_sparse, with_role_columns
from logitd.readers.columnar import MATRIX
from logitd.readers.formats import ARROW

# httpx copies what is left of a body after each write, so a large one goes in pieces.
_PIECE_BYTES = 2**20
# Longer fields go in a form, since a URL has at most 64 kB.
_LONGEST_QUERY = 8_000

#: Gives httpx's arguments, anew for each try.
Body = Callable[[], dict[str, Any]]


@dataclass
class _Pieces:
    """A body that can be sent again, as httpx does when it follows a redirect."""

    make: Callable[[], Iterator[bytes]]

    def __iter__(self) -> Iterator[bytes]:
        return self.make()


def json_body(content: bytes | Mapping[str, Any]) -> Body:
    text = content if isinstance(content, bytes) else as_json(content)
    return lambda: {"content": text, "headers": {"content-type": "application/json"}}


def body_of(data: Data | None, fields: dict[str, Any], *, trains: bool = False) -> Body:
    """`data` may also be a file's path, which is sent as it is."""
    if data is None:
        return json_body({name: value for name, value in fields.items() if value is not None})
    if isinstance(data, str | PathLike):
        path = Path(data)
        return _upload(
            partial(_file_pieces, path),
            "application/octet-stream",
            {"data_name": path.name} | fields,
        )
    table = as_table(data, fields.get("feature_names"))
    if is_sparse(data) and trains:
        fields["vectors"] = [MATRIX]
    if table.column_names != [MATRIX]:
        fields.pop("feature_names", None)
    table, fields = with_role_columns(table, fields)
    return _upload(partial(_arrow_pieces, table), ARROW, fields)


def _upload(
    pieces: Callable[[], Iterator[bytes]], media_type: str, fields: Mapping[str, Any]
) -> Body:
    form = {
        name: value if isinstance(value, str) else as_json(value).decode()
        for name, value in fields.items()
        if value is not None
    }
    if len(urlencode(form)) > _LONGEST_QUERY:
        return lambda: {
            "data": form,
            "files": {"file": ("table", io.BytesIO(b"".join(pieces())), media_type)},
        }

    def arguments() -> dict[str, Any]:
        first = list(islice(pieces(), 2))
        # One piece goes with its length, so the service can answer it on the spot.
        content = _Pieces(pieces) if len(first) > 1 else b"".join(first)
        return {"params": form, "content": content, "headers": {"content-type": media_type}}

    return arguments


def _file_pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _PIECE_BYTES), b"")


def _arrow_pieces(table: pa.Table) -> Iterator[bytes]:
    rows = max(_PIECE_BYTES * table.num_rows // max(table.nbytes, 1), 1_000)
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        for batch in table.to_batches(rows):
            if sink.tell() > _PIECE_BYTES // 2:
                yield sink.getvalue()
                sink.seek(0)
                sink.truncate()
            writer.write_batch(batch)
    yield sink.getvalue()
