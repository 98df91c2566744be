"""How a model's thresholds are set: by hand, by costs, or by error targets."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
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


class Costs(Strict):
    false_positive: Positive
    false_negative: Positive
    undecided: Annotated[Number, Field(ge=0)]


class ByCosts(Strict):
    """The band of least expected cost."""

    costs: Costs


class ErrorTargets(Strict):
    among_positive: OpenShare | None = None
    among_negative: OpenShare | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.among_positive is None and self.among_negative is None:
            raise ValueError("give among_positive, among_negative or both")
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
    return next((key for key in ("costs", "max_error") if key in value), "band")


Thresholds = Annotated[
    Annotated[Band, Tag("<band>")]
    | Annotated[ByCosts, Tag("<costs>")]
    | Annotated[ByError, Tag("<max_error>")],
    choice(_threshold_kind, "give an object with up and down, with costs, or with max_error"),
]
