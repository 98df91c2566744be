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
from logitd.core.option_types import Count, Names, Number
from logitd.core.options import PredictOptions
from logitd.core.schema import Scalar, Strict
from logitd.readers.lists import JsonTable, json_table
from logitd.readers.options import TableOptions, TrainingOptions, ValidationOptions
from logitd.service.storage.identity import NAME_PATTERN

Cell = Scalar | None
ID_DIGITS = 32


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
    feature_names: Names | None = Field(None, description="The names of X's columns")
    data: (
        Annotated[
            JsonTable,
            PlainValidator(json_table, list[dict[str, Cell]] | dict[str, list[Cell]]),
        ]
        | None
    ) = Field(None, description="A list of records, or an object of columns")


class TrainingFields(DataFields, TrainingOptions):
    source: StrictStr | None = Field(None, description="Parquet below the server's data root")


class FitRequest(TrainingFields):
    name: Name | None = Field(None, description="Makes this model the name's next version")
    save: StrictBool = Field(True, description="false fits and keeps nothing")

    @model_validator(mode="after")
    def _named_is_saved(self) -> Self:
        if self.name is not None and not self.save:
            raise ValueError("a model with a `name` is saved: leave out `name` or `save`")
        return self


class CvRequest(TrainingFields, ValidationOptions):
    pass


class PredictRequest(DataFields, PredictOptions):
    model_id: StrictStr = Field(description="An id, a name, or name@version")


class Pin(Strict):
    version: Annotated[Count, Field(ge=1, lt=2**31)] | None = Field(
        description="null follows the latest"
    )
