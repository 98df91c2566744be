"""A model on its way to the store, and one that has come from it.

The server holds no parsed document: only what scores, as arrays, and the rest as bytes.
"""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import orjson
import pydantic_core

from logitd.core.arrays import Floats
from logitd.core.errors import InputError
from logitd.core.evaluation.slots import Seen, SlotCounter
from logitd.core.model.document import Model
from logitd.core.model.migration import opened
from logitd.core.model.scorer import Scorer
from logitd.core.schema import Notice
from logitd.service.storage.errors import UnreadableError
from logitd.service.storage.identity import Identity
from logitd.service.storage.sizes import bytes_held


def compressed(content: bytes) -> bytes:
    return zlib.compress(content, 1)


def model_reply(identity: Identity, summary: bytes) -> bytes:
    """Two JSON objects as one, without parsing them again."""
    return identity.model_dump_json().encode()[:-1] + b"," + summary[1:]


class Facts(NamedTuple):
    """What the server must know of a new model, without opening its document."""

    estimator: str
    rows: int
    feature_count: int
    description: str | None
    converged: bool
    certifies_nothing: bool
    has_new_rows: bool

    @classmethod
    def of(cls, model: Model) -> Self:
        report = model.report
        return cls(
            report.estimator,
            report.statistics.rows,
            len(model.scoring.inputs),
            report.description,
            report.convergence.converged,
            bool(report.certificate and report.certificate.certifies_nothing),
            bool(report.revision and report.revision.data),
        )


@dataclass(frozen=True)
class NewModel:
    """A model on its way to the store, serialised by the worker that made it."""

    facts: Facts
    document: bytes
    summary: bytes
    name: str | None = None
    save: bool = True
    #: None leaves it to the store, which knows what the name serves.
    promote: bool | None = None
    #: The id of the model that it is a revision of.
    revises: str | None = None

    @classmethod
    def of(
        cls, model: Model, name: str | None, *, save: bool = True, promote: bool | None = None
    ) -> Self:
        document = model.model_dump_json().encode() if save else b""
        summary = model.summary.model_dump_json().encode()
        return cls(Facts.of(model), document, summary, name, save, promote)

    def warning(self, notice: Notice) -> Self:
        document, summary = map(pydantic_core.from_json, (self.document, self.summary))
        for findings in (document["report"], summary):
            findings["warnings"].insert(0, notice)
        return replace(
            self, document=pydantic_core.to_json(document), summary=pydantic_core.to_json(summary)
        )


class PackedModel(NamedTuple):
    """What a worker is sent. Nothing in it changes while it is being sent."""

    identity: Identity
    #: Compressed.
    document: bytes

    def opened(self, *, with_bins: bool = True) -> Model:
        """The report's bins are much of a document, and only effects need them."""
        try:
            fields = orjson.loads(zlib.decompress(self.document))
            if not with_bins:
                fields.get("report", {}).pop("bins", None)
            return opened(fields)
        except ValueError, InputError:
            message = "the stored model can't be read: it is damaged, or from a later logitd"
            raise UnreadableError(message) from None


class Counted(NamedTuple):
    """Some rows that a model has scored, in its baseline's bins."""

    model_id: str
    #: Compressed JSON.
    baseline: bytes
    counts: Floats


def _certificate_key(model: Model) -> str | None:
    """It is stored with counts, so it is made of nothing that a later release could add to."""
    certificate, band = model.report.certificate, model.scoring.thresholds
    if not (certificate and band and certificate.targets):
        return None
    entries = [
        (rate.name, certificate.entries[rate].rows, own)
        for rate, own in certificate.targets.items()
    ]
    facts = [entries, certificate.confidence, band.up, band.down, model.scoring.intercept]
    return hashlib.sha256(orjson.dumps(facts)).hexdigest()[:16]


@dataclass(slots=True)
class StoredModel:
    identity: Identity
    scorer: Scorer
    usual_shares: Floats
    #: The fields that each of its predictions repeats.
    constants: dict[str, Any]
    #: None if the model has no baseline.
    counter: SlotCounter | None
    #: The outcome's column in training.
    target: str | None
    #: What revisions that keep its certificate share with it. None if it certifies nothing.
    certificate_key: str | None
    #: These three are compressed JSON.
    document: bytes
    summary: bytes
    baseline: bytes
    #: Its report, plots and effects, once they have been drawn.
    drawn: dict[str, bytes] = field(default_factory=dict)
    size: int = 0

    @classmethod
    def of(cls, packed: PackedModel) -> Self:
        model = packed.opened(with_bins=False)
        baseline = model.report.baseline
        stored = cls(
            packed.identity,
            model.scoring.scorer,
            model.usual_shares,
            packed.identity.record().model_dump() | model.constants(),
            baseline.counter(model.scoring.layout.inputs) if baseline else None,
            target if isinstance(target := model.report.options.get("target"), str) else None,
            _certificate_key(model),
            packed.document,
            compressed(model.summary.model_dump_json().encode()),
            compressed(baseline.model_dump_json().encode()) if baseline else b"",
        )
        stored.size = bytes_held(stored)
        return stored

    @property
    def packed(self) -> PackedModel:
        return PackedModel(self.identity, self.document)

    def reply(self) -> bytes:
        return model_reply(self.identity, zlib.decompress(self.summary))

    def counted(self, batches: Sequence[Seen]) -> Counted | None:
        if not self.counter:
            return None
        counts = self.counter.count(Seen.joined(batches))
        return Counted(str(self.identity.model_id), self.baseline, counts)
