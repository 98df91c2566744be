"""A model on its way to the store, and one that has come from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from logitd.core.arrays import Floats
from logitd.core.evaluation.baseline import Baseline
from logitd.core.evaluation.slots import Seen, SlotCounter
from logitd.core.model.document import Model
from logitd.core.schema import Notice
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
    #: None leaves it to the store, which knows what the name serves.
    promote: bool | None = None
    #: The id of the model that it is a revision of.
    revises: str | None = None
    #: Chosen ahead where saving may be tried more than once. Else the store draws one.
    model_id: str | None = None

    @classmethod
    def of(
        cls, model: Model, name: str | None, *, save: bool = True, promote: bool | None = None
    ) -> "NewModel":
        document = model.model_dump_json().encode() if save else b""
        return cls(model, document, model.summary.model_dump_json().encode(), name, save, promote)

    def warning(self, notice: Notice) -> "NewModel":
        noted = self.model.noting(warnings=[notice, *self.model.report.warnings])
        return replace(NewModel.of(noted, self.name), model_id=self.model_id)


class Counted(NamedTuple):
    """Some rows that a model has scored, in its baseline's bins."""

    model_id: str
    baseline: Baseline
    counts: Floats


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
        return self.identity.record().model_dump() | self.model.constants()

    @cached_property
    def _counter(self) -> SlotCounter | None:
        baseline = self.model.report.baseline
        return baseline.counter(self.model.scoring.layout.inputs) if baseline else None

    def counted(self, batches: Sequence[Seen]) -> Counted | None:
        """None if the model has no baseline."""
        if not (baseline := self.model.report.baseline) or not self._counter:
            return None
        return Counted(
            str(self.identity.model_id), baseline, self._counter.count(Seen.joined(batches))
        )
