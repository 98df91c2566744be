"""Dates and times: their hour, weekday and month as written, and the days between two of them.

No feature follows the date itself, so a model does not age with the calendar.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from logitd.core.arrays import Floats, Ints
from logitd.core.data.table import GAP, Coded, Column, Table
from logitd.core.features.inputs.base import CellKind, Derivation, Input, Training
from logitd.core.schema import Strict

DAY = 86_400
LEVELS = {
    "hours": [f"{hour:02}" for hour in range(24)],
    "weekday": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
}
#: The first of January 1970 was a Thursday.
FIRST_WEEKDAY = 3
# Until each has come round twice, a weekday or a month is only another name for the date.
_DAYS_FOR_WEEKDAYS, _DAYS_FOR_MONTHS = 13, 700


class DatePart(Strict):
    #: A curve takes the "hour" as a number, and a linear model the "hours" as levels.
    part: Literal["hour", "hours", "weekday", "month", "days", "whole_days"]
    of: list[str] = Field(min_length=1, max_length=2)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if (len(self.of) == 2) != self.part.endswith("days"):
            raise ValueError("days lie between two columns, and any other part is of one")
        return self

    @property
    def name(self) -> str:
        if len(self.of) == 2:
            return f"days from {self.of[0]} to {self.of[1]}"
        return f"{self.of[0]}[{self.part.removesuffix('s')}]"

    def values(self, moments: Sequence[Floats]) -> Column:
        """A moment is its seconds since 1970 as written, and its zone's seconds ahead of UTC."""
        seconds = moments[0][:, 0]
        if self.part == "days":
            return np.asarray((moments[1] - moments[0]) @ np.array([1, -1]) / DAY)
        if self.part == "whole_days":
            return moments[1][:, 0] // DAY - seconds // DAY
        if self.part == "hour":
            return seconds % DAY // 3_600
        whole = np.nan_to_num(seconds).astype(np.intp)
        if self.part == "month":
            codes = whole.astype("M8[s]").astype("M8[M]").astype(np.intp) % 12
        else:
            codes = (
                whole % DAY // 3_600 if self.part == "hours" else (whole // DAY + FIRST_WEEKDAY) % 7
            )
        return Coded(np.where(np.isnan(seconds), GAP, codes), LEVELS[self.part])


class DatesInput(Input):
    kind: Literal["dates"] = "dates"
    others: list[str] = Field(description="Its columns after the first, which is its name")
    parts: list[DatePart]
    zoned: list[str] = Field([], description="The columns that had times in zones other than UTC")
    cells: ClassVar[CellKind] = "dates"

    @classmethod
    def learn(cls, training: Training) -> Iterator[Self]:
        names, parts = list(dict.fromkeys(training.options.dates)), []
        has_clock, is_dated, zoned = {}, [], []
        for name in names:
            moments = training.gathered(name)
            assert isinstance(moments, np.ndarray)
            seconds = moments[~np.isnan(moments[:, 0]), 0]
            days, hours = np.unique(seconds // DAY), seconds % DAY // 3_600
            span = np.ptp(days) if len(days) else 0
            zoned += [name] * bool(np.nan_to_num(moments[:, 1]).any())
            has_clock[name] = (seconds % DAY).any()
            # A month's name alone is read as its first day, whose weekday means nothing.
            is_daily = (days.astype("M8[D]") != days.astype("M8[D]").astype("M8[M]")).any()
            wanted = {
                "hour" if training.options.shapes else "hours": (hours != hours[:1]).any(),
                "weekday": span >= _DAYS_FOR_WEEKDAYS and is_daily,
                "month": span >= _DAYS_FOR_MONTHS,
            }
            parts += [DatePart(part=part, of=[name]) for part, is_so in wanted.items() if is_so]
            # The days from a column that never changes would be the date itself.
            is_dated += [name] * bool(span)
        for pair in combinations(is_dated, 2):
            part = "days" if has_clock[pair[0]] and has_clock[pair[1]] else "whole_days"
            parts.append(DatePart(part=part, of=list(pair)))
        if names:
            yield cls(name=names[0], others=names[1:], parts=parts, zoned=zoned)

    @property
    def columns(self) -> list[str]:
        return [self.name, *self.others]

    @property
    def derived(self) -> Mapping[str, Sequence[str]]:
        return {each.name: each.of for each in self.parts}

    def kinds_of_features(self) -> Iterator[tuple[str, CellKind]]:
        return ((each.name, "levels" if each.part in LEVELS else "numbers") for each in self.parts)

    @property
    def unwatched(self) -> Collection[str]:
        return [each.name for each in self.parts if len(each.of) == 1]

    @property
    def amounts(self) -> Collection[str]:
        return [each.name for each in self.parts if each.part == "hour"]

    def uses_clock(self, column: str) -> bool:
        return any(column in e.of and e.part in ("hour", "hours", "days") for e in self.parts)

    def uses_day(self, column: str) -> bool:
        return any(column in e.of and e.part not in ("hour", "hours") for e in self.parts)

    def derive(self, table: Table) -> Derivation:
        return Derivation(
            {each.name: each.values([_moments(table, of) for of in each.of]) for each in self.parts}
        )

    def shown(self, table: Table, column: str, rows: Ints) -> Sequence[str | None]:
        written = _moments(table, column)[rows, 0].astype("M8[s]").astype(str).tolist()
        return [None if each == "NaT" else each for each in written]


def _moments(table: Table, name: str) -> Floats:
    moments = table.others[name]
    assert isinstance(moments, np.ndarray)
    return moments
