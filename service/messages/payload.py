"""A request as it arrived, and the media types that requests and replies come in."""

import re
from dataclasses import dataclass
from functools import lru_cache

from logitd.readers.frame import Buffer

ARROW = "application/vnd.apache.arrow.stream"
FILE_TYPES = (
    "text/csv",
    "text/tab-separated-values",
    ARROW,
    "application/vnd.apache.arrow.file",
    "application/vnd.apache.parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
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

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def is_json(self) -> bool:
        return self.media_type in _JSON_TYPES or self.media_type.endswith("+json")


@lru_cache(64)
def preferred(accept: str, offered: tuple[str, ...]) -> str:
    """The offered type that an Accept header ranks highest, or else the first."""
    ranks = {}
    for position, item in enumerate(accept.lower().replace(" ", "").split(",")):
        quality = re.search(r";q=(0(\.\d+)?)", item)
        ranks[item.partition(";")[0]] = (float(quality[1]) if quality else 1, -position)
    return max(offered, key=lambda each: ranks.get(each, (0.0001, 0)))
