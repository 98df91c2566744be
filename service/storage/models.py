"""A model on its way to the store, and one that has come from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from logitd.core.model.document import Model
from logitd.service.storage.identity import Identity


def merged(*objects: bytes) -> bytes:
    """JSON objects as one, without parsing them again."""
    return b"{" + b",".join(each[1:-1] for each in objects) + b"}"


@dataclass(frozen=True)
class NewModel:
    """A model on its way to the store, serialised by the worker that made it."""

    model: Model
    document: bytes
    summary: bytes
    name: str | None = None
    save: bool = True
    #: Chosen ahead where saving may be tried more than once. Else the store draws one.
    model_id: str | None = None

    @classmethod
    def of(cls, model: Model, name: str | None, *, save: bool = True) -> "NewModel":
        document = model.model_dump_json().encode() if save else b""
        return cls(model, document, model.summary.model_dump_json().encode(), name, save)


@dataclass
class StoredModel:
    identity: Identity
    model: Model
    #: Roughly what it takes in memory.
    size: int

    def reply(self, summary: bytes | None = None) -> bytes:
        summary = summary or self.model.summary.model_dump_json().encode()
        return merged(self.identity.model_dump_json().encode(), summary)

    @cached_property
    def constants(self) -> dict[str, Any]:
        """The fields that each of its predictions repeats."""
        return self.model.summary.model_dump(include={"classes", "thresholds", "certificate"})
