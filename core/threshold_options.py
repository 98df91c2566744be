"""How a model's thresholds are set: by hand, by costs and capacity, or by error targets."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    StrictStr,
    Tag,
    model_validator,
)

from logitd.core.option_types import (
    Number,
    OpenShare,
    Positive,
    Share,
    choice,
)
from logitd.core.schema import Strict


class Band(Strict):
    """Positive if p >= up, negative if p < down, else undecided. Null switches a side off."""

    up: Share | None
    down: Share | None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.up is not None and self.down is not None and self.down > self.up:
            raise ValueError(f"down ({self.down}) must not be above up ({self.up})")
        return self


_Column = Annotated[StrictStr, Tag("<column>")]
_NUMBER_OR_COLUMN = choice(
    lambda value: "column" if isinstance(value, str) else "number",
    "give a number, or a column's name",
)
_Cost = Annotated[Annotated[Positive, Tag("<number>")] | _Column, _NUMBER_OR_COLUMN]
_CostOrNothing = Annotated[
    Annotated[Number, Field(ge=0), Tag("<number>")] | _Column, _NUMBER_OR_COLUMN
]


class Costs(Strict):
    """Each is an amount, or the column that holds each row's own."""

    false_positive: _Cost
    false_negative: _Cost
    undecided: _CostOrNothing

    @property
    def columns(self) -> list[str]:
        given = self.false_positive, self.false_negative, self.undecided
        return list(dict.fromkeys(each for each in given if isinstance(each, str)))


class ByCosts(Strict):
    """The labels of least cost, or with the fewest errors, that people can keep up with."""

    costs: Costs | None = None
    max_undecided: Share | None = Field(None, description="The most rows to leave to people")

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.costs is None and self.max_undecided is None:
            raise ValueError("give costs, max_undecided or both")
        return self


class ErrorTargets(Strict):
    among_positive: OpenShare | None = Field(None, description="Of the rows labelled positive")
    among_negative: OpenShare | None = Field(None, description="Of the rows labelled negative")
    missed: OpenShare | None = Field(
        None, description="The share of truly positive rows that may be labelled negative"
    )
    false_alarms: OpenShare | None = Field(
        None, description="The share of truly negative rows that may be labelled positive"
    )

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not any(self.__dict__.values()):
            raise ValueError("give among_positive, among_negative, missed or false_alarms")
        return self


class ByError(Strict):
    """A band whose error rates are certified on rows that the fit has not seen."""

    max_error: ErrorTargets
    confidence: OpenShare = 0.9
    calibration_share: OpenShare | None = Field(
        None, description="If left out, a fit keeps what its model needs, and a revision 0.3"
    )
    up: Share | None = Field(None, description="The certified `up` is not below this")
    down: Share | None = Field(None, description="The certified `down` is not above this")


def _threshold_kind(value: Any) -> str | None:
    if not isinstance(value, dict):
        return None
    if "max_undecided" in value:
        return "both" if "max_error" in value else "costs"
    return next((key for key in ("costs", "max_error") if key in value), "band")


Thresholds = Annotated[
    Annotated[Band, Tag("<band>")]
    | Annotated[ByCosts, Tag("<costs>")]
    | Annotated[ByError, Tag("<max_error>")],
    choice(
        _threshold_kind,
        "give an object with up and down; with costs, max_undecided or both; or with max_error",
    ),
]


def costs_in(thresholds: Thresholds | None) -> Costs | None:
    return thresholds.costs if isinstance(thresholds, ByCosts) else None


def capacity_in(thresholds: Thresholds | None) -> float | None:
    return thresholds.max_undecided if isinstance(thresholds, ByCosts) else None
