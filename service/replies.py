"""The replies that are not `core`'s own."""

from typing import Literal

from pydantic import Field

from core.certificate import Certificate
from core.classes import Classes
from core.crossval import CrossValidation, Decision
from core.errors import Frozen, Notice
from core.estimators.estimate import EstimatorName
from core.metrics import Metrics
from core.options import Band
from core.predictor import Unscored
from core.summary import Summary
from service.errors import Detail


class Identity(Frozen):
    model_id: str | None = Field(description="Null where the model was not saved")
    name: str | None
    version: int | None
    created_at: str


class FitReply(Summary, Identity):
    pass


class Listed(Identity):
    estimator: EstimatorName
    rows: int
    feature_count: int


class ModelList(Frozen):
    models: list[Listed]
    next: str | None = Field(description="The path of the next page")


class NameReply(Frozen):
    name: str
    pinned: int | None
    versions: list[int]


class Reason(Frozen):
    feature: str
    contribution: float = Field(description="To the logit, against the training average")


class PredictReply(Frozen):
    model_id: str
    probabilities: list[float | None]
    labels: list[Decision]
    classes: Classes
    thresholds: Band
    certificate: Certificate | None = Field(description="Null where the thresholds are overridden")
    unscored: list[Unscored]
    warnings: list[Notice]
    metrics: Metrics | None = None
    intervals: list[tuple[float, float] | None] | None = None
    reasons: list[list[Reason] | None] | None = None


class ColumnList(Frozen):
    columns: list[str]
    rows: int
    labels: dict[str, list[str]] = Field(description="The values of each column that has few")


class JobStarted(Frozen):
    job_id: str


JobStatus = Literal["queued", "running", "done", "failed", "cancelled"]


class JobError(Frozen):
    status: int = Field(description="What the request would have been answered with")
    detail: list[Detail]


class Job(JobStarted):
    status: JobStatus
    progress: float
    result: FitReply | CrossValidation | None
    error: JobError | None


class Health(Frozen):
    status: Literal["ok", "degraded"] = Field(description="degraded: the store can't be reached")


ModelPlot = Literal[
    "odds_ratios",
    "scores",
    "confusion",
    "roc",
    "calibration",
    "class_loss",
    "loss",
    "boundary",
    "path",
]
CvPlot = Literal["folds", "coverage", "scores", "confusion", "roc", "calibration"]
