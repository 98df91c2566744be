"""The requests and replies of a name's ledger."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import Field, StrictStr

from logitd.core.data.outcome import Classes
from logitd.core.option_types import Count
from logitd.core.schema import Notice, Scalar, Strict
from logitd.core.thresholds.bands import LABELS, Label
from logitd.core.thresholds.recheck import CertificateCheck
from logitd.readers.options import Scalars
from logitd.service.messages.requests import DataFields
from logitd.service.storage.ledger.book import LedgerSettings
from logitd.service.storage.ledger.rows import AUDITED, Decision


def written(moment: float) -> str:
    """From a ledger's milliseconds."""
    return datetime.fromtimestamp(moment / 1_000, UTC).isoformat(timespec="milliseconds")


class RatePoint(Strict):
    until: str
    rows: int = Field(description="Checked decisions with an outcome")
    error_rate: float


class LedgerStatus(LedgerSettings):
    name: str
    decisions: int
    outcomes: int
    waiting: int = Field(description="For a person")
    waiting_seconds: float | None = Field(description="Of the case that has waited longest")
    version: int | None = Field(description="The one that the name serves")
    certificate_check: CertificateCheck | None
    withholding: list[Label] = Field(description="The labels whose rows go to people, as broken")
    course: dict[str, list[RatePoint]] = Field(description="Each certified rate, over time")
    warnings: list[Notice]


class OutcomesRequest(DataFields):
    time: StrictStr | Scalars | None = Field(
        None, description="An outcome is then for its case's last decision until that time"
    )


class OutcomesReply(Strict):
    recorded: int
    unknown: list[str] = Field(description="The ids that have no decision")
    skipped: int = Field(description="Rows with no outcome")
    warnings: list[Notice]


class ReviewRequest(Strict):
    limit: Annotated[Count, Field(ge=1, le=1_000)] = 10


class Case(Strict):
    id: str
    time: str = Field(description="When it was decided")
    values: dict[str, Any]

    @classmethod
    def of(cls, decision: Decision) -> Self:
        fields = decision_fields(decision)
        return cls(**{name: fields[name] for name in cls.model_fields if name in fields})


class Cases(Strict):
    cases: list[Case]
    id: str | None = Field(description="The column that names a case")
    target: str | None = Field(description="The outcome's column in training")
    classes: Classes


class ShownDecision(Case):
    version: int
    probability: float | None
    label: Label
    chance: float | None = Field(
        description="Of being checked. Null if it was replaced before that"
    )
    audited: bool
    replaced: bool = Field(description="Whether its case has a later decision")
    outcome: Scalar | None
    outcome_time: str | None
    outcome_by: str | None = Field(description="The name of the key that gave it")


class CaseHistory(ShownDecision):
    history: list[ShownDecision] = Field([], description="Its earlier decisions, the first first")


class DecisionList(Strict):
    decisions: list[ShownDecision]
    next: str | None = Field(description="The path of the next page")


class DecisionFilter(Strict):
    since: datetime | None = Field(None, description="In UTC, unless it names a zone")
    until: datetime | None = None
    version: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    label: Label | None = None
    outcome: Literal["positive", "negative", "none", "any"] | None = None
    limit: Annotated[int, Field(ge=1, le=1_000)] = 100
    cursor: Annotated[int, Field(ge=0, lt=2**63)] | None = Field(None, description="From `next`")
    format: Literal["json", "csv", "parquet"] | None = Field(
        None, description="By default by Accept"
    )


def decision_fields(decision: Decision) -> dict[str, Any]:
    return {
        "id": decision.case_id.decode(),
        "time": written(decision.made_at),
        "version": decision.version,
        "probability": decision.probability,
        "label": LABELS[decision.label],
        "chance": decision.chance,
        "audited": bool(decision.checked_by & AUDITED),
        "replaced": bool(decision.replaced),
        "outcome": decision.outcome and orjson.loads(decision.outcome),
        "outcome_time": decision.outcome_at and written(decision.outcome_at),
        "outcome_by": decision.outcome_by,
        "values": orjson.loads(decision.cells),
    }
