"""What a caller can get wrong, and how a message quotes it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

_LONGEST_QUOTE = 60


class InputError(Exception):
    """The request can't be served as it stands. `loc` is the path of the field at fault."""

    kind = "value_error"

    def __init__(self, message: str, *loc: str | int, choices: Sequence[str] = ()) -> None:
        """`choices` are the values of that field that would do, where they are few."""
        super().__init__(message, *loc)
        self.message, self.loc, self.choices = message, loc, choices


class TooLargeError(InputError):
    kind = "too_large"


@contextmanager
def blamed_on(place: str) -> Iterator[None]:
    """Say which part of the data, such as a fold, an error is about."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error.message}", *error.loc, choices=error.choices) from None


def quoted(value: object) -> str:
    """A caller's value, short enough that an error never repeats the body."""
    if isinstance(value, str):
        return repr(value if len(value) <= _LONGEST_QUOTE else value[:_LONGEST_QUOTE] + "…")
    return str(value)[:_LONGEST_QUOTE]


def listed(values: Iterable[object], most: int = 10) -> str:
    items = list(values)
    shown = ", ".join(quoted(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"
