"""The replies that are not `core`'s own."""

from typing import Any, Literal

from pydantic import Field

from logitd.core.data.outcome import Classes
from logitd.core.data.provenance import ModelRecord
from logitd.core.evaluation.crossval import CrossValidation
from logitd.core.evaluation.drift import Drift
from logitd.core.evaluation.metrics import Metrics
from logitd.core.features.inputs.base import Word
from logitd.core.features.predictor import RowReason
from logitd.core.model.document import Summary
from logitd.core.model.evaluate import Evaluation
from logitd.core.schema import Notice, Strict
from logitd.core.threshold_options import Band
from logitd.core.thresholds.bands import Label
from logitd.core.thresholds.certificate import Certificate
from logitd.core.thresholds.rule import AppliedCosts
from logitd.service.refusals import Detail
from logitd.service.storage.identity import Identity, Listed


class FitReply(Summary, Identity):
    pass


class ModelList(Strict):
    models: list[Listed]
    next: str | None = Field(description="The path of the next page")


class Reason(Strict):
    feature: str
    contribution: float = Field(description="To the logit, against the training average")
    value: float | str | None = Field(description="The row's own. Null for a gap")
    words: list[Word] | None = Field(None, description="Of a text: those that pushed it most")


class PredictReply(Strict):
    model_id: str
    name: str | None
    version: int | None
    probabilities: list[float | None]
    labels: list[Label]
    classes: Classes
    thresholds: Band | None = Field(description="Null where a cost is a column")
    costs: AppliedCosts | None = None
    certificate: Certificate | None = Field(
        description="Null where `thresholds` or `outside` is overridden"
    )
    unscored: list[RowReason] = Field(description="Rows with no probability")
    withheld: list[RowReason] = Field(description="Rows that training says nothing about")
    warnings: list[Notice]
    metrics: Metrics | None = None
    intervals: list[tuple[float, float] | None] | None = None
    reasons: list[list[Reason] | None] | None = None
    kept: dict[str, list[Any]] | None = None
    audited: list[int] | None = Field(None, description="With a ledger: the rows that were drawn")


class LiveDrift(Drift, ModelRecord):
    since: str = Field(description="The first day counted, in UTC")
    latest: Drift | None = Field(
        description="Over the last 100 rows or more, so a sudden change shows"
    )
    warnings: list[Notice]


class JobStarted(Strict):
    job_id: str


JobStatus = Literal["queued", "running", "done", "failed", "cancelled"]


class JobError(Strict):
    status: int = Field(description="What the request would have been answered with")
    detail: list[Detail]


class Job(JobStarted):
    status: JobStatus
    progress: float
    result: FitReply | CrossValidation | Evaluation | None
    error: JobError | None


class Health(Strict):
    status: Literal["ok", "degraded"] = Field(
        description="degraded: the store is down, or takes no writes"
    )
