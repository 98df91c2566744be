"""A prediction, serialised, on its way from where it was made to the caller."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Reply:
    content: bytes
    media_type: str
    headers: dict[str, str] | None = None
    #: For the metrics: the model's name and version, and how many of each label were given.
    name: str | None = None
    version: int | None = None
    counts: list[int] = field(default_factory=list)
