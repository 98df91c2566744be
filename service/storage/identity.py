"""What a stored model is known by."""

from datetime import UTC, datetime

from pydantic import Field

from logitd.core.data.provenance import ModelRecord
from logitd.core.estimators.estimate import EstimatorName
from logitd.core.schema import Strict

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
NAME_RULE = "a name has up to 64 letters, digits, dots, dashes and underscores, and no spaces"


class Identity(Strict):
    model_id: str | None = Field(description="Null where the model was not saved")
    name: str | None
    version: int | None
    created_at: str
    created_by: str | None = Field(description="The name of the key that made it, if any")

    def record(self) -> ModelRecord:
        return ModelRecord(model_id=self.model_id, name=self.name, version=self.version)


class Listed(Identity):
    estimator: EstimatorName | str
    rows: int
    feature_count: int
    description: str | None
    served: bool = Field(description="Whether it is the version that its name means")


class PinRecord(Strict):
    version: int | None = Field(description="Null where the name was unpinned")
    at: str | None = Field(description="Null for a pin that logitd 1.0.0 made")
    by: str | None = Field(description="The name of the caller's key, if any")


class Versions(Strict):
    name: str
    pinned: int | None
    serving: int | None = Field(description="The version that the bare name means")
    versions: list[int]
    history: list[PinRecord] = Field(description="Its pins, the earliest first")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def unsaved_identity(by: str | None) -> Identity:
    return Identity(model_id=None, name=None, version=None, created_at=now(), created_by=by)
