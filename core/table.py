"""What every input form becomes."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import Field, StrictBool, StrictInt, StrictStr

from core.arrays import Floats, Ints, take_rows
from core.parts import InMemory, Parts, cuts

Label = (
    StrictBool
    | Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)]
    | Annotated[float, Field(strict=True)]
    | StrictStr
)
#: The code of an empty cell. As an index it picks the last entry of a lookup table.
GAP = -1
_WHOLE_DECIMAL = re.compile(r"(-?\d+)[.,]0+")


def plain(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def spelled(label: Label) -> str:
    """A label as a file would hold it, so that JSON's 1 and a CSV's 1 are one level."""
    if isinstance(label, bool):
        return "true" if label else "false"
    return str(plain(label) if isinstance(label, float) else label).strip()


def folded(text: str) -> str:
    """Without letter case, padding, and the ways that Unicode has to write one letter."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def loosely(label: Label) -> str:
    """A label folded, and without a trailing `.0`."""
    text = folded(spelled(label))
    return whole[1] if (whole := _WHOLE_DECIMAL.fullmatch(text)) else text


def level_key(level: str) -> str:
    """What two spellings of one level share."""
    return loosely(level).removesuffix(".")


def sort_order(labels: Sequence[Label]) -> list[int]:
    """By value if all are numbers, and else by code point."""
    texts = [spelled(label) for label in labels]
    try:
        values = [float(text) for text in texts]
    except ValueError:
        values = [math.nan]
    if all(map(math.isfinite, values)):
        return sorted(range(len(texts)), key=lambda i: (values[i], texts[i]))
    return sorted(range(len(texts)), key=texts.__getitem__)


@dataclass(slots=True)
class Coded:
    """A column of labels, as indices into its distinct values."""

    codes: Ints
    levels: Sequence[Label]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> "Coded":
        return Coded(self.codes[rows], self.levels)


Column = Floats | Coded


@dataclass(slots=True)
class Table:
    """Feature columns. NaN is a gap, and infinity a cell that is no finite number."""

    names: Sequence[str]
    #: One row for each row; the columns are `names` without those in `levels`.
    numbers: Floats
    #: One row for each text column, holding indices into its `levels`.
    codes: Ints
    levels: Mapping[str, Sequence[str]]

    @classmethod
    def of_numbers(cls, names: Sequence[str], numbers: Floats) -> "Table":
        return cls(names, numbers, np.empty((0, len(numbers)), np.intp), {})

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def numeric_names(self) -> list[str]:
        return [name for name in self.names if name not in self.levels]

    def take(self, rows: Ints | slice) -> "Table":
        numbers = self.numbers[rows] if isinstance(rows, slice) else take_rows(self.numbers, rows)
        return Table(self.names, numbers, self.codes[:, rows], self.levels)


@dataclass(slots=True)
class Dataset:
    """Features, and the columns that have another role."""

    table: Table
    #: Any of: y, weights, offset, cluster, groups, time, fold_ids.
    roles: Mapping[str, Column] = field(default_factory=dict)
    #: The position of the first row in the whole input.
    start: int = 0

    def in_parts(self) -> Parts["Dataset"]:
        return InMemory(self.split())

    def split(self) -> list["Dataset"]:
        return [
            Dataset(
                self.table.take(rows),
                {role: column[rows] for role, column in self.roles.items()},
                self.start + rows.start,
            )
            for rows in cuts(len(self.table), len(self.table.names))
        ]
