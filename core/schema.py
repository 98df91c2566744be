"""What options, replies and stored documents are made of."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, StrictStr

#: One cell's value as JSON holds it: a class, a level or a fold's name.
Scalar = (
    StrictBool
    | Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)]
    | Annotated[float, Field(strict=True)]
    | StrictStr
)
#: A count in a document, which every JSON library and database can hold.
Whole = Annotated[int, Field(ge=0, lt=2**53)]
Weight = Annotated[float, Field(ge=0, le=1e30)]


class Strict(BaseModel):
    """Refuses unknown fields. For options, and for whatever affects a score."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def updated(self, **fields: Any) -> Self:
        """A copy with these fields, which are not validated."""
        return self.model_copy(update=fields)

    def changed(self, **fields: Any) -> Self:
        """Unlike `updated`, it keeps nothing that was worked out from the old fields."""
        return type(self)(
            **{name: getattr(self, name) for name in type(self).model_fields} | fields
        )


class Tolerant(Strict):
    """Passes over unknown fields, so that an older replica opens what a newer one reported."""

    model_config = ConfigDict(extra="ignore")


class Notice(Tolerant):
    """An entry of a reply's `warnings`. It is data because Python's warnings are process-wide."""

    code: str
    message: str
