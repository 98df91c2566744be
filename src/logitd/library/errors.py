"""What the client and the classifier raise.

Error
├── RefusedError       the data or the options are at fault (also a ValueError)
├── NotFoundError      no such model, name or job (also a LookupError)
├── AccessError        the key is missing, or may not do this
└── UnavailableError   the service can't be reached, or stayed busy or down through all retries
"""

import sys
import warnings
from collections.abc import Iterable, Mapping
from typing import Any


class Error(Exception):
    """Its text is the service's own. `status` is the HTTP status, where there was one."""

    def __init__(
        self, message: str, status: int | None = None, detail: list[dict[str, Any]] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.detail = status, detail or []


class RefusedError(Error, ValueError):
    pass


class NotFoundError(Error, LookupError):
    pass


class AccessError(Error):
    pass


class UnavailableError(Error):
    pass


class DataWarning(UserWarning):
    """An entry of a reply's `warnings`. Its text begins with the code."""


_BY_STATUS = {
    401: AccessError,
    403: AccessError,
    404: NotFoundError,
    408: UnavailableError,
    429: UnavailableError,
    500: Error,
}


def error_for(status: int, detail: list[dict[str, Any]]) -> Error:
    kind = _BY_STATUS.get(status) or (RefusedError if 400 <= status < 500 else UnavailableError)
    return kind("; ".join(each["msg"] for each in detail), status, detail)


def warn(notices: Iterable[Mapping[str, str]]) -> None:
    """Each points to the caller's own line."""
    for notice in notices:
        level = 1
        while sys._getframe(level).f_globals["__name__"].startswith("logitd."):
            level += 1
        warnings.warn(f"{notice['code']}: {notice['message']}", DataWarning, stacklevel=level + 1)
