"""A prediction, serialised, on its way from where it was made to the caller."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from logitd.core.model.predict import Prediction, heading_of
from logitd.readers.frame import Frame
from logitd.service.messages.requests import PredictRequest
from logitd.service.storage.ledger.deciding import Entries, Ruling
from logitd.service.storage.models import StoredModel

BROKEN = "the ledger found the certificate broken for this row's label"


@dataclass(slots=True)
class Reply:
    content: bytes
    media_type: str
    headers: dict[str, str] | None = None
    #: For the metrics: the model's name and version, and how many of each label were given.
    name: str | None = None
    version: int | None = None
    counts: list[int] = field(default_factory=list)


@dataclass(slots=True)
class Answer:
    """All that a reply is written from."""

    request: PredictRequest
    stored: StoredModel
    frame: Frame
    prediction: Prediction
    #: What a ledger must store before the reply is written, and which rows those are, unless all.
    entries: Entries | None = None
    entered: list[int] | None = None

    def settle(self, rulings: list[Ruling] | None) -> None:
        """By what the ledger has stored, which for a repeated row is its first answer."""
        if rulings is None:
            return
        prediction = self.prediction
        if self.entered is not None:
            by_row = dict(zip(self.entered, rulings, strict=True))
            rulings = [
                by_row.get(*each)
                for each in enumerate((own, False) for own in prediction.labels.tolist())
            ]
        labels, audited = zip(*rulings, strict=True)
        if list(labels) != prediction.labels.tolist():
            prediction.withhold(prediction.labels != labels, BROKEN)
        prediction.audited = np.array(audited)

    def heading(self) -> dict[str, Any]:
        stored = self.stored
        heading = heading_of(stored.constants, stored.scorer, self.request, self.prediction)
        heading["warnings"] = [*self.frame.notices, *self.prediction.notices]
        return heading
