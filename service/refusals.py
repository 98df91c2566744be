"""Refusals: a status, and the details that a caller can act on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import Field

from logitd.core.data.roles import ROLES
from logitd.core.errors import InputError, TooLargeError, quoted
from logitd.core.schema import Strict
from logitd.service.storage.errors import (
    FullError,
    KeyReusedError,
    NoCaseError,
    NoJobError,
    NoLedgerError,
    NoModelError,
    PinnedError,
    StorageError,
    UnavailableError,
    UnreadableError,
)
from logitd.service.storage.identity import NAME_RULE
from logitd.service.telemetry.logs import log_fault

_MOST_DETAILS = 5
_MOST_CHOICES, _LONGEST_CHOICE = 100, 200
_UNION_MEMBERS = ("<", "list[", "dict[", "function-", "constrained-", "literal[", "json-")
_STORAGE: dict[type[StorageError], tuple[int, str, list[str]]] = {
    NoModelError: (404, "not_found", ["model_id"]),
    NoLedgerError: (404, "not_found", ["name"]),
    NoCaseError: (404, "not_found", ["id"]),
    NoJobError: (404, "not_found", ["job_id"]),
    KeyReusedError: (422, "key_reused", ["header", "idempotency-key"]),
    PinnedError: (409, "pinned", ["model_id"]),
    UnreadableError: (503, "unreadable_model", ["model_id"]),
    UnavailableError: (503, "store_unavailable", []),
    FullError: (507, "store_full", []),
}
_SCALARS = {"bool", "int", "float", "str"}


class Detail(Strict):
    type: str
    loc: list[str | int]
    msg: str
    choices: list[str] | None = Field(
        None, description="Values that would do", exclude_if=lambda each: not each
    )


class ErrorReply(Strict):
    detail: list[Detail]


class Refusal(Exception):
    def __init__(self, status: int, details: list[Detail]) -> None:
        super().__init__(status, details)
        self.status, self.details = status, details

    @property
    def headers(self) -> dict[str, str]:
        if self.status == 401:
            return {"www-authenticate": "Bearer"}
        return {"retry-after": "2"} if self.status in (429, 503) else {}


def refusal(
    status: int, kind: str, message: str, *loc: str | int, choices: Sequence[str] = ()
) -> Refusal:
    # A caller's text may hold half a surrogate pair, which no reply can.
    message = message.encode(errors="replace").decode()
    return Refusal(
        status,
        [
            Detail(
                type=kind,
                loc=list(loc),
                msg=message,
                choices=[each[:_LONGEST_CHOICE] for each in choices[:_MOST_CHOICES]],
            )
        ],
    )


def as_refusal(error: BaseException) -> Refusal:
    """Where an error ends. One that is not the caller's mistake is logged, and becomes a 500."""
    refused = _refusal_for(error)
    # Its frames hold the request's rows, often in a cycle that only a full collection would free.
    error.__traceback__ = error.__context__ = None
    return refused


def _refusal_for(error: BaseException) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, InputError):
        status = 413 if isinstance(error, TooLargeError) else 422
        return refusal(status, error.kind, error.message, "body", *error.loc, choices=error.choices)
    if isinstance(error, StorageError):
        status, kind, loc = _STORAGE[type(error)]
        return refusal(status, kind, str(error), *loc)
    if isinstance(error, MemoryError):
        return out_of_memory()
    log_fault(error)
    return refusal(500, "internal_error", "a fault in logitd: its log says where")


def out_of_memory() -> Refusal:
    message = "the request needs more memory than the service has (max_memory_bytes): send less"
    return refusal(413, "too_large", message, "body")


def worded(errors: Iterable[Mapping[str, Any]], *prefix: str | int) -> Refusal:
    """Pydantic's errors, each naming its field and value, and none repeating the body."""
    details: dict[tuple[str | int, ...], Detail] = {}
    for error in errors:
        path = (*prefix, *(_short(step) for step in error["loc"] if not _is_union_member(step)))
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            message = "no such field; /docs lists those that there are"
        elif error["type"] == "string_pattern_mismatch" and path[-1] == "name":
            message = NAME_RULE
        elif error["loc"][-1:] == ("bool",):
            message = "Input should be a finite number, text or a boolean"
        value = error.get("input")
        if isinstance(value, str | int | float | None) and error["type"] != "extra_forbidden":
            message += f" (got {'null' if value is None else quoted(value)})"
        # Of a union's members, the one that got furthest speaks.
        details = {k: v for k, v in details.items() if k != path[: len(k)] or k == path}
        if not any(k[: len(path)] == path for k in details):
            message = _place(path[1:]) + message
            details[path] = Detail(type=error["type"], loc=list(path), msg=message)
        if len(details) == _MOST_DETAILS:
            break
    return Refusal(422, list(details.values()))


def _is_union_member(step: str | int) -> bool:
    return isinstance(step, str) and (step in _SCALARS or step.startswith(_UNION_MEMBERS))


def _short(step: str | int) -> str | int:
    return step[:60] if isinstance(step, str) else step


def _place(path: tuple[str | int, ...]) -> str:
    if len(path) > 1 and (path[0] == "X" or path[0] in ROLES):
        return f"{path[0]}, row {path[1]}{f', column {path[2]}' if len(path) > 2 else ''}: "
    return f"{'.'.join(map(str, path))}: " if path else ""
