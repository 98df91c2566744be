"""The types that options are made of."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, StrictStr

from logitd.core.schema import Strict

Number = Annotated[float, Field(strict=True)]
Positive = Annotated[Number, Field(gt=0)]
Share = Annotated[Number, Field(ge=0, le=1)]
OpenShare = Annotated[Number, Field(gt=0, lt=1)]
Count = Annotated[int, Field(strict=True, ge=0, le=2**31)]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
Names = Annotated[list[StrictStr], Field(fail_fast=True)]


def choice(pick: Any, message: str) -> Discriminator:
    """Tell a union's members apart, so that an error speaks only of the one that was meant.

    Members are tagged `<like this>`, which lets error paths leave the tags out.
    """
    return Discriminator(
        lambda value: f"<{pick(value.__dict__ if isinstance(value, Strict) else value)}>",
        custom_error_type="invalid_choice",
        custom_error_message=message,
    )


def name_or_object(value: Any) -> str:
    return "object" if isinstance(value, dict) else "name"
