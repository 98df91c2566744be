"""A prediction, serialised, on its way from where it was made to the caller."""

from dataclasses import dataclass, field
from typing import Any

from logitd.core.model.predict import Prediction, heading_of
from logitd.readers.frame import Frame
from logitd.service.messages.requests import PredictRequest
from logitd.service.storage.models import StoredModel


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

    def heading(self) -> dict[str, Any]:
        stored = self.stored
        heading = heading_of(stored.constants, stored.scorer, self.request, self.prediction)
        heading["warnings"] = [*self.frame.notices, *self.prediction.notices]
        return heading
