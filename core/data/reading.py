"""What reading a training table found out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import Field

from logitd.core.data.partitions import Partitions
from logitd.core.data.spelling import Mark
from logitd.core.data.table import Dataset
from logitd.core.schema import Notice, Scalar, Strict, Tolerant

PERCENT = "%"


class RoleColumn(Strict):
    column: str | None = Field(description="Taken for the role, where a request names none")


class Reading(Strict):
    """What reading the training table settled, so that later tables are read alike."""

    decimal: Mark = "."
    offset: RoleColumn | None = Field(None, description="Null where the model was fitted with none")
    groups: RoleColumn | None = Field(None, description="Null where its rows had no subjects")
    sampling_weights: str | None = Field(None, description="Their column, if the fit had one")
    gaps: list[Scalar] = Field([], description="More values that mean a gap")
    units: dict[str, str] = Field({}, description="By column: % or a currency's sign")
    dates: dict[str, str] = Field({}, description="By column: the order of day, month and year")
    widths: dict[str, int] = Field({}, description="By column: that of a sparse matrix")

    other_labels: list[Scalar] = Field([], description="Those of neither class, which are left out")
    matrix: list[str] = Field([], description="The columns of a matrix of which only some are kept")

    @property
    def group_column(self) -> str | None:
        return self.groups.column if self.groups else None


class LeftOut(Tolerant):
    column: str
    reason: str


@dataclass
class TrainingData:
    """Rows as a reader hands them over, with what it found out on the way."""

    parts: Partitions[Dataset]
    notices: list[Notice] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    reading: Reading = field(default_factory=Reading)
    #: The levels of the caller's own `fold_ids`.
    fold_names: Sequence[Scalar] | None = None
    #: The columns' names, if the rows came as a matrix.
    matrix: list[str] = field(default_factory=list)
    #: As in a Dataset.
    is_drawn: bool = False
