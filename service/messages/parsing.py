"""From a request's bytes to its validated fields, and the file that came with them."""

import io
import mmap
from collections.abc import Mapping, Set
from contextlib import suppress
from functools import cache
from threading import Thread
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from urllib.parse import parse_qsl

import pydantic_core
from pydantic import BaseModel, ValidationError

from logitd.core.data.roles import ROLES
from logitd.core.errors import InputError, quoted
from logitd.readers.formats import format_of
from logitd.readers.frame import Buffer
from logitd.service.messages.json_body import read_object
from logitd.service.messages.payload import FILE_TYPES, Payload, type_parameter
from logitd.service.messages.requests import LONGEST_DATA_NAME
from logitd.service.refusals import refusal, worded

_PER_ROW_FIELDS = {"X", "data", *ROLES}
_MOST_FORM_FIELDS = 10_000
# Wording an error takes far longer than sending the few bytes that cause it.
_MOST_ERRORS = 1_000


def parse[R: BaseModel](
    payload: Payload, schema: type[R], max_nesting: int
) -> tuple[R, Buffer | None]:
    form = parse_qsl(payload.query) if payload.query else []
    fields: dict[str, Any] = {}
    file, file_type = None, payload.headers.get("content-type", "")
    if payload.is_json:
        fields = read_object(payload.body)
    elif payload.media_type == "multipart/form-data":
        file, file_type, file_name = _read_multipart(payload, form)
        if file_name and "data_name" in schema.model_fields and "data_name" not in dict(form):
            fields["data_name"] = file_name[:LONGEST_DATA_NAME]
    elif payload.media_type in FILE_TYPES:
        file = payload.body
    else:
        accepted = ", ".join(["application/json", "multipart/form-data", *FILE_TYPES])
        message = f"Content-Type {quoted(payload.media_type)} is none of {accepted}"
        raise refusal(415, "unsupported_media_type", message, "header", "content-type")
    # The body is let go of here, so that its memory is free once it has been read.
    if file is not payload.body and isinstance(payload.body, mmap.mmap):
        # Handing its pages back to the system takes a tenth as long as parsing them did.
        Thread(target=payload.body.close).start()
    payload.body = b""
    if form:
        _add_form_fields(fields, form, schema)
    if file is not None and (charset := _charset(file, file_type)):
        fields.setdefault("encoding", charset)
    check_nesting(fields, max_nesting, skipped=_PER_ROW_FIELDS)
    return validated(schema, fields), file


def _charset(file: Buffer, content_type: str) -> str | None:
    stated = type_parameter(content_type, "charset")
    # Some clients state a charset for every type of file.
    return stated if stated and format_of(file) in ("text", "gzip") else None


def check_nesting(
    fields: Mapping[str, Any], max_nesting: int, skipped: Set[str] = frozenset()
) -> None:
    for name, value in fields.items():
        if name not in skipped and _nests_deeper(value, max_nesting - 1):
            raise InputError(f"{quoted(name)} nests deeper than {max_nesting} (max_nesting)")


def validated[R: BaseModel](schema: type[R], fields: object) -> R:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        if (count := error.error_count()) > _MOST_ERRORS:
            raise InputError(f"{count:,} fields are unknown or wrong; /docs lists them") from None
        raise worded(error.errors(include_url=False), "body") from None


def _nests_deeper(value: object, depth: int) -> bool:
    if not isinstance(value, list | dict):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth <= 0 or any(_nests_deeper(item, depth - 1) for item in items)


def _add_form_fields(
    fields: dict[str, Any], form: list[tuple[str, str]], schema: type[BaseModel]
) -> None:
    for name, text in form:
        kinds = _kinds_by_field(schema).get(name, set())
        value = _form_value(text, kinds)
        # A list of names may also come as the same field several times.
        if kinds == {list} and isinstance(fields.get(name, []), list):
            fields.setdefault(name, []).extend(value if isinstance(value, list) else [text])
        elif name in fields:
            raise InputError(f"the field {quoted(name)} is given twice")
        else:
            fields[name] = value


def _form_value(text: str, kinds: Set[object]) -> Any:
    """A field that takes free text gets it as it is. All else is JSON, where that parses."""
    is_json = (list in kinds and text.startswith("[")) or (
        False in kinds and text.lower() == "false"
    )
    if is_json or str not in kinds:
        with suppress(ValueError):
            return pydantic_core.from_json(text.lower() if text in ("True", "False") else text)
    return text


@cache
def _kinds_by_field(schema: type[BaseModel]) -> dict[str, set[object]]:
    return {
        name: _kinds(each.annotation) - {NoneType} for name, each in schema.model_fields.items()
    }


def _kinds(annotation: Any) -> set[object]:
    """The types and the literal values that it allows."""
    origin, members = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Literal, Annotated):
        return set().union(*map(_kinds, members[: 1 if origin is Annotated else None]))
    return {origin or annotation}


def _read_multipart(
    payload: Payload, form: list[tuple[str, str]]
) -> tuple[Buffer | None, str, str]:
    """The file, its type and its name. Fields go into `form`, but for a web form's empty ones."""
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
    if files and isinstance(held := files[0].file_object, io.BytesIO):
        name = (files[0].file_name or b"").decode(errors="replace")
        return held.getvalue(), files[0].content_type or "", name
    return None, "", ""
