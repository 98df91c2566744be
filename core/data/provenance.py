"""Where a model came from."""

from pydantic import Field, JsonValue

from logitd.core.schema import Tolerant

LONGEST_DESCRIPTION = 2_000


class Decisions(Tolerant):
    """A stretch of a ledger."""

    ledger: str
    after: int
    last: int


class DataRecord(Tolerant):
    name: str | None = Field(
        description="The file's name, the `source`, or the caller's `data_name`"
    )
    sha256: str = Field(description="Of the file's bytes, or of the rows that JSON held")
    decisions: Decisions | None = Field(
        None, description="Where the rows were a ledger's", exclude_if=lambda each: not each
    )


class ModelRecord(Tolerant):
    model_id: str | None
    name: str | None
    version: int | None


class Revision(Tolerant):
    options: dict[str, JsonValue]
    data: DataRecord | None


class Provenance(Tolerant):
    description: str | None = Field(None, max_length=LONGEST_DESCRIPTION)
    options: dict[str, JsonValue] = Field({}, description="The fit's fields, without its rows")
    data: DataRecord | None = Field(None, description="What it was fitted on")
    parent: ModelRecord | None = Field(None, description="The model that this one revises")
    revision: Revision | None = None
