"""From a request's bytes to its validated fields, and the file that came with them."""

import io
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import numpy as np
import orjson
import pydantic_core
import simdjson
from pydantic import BaseModel, ValidationError

from logitd.core.arrays import Floats
from logitd.core.data.roles import ROLES
from logitd.core.errors import InputError, quoted
from logitd.readers.frame import Buffer
from logitd.service.messages.payload import FILE_TYPES, Payload
from logitd.service.refusals import refusal, worded

R = TypeVar("R", bound=BaseModel)

_TEXT_FIELDS = {
    "target",
    "model_id",
    "name",
    "sheet",
    "source",
    "positive",
    "negative",
    "separator",
}
_LIST_OR_NAME_FIELDS = ROLES.keys() - {"y"}
_NAME_LIST_FIELDS = {"features", "exclude", "categorical", "gaps"}
_PER_ROW_FIELDS = {"X", "y", "data", *_LIST_OR_NAME_FIELDS}
_MOST_FORM_FIELDS = 10_000
# Below this, setting simdjson up costs more than it saves.
_SMALL_BODY = 2_000


def parse(payload: Payload, schema: type[R], max_nesting: int) -> tuple[R, Buffer | None]:
    form = parse_qsl(payload.query) if payload.query else []
    fields: dict[str, Any] = {}
    file = None
    if payload.is_json:
        fields = read_object(payload.body)
    elif payload.media_type == "multipart/form-data":
        file = _read_multipart(payload, form)
    elif payload.media_type in FILE_TYPES:
        file = payload.body
    else:
        accepted = ", ".join(["application/json", "multipart/form-data", *FILE_TYPES])
        message = f"Content-Type {quoted(payload.media_type)} is none of {accepted}"
        raise refusal(415, "unsupported_media_type", message, "header", "content-type")
    # The body is let go of here, so that its memory is free once it has been read.
    payload.body = b""
    if form:
        _add_form_fields(fields, form)
    for name, value in fields.items():
        if name not in _PER_ROW_FIELDS and _nests_deeper(value, max_nesting - 1):
            raise InputError(f"{quoted(name)} nests deeper than {max_nesting} (max_nesting)")
    return validated(schema, fields), file


def validated(schema: type[R], fields: object) -> R:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise worded(error.errors(include_url=False), "body") from None


def _nests_deeper(value: object, depth: int) -> bool:
    if not isinstance(value, list | dict):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth <= 0 or any(_nests_deeper(item, depth - 1) for item in items)


def read_object(body: Buffer) -> dict[str, Any]:
    if len(body) < _SMALL_BODY:
        return _read_plainly(body)
    try:
        document = simdjson.Parser().parse(body)  # type: ignore[arg-type]
    except (ValueError, RuntimeError):
        return _read_plainly(body)
    if not isinstance(document, simdjson.Object):
        raise InputError("the body must be a JSON object")
    names = list(document)
    if len(set(names)) < len(names) or len(names) > 100 or "\0" in "".join(names):
        return _read_plainly(body)  # simdjson's look-up by name would go wrong, or be slow.
    fields: dict[str, Any] = {}
    for name in names:
        value = document[name]
        if isinstance(value, simdjson.Array):
            fields[name] = value if name == "X" else value.as_list()
        else:
            fields[name] = value.as_dict() if isinstance(value, simdjson.Object) else value
    if isinstance(rows := fields.get("X"), simdjson.Array):
        matrix = _matrix(rows, body, fields)
        fields["X"] = rows.as_list() if matrix is None else matrix
    return fields


def _matrix(rows: simdjson.Array, body: Buffer, fields: dict[str, Any]) -> Floats | None:
    """X with no Python object for each number, or None if anything is amiss with it."""
    try:
        flat = np.frombuffer(rows.as_buffer(of_type="d"))
        (width,) = set(map(len, rows))  # type: ignore[arg-type]
        if not width or flat.size != len(rows) * width:
            return None
        # as_buffer flattens any nesting. Counting brackets shows that there was none.
        rest = orjson.dumps([item for item in fields.items() if item[0] != "X"])
    except (TypeError, ValueError):
        return None
    text = np.frombuffer(body, np.uint8)
    found = sum(
        np.count_nonzero(text[i : i + 2**18] == ord("[")) for i in range(0, len(text), 2**18)
    )
    expected = len(rows) + 1 + rest.count(b"[") - len(fields)
    return flat.reshape(-1, width) if found == expected else None


def _read_plainly(body: Buffer) -> dict[str, Any]:
    """Pydantic's parser says where JSON is broken, and lets a NaN be refused with its row."""
    try:
        fields = pydantic_core.from_json(bytes(body))
    except ValueError as error:
        cause = "nests too deeply (max_nesting)" if "recursion" in str(error) else "is not JSON"
        message = f"the body {cause}: {error}. A file needs its own Content-Type, such as text/csv"
        raise refusal(422, "json_invalid", message, "body") from None
    if not isinstance(fields, dict):
        raise InputError("the body must be a JSON object")
    return fields


def _add_form_fields(fields: dict[str, Any], form: list[tuple[str, str]]) -> None:
    for name, text in form:
        value = _form_value(name, text)
        if name in _NAME_LIST_FIELDS and isinstance(fields.get(name, []), list):
            fields.setdefault(name, []).extend(value if isinstance(value, list) else [text])
        elif name in fields:
            raise InputError(f"the field {quoted(name)} is given twice")
        else:
            fields[name] = value


def _form_value(name: str, text: str) -> Any:
    if name in _TEXT_FIELDS or (name in _LIST_OR_NAME_FIELDS and not text.startswith("[")):
        return text
    with suppress(ValueError):
        return pydantic_core.from_json(text.lower() if text in ("True", "False") else text)
    return text


def _read_multipart(payload: Payload, form: list[tuple[str, str]]) -> Buffer | None:
    """Adds the fields to `form`. Empty ones, which a web form sends, are left out."""
    from python_multipart import create_form_parser
    from python_multipart.multipart import Field, File

    files: list[File] = []

    def on_field(field: Field) -> None:
        if field.field_name == b"file" and field.value:
            raise InputError("`file` came as text. With curl, upload it as -F file=@PATH", "file")
        if len(form) > _MOST_FORM_FIELDS:
            raise InputError(f"the form has over {_MOST_FORM_FIELDS:,} fields")
        if field.value:
            form.append(((field.field_name or b"").decode(), field.value.decode()))

    def on_file(file: File) -> None:
        if files or file.field_name != b"file":
            raise InputError("upload one file, in the field `file`", "file")
        files.append(file)

    headers = {"Content-Type": payload.headers["content-type"].encode("latin-1")}
    try:
        parser = create_form_parser(headers, on_field, on_file, {"MAX_MEMORY_FILE_SIZE": 2**62})
        for start in range(0, len(payload.body), 2**20):
            parser.write(bytes(payload.body[start : start + 2**20]))
        parser.finalize()
    except ValueError:
        raise InputError("the multipart body is malformed, or a field is not UTF-8") from None
    if b"--" not in bytes(payload.body[-8:]):
        raise InputError("the multipart body is cut short")
    held = files[0].file_object if files else None
    return held.getvalue() if isinstance(held, io.BytesIO) else None
