"""A request as it arrived, and the media types that requests and replies come in."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from logitd.readers.formats import ARROW
from logitd.readers.frame import Buffer

FILE_TYPES = (
    "text/csv",
    "text/tab-separated-values",
    ARROW,
    "application/vnd.apache.arrow.file",
    "application/vnd.apache.parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "application/vnd.ms-excel",
    "application/jsonl",
    "application/x-ndjson",
    "application/zip",
    "application/gzip",
    "application/octet-stream",
)
# curl -d sends the second, and some clients the third.
_JSON_TYPES = ("application/json", "application/x-www-form-urlencoded", "", "text/plain")


@dataclass(slots=True)
class Payload:
    #: Names in lower case.
    headers: dict[str, str]
    query: str
    body: Buffer
    media_type: str = field(init=False)

    def __post_init__(self) -> None:
        self.media_type = _bare_type(self.headers.get("content-type", ""))

    @property
    def is_json(self) -> bool:
        return self.media_type in _JSON_TYPES or self.media_type.endswith("+json")


@lru_cache(64)
def _bare_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def type_parameter(media_type: str, name: str) -> str | None:
    """The value of a parameter, such as the charset in `text/csv; charset=utf-8`."""
    for parameter in media_type.split(";")[1:]:
        key, _, value = parameter.partition("=")
        if key.strip().lower() == name:
            return value.strip(' "')
    return None


@lru_cache(64)
def preferred(accept: str, offered: tuple[str, ...]) -> str:
    """The offered type that an Accept header ranks highest, or else the first."""
    ranges = {
        item.partition(";")[0].strip(): (_quality(item), -position)
        for position, item in enumerate(accept.lower().split(","))
    }

    def rank(media_type: str) -> tuple[float, int, int]:
        """The most specific range that covers a type gives its quality."""
        for vagueness, name in enumerate([media_type, f"{media_type.partition('/')[0]}/*", "*/*"]):
            if name in ranges:
                quality, earliness = ranges[name]
                return (quality, -vagueness, earliness) if quality else (-1, 0, 0)
        return 0, 0, 0

    return max(offered, key=rank)


def _quality(item: str) -> float:
    stated = type_parameter(item, "q") or ""
    return float(stated) if re.fullmatch(r"0|0?\.[0-9]+|0\.", stated) else 1
