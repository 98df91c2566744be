"""The requests. Each is validated by one model, whichever form it came in."""

from collections.abc import Set
from typing import Annotated, Any, Literal, Self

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

from core.arrays import Floats
from core.errors import Frozen, InputError
from core.options import Band, Clustered, Count, CvOptions, FitOptions, Names, Number, OpenShare
from core.table import Label

Cell = Label | None
Records = list[dict[str, Any]]
Columns = dict[str, list[Any]]
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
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


def _as_table(value: Any) -> Any:
    """Checks the shape alone. Cells are checked when their column is typed."""
    if isinstance(value, dict) and value:
        for name, column in value.items():
            if not isinstance(column, list):
                raise ValueError(f"column {name[:60]!r} is no list. Send one record as [{{...}}]")
            if len(column) != (rows := len(next(iter(value.values())))):
                raise ValueError(f"column {name[:60]!r} has {len(column)} rows, the first {rows}")
    elif isinstance(value, list) and value:
        if set(map(type, value)) != {dict}:
            row = next(i for i, record in enumerate(value) if not isinstance(record, dict))
            raise ValueError(f"row {row} is no object. Rows of numbers go in X")
    else:
        raise ValueError("give a list of records, or an object of columns, with at least one row")
    return value


def _not_an_id(name: str) -> str:
    if len(name) == ID_DIGITS and set(name) <= set("0123456789abcdef"):
        raise ValueError("this could be taken for a model id")
    return name


Name = Annotated[StrictStr, Field(pattern=NAME_PATTERN), AfterValidator(_not_an_id)]
Labels = Annotated[list[Label], Field(fail_fast=True)]
Numbers = Annotated[list[Number], Field(fail_fast=True)]
_OR_COLUMN = "a list, or a column's name"


class FileFields(Frozen):
    """How to read a file, where the file leaves doubt."""

    header: StrictBool | None = Field(None, description="false where the first row is data")
    header_row: Count | None = Field(None, description="The table's first line, counted from 0")
    skip_rows: Count = Field(0, description="Rows to skip below the header, such as units")
    separator: Literal[",", ";", "\t", "|", " "] | None = None
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark")
    encoding: StrictStr | None = Field(None, description="The text's encoding, such as cp1250")
    sheet: StrictStr | None = Field(None, description="The workbook's sheet")

    def refuse_those_not_for(self, form: str, allowed: Set[str] = frozenset()) -> None:
        for name in (self.model_fields_set & _FILE_ONLY) - allowed:
            if getattr(self, name) != FileFields.model_fields[name].default:
                raise InputError(f"`{name}` does not apply to {form}: leave it out", name)


_FILE_ONLY = FileFields.model_fields.keys() - {"decimal"}


class DataFields(FileFields):
    X: Matrix | None = Field(None, description="Rows of finite numbers, with no column of ones")
    y: Labels | None = Field(None, description="Each row's label")
    feature_names: Names | None = Field(None, description="The names of X's columns")
    data: (
        Annotated[
            Records | Columns,
            PlainValidator(_as_table, list[dict[str, Cell]] | dict[str, list[Cell]]),
        ]
        | None
    ) = Field(None, description="A list of records, or an object of columns")
    target: StrictStr | None = Field(None, description="The outcome's column")
    weights: StrictStr | Numbers | None = Field(None, description=f"Frequencies: {_OR_COLUMN}")
    offset: StrictStr | Numbers | None = Field(
        None, description=f"Added to the logit: {_OR_COLUMN}"
    )

    def roles(self) -> dict[str, str | list[Any]]:
        """The columns that are not features: by name, or as a list."""
        y = self.y if self.target is None else self.target
        given = (("y", y), ("weights", self.weights), ("offset", self.offset))
        return {role: value for role, value in given if value is not None}


class TrainingFields(DataFields, FitOptions):
    source: StrictStr | None = Field(None, description="Parquet below the server's data root")
    features: Annotated[Names, Field(min_length=1)] | None = Field(
        None, description="The columns to use. By default, all that have no other role"
    )
    exclude: Names = Field([], description="Columns to leave out, such as an id")
    groups: StrictStr | Labels | None = Field(None, description=f"Subjects: {_OR_COLUMN}")
    time: StrictStr | Labels | None = Field(None, description=f"Numbers or dates: {_OR_COLUMN}")

    def roles(self) -> dict[str, str | list[Any]]:
        cluster = self.covariance.cluster if isinstance(self.covariance, Clustered) else None
        given = (("cluster", cluster), ("groups", self.groups), ("time", self.time))
        return super().roles() | {role: value for role, value in given if value is not None}

    @model_validator(mode="after")
    def _has_outcome(self) -> Self:
        if self.y is None and self.target is None:
            raise ValueError("give the labels in `y`, or their column's name in `target`")
        if self.features is not None and self.exclude:
            raise ValueError("give `features` or `exclude`, not both")
        return self


class FitRequest(TrainingFields):
    name: Name | None = Field(None, description="Makes this model the name's next version")
    save: StrictBool = Field(True, description="false fits and keeps nothing")

    @model_validator(mode="after")
    def _named_is_saved(self) -> Self:
        if self.name is not None and not self.save:
            raise ValueError("a model with a `name` is saved: leave out `name` or `save`")
        return self


class CvRequest(TrainingFields, CvOptions):
    fold_ids: StrictStr | Labels | None = Field(None, description=f"Own folds: {_OR_COLUMN}")

    def roles(self) -> dict[str, str | list[Any]]:
        return super().roles() | ({} if self.fold_ids is None else {"fold_ids": self.fold_ids})

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        given = {name for name in self.model_fields_set if getattr(self, name) is not None}
        for way, others in (
            ("fold_ids", {"folds", "stratify", "repeats", "groups", "time"}),
            ("time", {"repeats"} if self.repeats > 1 else set()),
        ):
            if way in given and given & others:
                raise ValueError(f"`{way}` fixes the folds: leave out `{min(given & others)}`")
        return self


class PredictRequest(DataFields):
    model_id: StrictStr = Field(description="An id, a name, or name@version")
    thresholds: Band | None = Field(None, description="Instead of the model's own")
    interval: OpenShare | None = Field(None, description="The confidence of each row's interval")
    explain: Annotated[Count, Field(ge=1)] | None = Field(None, description="Reasons for each row")


class Pin(Frozen):
    version: Annotated[Count, Field(ge=1, lt=2**31)] | None = Field(
        description="null follows the latest"
    )
