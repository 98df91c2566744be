"""The requests. Each is validated by one model, whichever form it came in."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
    GetPydanticSchema,
    PlainValidator,
    StrictBool,
    StrictStr,
    model_validator,
)
from pydantic_core import core_schema

from logitd.core.arrays import Floats
from logitd.core.data.provenance import LONGEST_DESCRIPTION
from logitd.core.option_types import Count, Names, Number
from logitd.core.options import LabellingOptions, ReviseOptions
from logitd.core.schema import Scalar, Strict
from logitd.readers.lists import JsonTable, json_table
from logitd.readers.options import (
    Scalars,
    ScoringOptions,
    TableOptions,
    TrainingOptions,
    ValidationOptions,
)
from logitd.service.storage.identity import NAME_PATTERN
from logitd.service.storage.retries import ID_DIGITS

Cell = Scalar | None
LONGEST_DATA_NAME = 255


def _as_matrix(value: Any, validate: core_schema.ValidatorFunctionWrapHandler) -> Floats:
    """A reader may have built the array already. Anything else is checked cell by cell."""
    if isinstance(value, np.ndarray):
        return value
    rows = validate(value)
    for number, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(f"row {number} has {len(row)} values, and row 0 has {len(rows[0])}")
    return np.array(rows, float)


_Row = Annotated[list[Number], Field(min_length=1, fail_fast=True)]
_Rows: Any = Annotated[list[_Row], Field(min_length=1, fail_fast=True)]
Matrix = Annotated[
    Floats,
    GetPydanticSchema(
        lambda _, build: core_schema.no_info_wrap_validator_function(_as_matrix, build(_Rows))
    ),
]


def _not_an_id(name: str) -> str:
    if len(name) == ID_DIGITS and set(name) <= set("0123456789abcdef"):
        raise ValueError("this could be taken for a model id")
    return name


Name = Annotated[StrictStr, Field(pattern=NAME_PATTERN), AfterValidator(_not_an_id)]


class DataFields(TableOptions):
    X: Matrix | None = Field(None, description="Rows of finite numbers, with no column of ones")
    data: (
        Annotated[
            JsonTable,
            PlainValidator(json_table, list[dict[str, Cell]] | dict[str, list[Cell]]),
        ]
        | None
    ) = Field(None, description="A list of records, or an object of columns")


class FromLedger(Strict):
    days: Annotated[Number, Field(gt=0, le=36_500)] = Field(90, description="The window's length")
    name: Name | None = Field(None, description="Whose ledger. By default, the model's own name's")


class RecordedData(DataFields):
    recorded: FromLedger | None = Field(None, description="A ledger's decisions, in place of rows")
    data_name: Annotated[StrictStr, Field(max_length=LONGEST_DATA_NAME)] | None = Field(
        None, description="What to call the rows. By default, the uploaded file's name"
    )


class TrainingFields(RecordedData, TrainingOptions):
    source: StrictStr | None = Field(None, description="Parquet below the server's data root")

    def finds_its_outcome(self) -> bool:
        return self.recorded is not None


class Saving(Strict):
    name: Name | None = Field(None, description="Makes this model the name's next version")
    save: StrictBool = Field(True, description="false keeps nothing")
    promote: StrictBool | None = Field(
        None,
        description="Whether the bare name may mean this version. By default it may, unless it "
        "certified nothing or revises a version that is not served",
    )
    description: Annotated[StrictStr, Field(max_length=LONGEST_DESCRIPTION)] | None = Field(
        None, description="Free text, kept with the model"
    )

    @model_validator(mode="after")
    def _named_is_saved(self) -> Self:
        if self.name is not None and not self.save:
            raise ValueError("a model with a `name` is saved: leave out `name` or `save`")
        return self


class FitRequest(TrainingFields, Saving):
    pass


class EvaluateRequest(RecordedData, LabellingOptions):
    by: StrictStr | Annotated[Names, Field(min_length=1, max_length=10)] | None = Field(
        None, description="A column, such as a month, to give results by; or several, crossed"
    )
    against: StrictStr | None = Field(None, description="Another model, to compare with")


class ReviseRequest(RecordedData, ReviseOptions, Saving):
    time: StrictStr | Scalars | None = Field(None, description="The latest rows then certify")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.thresholds is None and self.recalibrate is None and self.description is None:
            raise ValueError("give `thresholds`, `recalibrate` or `description`")
        return self


class CvRequest(TrainingFields, ValidationOptions):
    pass


class PredictRequest(DataFields, ScoringOptions):
    model_id: StrictStr = Field(description="An id, a name, or name@version")
    keep: Annotated[Names, Field(max_length=100)] | None = Field(
        None, description="Columns to hand back as they came, such as an id"
    )
    record: StrictBool = Field(True, description="false keeps it out of the ledger and of drift")


class Pin(Strict):
    version: Annotated[Count, Field(ge=1, lt=2**31)] | None = Field(
        description="null follows the latest version that was promoted"
    )
