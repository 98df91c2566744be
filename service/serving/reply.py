"""A prediction, serialised, on its way from where it was made to the caller."""

from dataclasses import dataclass, field
from typing import Any

from logitd.core.model.predict import Prediction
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

    def kept_positions(self) -> dict[str, int]:
        return {name: self.frame.find(name, "keep") for name in self.request.keep or ()}

    def heading(self) -> dict[str, Any]:
        """What holds for all rows."""
        request, stored = self.request, self.stored
        heading = {**stored.constants, "warnings": self.frame.notices}
        if request.thresholds is not None:
            heading |= {"thresholds": request.thresholds, "certificate": None}
        if request.outside is not None and request.outside != stored.model.scoring.outside:
            heading["certificate"] = None
        if self.prediction.metrics is not None:
            heading["metrics"] = self.prediction.metrics
        return heading
