"""A JSON body as Python's values, with a large matrix `X` as one array."""

import codecs
import re
import struct
from collections.abc import Iterator
from itertools import starmap
from secrets import token_hex
from typing import Any

import numpy as np
import orjson
import pydantic_core

from logitd.core.arrays import Floats
from logitd.core.errors import InputError
from logitd.readers.frame import Buffer
from logitd.service.refusals import refusal

# Below this, looking for the matrix costs more than it saves.
_SMALL_BODY = 2_000
# A slice's numbers stay in the processor's cache, and the next slice reuses their memory.
_SLICE_BYTES = 2**15
_MATRIX_START = re.compile(rb'"X"\s*:\s*(\[)\s*\[')
_COMMA = re.compile(rb"[ \t\r\n]*,(?=[ \t\r\n]*\[)")
# It stands in for the matrix while the rest is parsed. No caller can know it.
_MARK = token_hex(16)


def read_object(body: Buffer) -> dict[str, Any]:
    if len(body) >= _SMALL_BODY and (found := _MATRIX_START.search(body)):
        try:
            return _read_with_matrix(body, found.start(1))
        except ValueError, TypeError, struct.error:
            pass  # Reading it plainly finds the row at fault.
    try:
        fields = _values(bytes(body))
    except ValueError as error:
        cause = "nests too deeply (max_nesting)" if "recursion" in str(error) else "is not JSON"
        message = f"the body {cause}: {error}. A file needs its own Content-Type, such as text/csv"
        raise refusal(422, "json_invalid", message, "body") from None
    if not isinstance(fields, dict):
        raise InputError("the body must be a JSON object")
    return fields


def _values(text: bytes) -> Any:
    """Pydantic's parser keeps long integers exact, and lets a NaN be refused with its row."""
    return pydantic_core.from_json(text.removeprefix(codecs.BOM_UTF8))


def _read_with_matrix(body: Buffer, start: int) -> dict[str, Any]:
    # Numbers hold no quote, so the matrix ends at the last bracket before the next name.
    next_name = body.find(b'"', start)
    end = body.rfind(b"]", start, len(body) if next_name < 0 else next_name)
    if end < 0:
        raise ValueError("the matrix has no end")
    fields = _values(b'%b"%b"%b' % (body[:start], _MARK.encode(), body[end + 1 :]))
    if not isinstance(fields, dict) or fields.get("X") != _MARK:
        raise ValueError("this X is part of another field")
    return fields | {"X": _matrix(body, start + 1, end)}


def _matrix(body: Buffer, start: int, end: int) -> Floats:
    """Packing refuses a row of another width, and any cell but a number or a boolean."""
    packed, width = [], 0
    for text in _slices(body, start, end):
        rows = orjson.loads(text)
        width = width or len(rows[0])
        if not width or b"t" in text or b"f" in text:
            raise ValueError("a row is empty, or holds true or false")
        packed.append(b"".join(starmap(struct.Struct(f"{width}d").pack, rows)))
    return np.frombuffer(bytearray().join(packed)).reshape(-1, width)


def _slices(body: Buffer, start: int, end: int) -> Iterator[bytes]:
    """The rows between `start` and `end`, as several JSON lists."""
    while cut := body.find(b"]", start + _SLICE_BYTES, end) + 1:
        if not (comma := _COMMA.match(body, cut, end)):
            break
        yield b"[%b]" % body[start:cut]
        start = comma.end()
    yield b"[%b]" % body[start:end]
