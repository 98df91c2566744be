"""What a stored model is known by."""

from datetime import UTC, datetime

from pydantic import Field

from logitd.core.estimators.estimate import EstimatorName
from logitd.core.schema import Strict

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"


class Identity(Strict):
    model_id: str | None = Field(description="Null where the model was not saved")
    name: str | None
    version: int | None
    created_at: str


class Listed(Identity):
    estimator: EstimatorName | str
    rows: int
    feature_count: int


class Versions(Strict):
    name: str
    pinned: int | None
    versions: list[int]


def unsaved_identity() -> Identity:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    return Identity(model_id=None, name=None, version=None, created_at=now)
