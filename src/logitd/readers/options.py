"""How to read a table, and what each of its columns is for."""

from collections.abc import Set
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, StrictStr, model_validator

from logitd.core.data.roles import ROLES
from logitd.core.errors import InputError
from logitd.core.option_types import Count, Names, Number
from logitd.core.options import Clustered, CvOptions, FitOptions, PredictOptions
from logitd.core.schema import Scalar, Strict
from logitd.core.threshold_options import costs_in

#: Each role's column: its name, or its values.
GivenRoles = dict[str, str | list[Any]]
Scalars = Annotated[list[Scalar], Field(fail_fast=True)]
Numbers = Annotated[list[Number], Field(fail_fast=True)]
_OR_COLUMN = "a list, or a column's name"


class FileOptions(Strict):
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
            if getattr(self, name) != FileOptions.model_fields[name].default:
                raise InputError(f"`{name}` does not apply to {form}: leave it out", name)


_FILE_ONLY = FileOptions.model_fields.keys() - {"decimal"}


class TableOptions(FileOptions):
    feature_names: Names | None = Field(None, description="The names of X's columns")
    y: Scalars | None = Field(None, description="Each row's class")
    target: StrictStr | None = Field(None, description="The outcome's column")
    weights: StrictStr | Numbers | None = Field(None, description=f"Row weights: {_OR_COLUMN}")
    trials: StrictStr | Numbers | None = Field(
        None, description=f"Makes the target a count of events, or a share: {_OR_COLUMN}"
    )
    offset: StrictStr | Numbers | None = Field(
        None, description=f"Added to the logit: {_OR_COLUMN}"
    )

    groups: StrictStr | Scalars | Literal[False] | None = Field(
        None,
        description=f"Subjects: {_OR_COLUMN}. By default the model's column, or one with a "
        "subject's id that repeats. false takes the rows for independent",
    )
    gaps: Scalars = Field(
        default_factory=list, max_length=100, description="More values that mean a gap in a feature"
    )

    def roles(self) -> GivenRoles:
        given = self.__dict__
        if self.target is None and self.__pydantic_fields_set__.isdisjoint(ROLES):
            return {}
        roles = {name: given[name] for name in ROLES if given.get(name) not in (None, False)}
        if self.target is not None:
            roles["y"] = self.target
        return roles

    def cost_columns(self) -> list[str]:
        """Those that the request's own thresholds name."""
        costs = costs_in(self.__dict__.get("thresholds"))
        return costs.columns if costs else []

    def counts_rows(self) -> bool:
        """Whether one line can stand for several observations."""
        return self.trials is not None or self.__dict__.get("weight_kind") == "frequency"


class TrainingOptions(TableOptions, FitOptions):
    features: Annotated[Names, Field(min_length=1)] | None = Field(
        None, description="The columns to use. By default, all that have no other role"
    )
    exclude: Names = Field([], description="Columns to leave out, such as an id")
    time: StrictStr | Scalars | None = Field(None, description=f"Numbers or dates: {_OR_COLUMN}")

    def roles(self) -> GivenRoles:
        if isinstance(self.covariance, Clustered):
            return super().roles() | {"cluster": self.covariance.cluster}
        return super().roles()

    def finds_its_outcome(self) -> bool:
        """Whether the rows come from somewhere that knows which column that is."""
        return False

    @model_validator(mode="after")
    def _has_outcome(self) -> Self:
        if self.y is None and self.target is None and not self.finds_its_outcome():
            raise ValueError("give the labels in `y`, or their column's name in `target`")
        if self.features is not None and self.exclude:
            raise ValueError("give `features` or `exclude`, not both")
        return self


class ValidationOptions(TrainingOptions, CvOptions):
    fold_ids: StrictStr | Scalars | None = Field(None, description=f"Own folds: {_OR_COLUMN}")

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        given = {name for name in self.model_fields_set if getattr(self, name) is not None}
        given -= {"groups"} if self.groups is False else set()
        for way, others in (
            ("fold_ids", {"folds", "stratify", "repeats", "groups", "time"}),
            ("time", {"repeats"} if self.repeats > 1 else set()),
        ):
            if way in given and given & others:
                raise ValueError(f"`{way}` fixes the folds: leave out `{min(given & others)}`")
        return self


class ScoringOptions(TableOptions, PredictOptions):
    pass
