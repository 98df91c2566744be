"""A number: its training range, and what becomes of its gaps."""

import math
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, Mask, quantiles
from logitd.core.data.partitions import Partitions
from logitd.core.data.rounding import in_any_precision
from logitd.core.data.rows import Rows
from logitd.core.data.table import Doubt, Table
from logitd.core.errors import InputError, quoted
from logitd.core.features.inputs.base import GAP_REASON, CellKind, Input, Training

# So many values with none below zero show that a negative one is a code or a mistake.
_NEVER_NEGATIVE_ROWS = 500
# So many rows with two values between them show that a column is a flag, or two codes.
_TWO_VALUES_ROWS = 100


class NumberInput(Input):
    kind: Literal["number"] = "number"
    fill: float | None = Field(None, description="What a gap is replaced by")
    range: tuple[float, float] | None = Field(None, description="Of the training rows, if known")
    supported: tuple[float, float] = Field(description="Training says nothing of values outside")
    has_two_values: bool = Field(False, description="Then only the ends of `range` are supported")
    special: list[float] = Field(
        default_factory=list, description="Codes that are supported, wherever they lie"
    )
    gaps: Literal["unscored", "withheld", "binned"] = Field(
        "unscored", description="Where there is no `fill`"
    )
    cells: ClassVar[CellKind] = "numbers"
    is_feature: ClassVar[bool] = True

    @classmethod
    def learn(cls, training: Training) -> Iterator[Self]:
        summary = training.summary
        extremes = np.array(summary.extremes)
        lows, highs = extremes[:, 0].min(axis=0).tolist(), extremes[:, 1].max(axis=0).tolist()
        for at, name in enumerate(summary.table.numeric_names):
            low, high, fill = lows[at], highs[at], None
            if training.options.gap_rule == "impute" and name in summary.gaps:
                fill = float(quantiles(*known_values(training.parts, name), np.array([0.5]))[0])
            number = cls.spanning(name, low, high, summary.known[at], fill)
            if not summary.with_more_values[at] and summary.known[at] >= _TWO_VALUES_ROWS:
                ends = extremes[:, :, at]
                if len(np.unique(ends[np.isfinite(ends)])) == 2:
                    number = number.changed(has_two_values=True, supported=(low, high))
            yield number

    @classmethod
    def spanning(
        cls, name: str, low: float, high: float, rows: float, fill: float | None = None
    ) -> Self:
        """`rows` is how many values lay from `low` to `high`."""
        if low > high:
            low = high = 0
        margin = high - low
        floor = 0 if low == 0 and rows >= _NEVER_NEGATIVE_ROWS else -math.inf
        if low > 0:
            # The same margin on the log scale. Below it lie a zero for a gap, and another unit.
            floor = low * (low / high)
        supported = max(low - margin, floor), high + margin
        return cls(name=name, fill=fill, range=(low, high), supported=supported)

    def doubts(self, values: Floats, unsupported: Mask) -> Iterator[Doubt]:
        far = unsupported & np.isfinite(values) & ~np.isin(values, in_any_precision(self.special))
        gaps = np.isnan(values) & (self.gaps != "binned")
        for rows, reason, is_scorable in (
            (gaps, lambda _: GAP_REASON, self.gaps == "withheld"),
            (np.isinf(values), lambda _: "not a finite number", False),
            (far, lambda row: self._why_unsupported(float(values[row])), True),
        ):
            if len(found := rows.nonzero()[0]):
                yield Doubt(self.name, found, reason, is_scorable)

    @property
    def takes_unknown(self) -> bool:
        return self.gaps != "unscored"

    def _why_unsupported(self, value: float) -> str:
        if self.range is None:
            return f"{value:g} is far from the values in training"
        low, high = self.range
        if self.has_two_values:
            return f"training had only the values {low:g} and {high:g}, and never {value:g}"
        if self.supported[0] == 0 > value >= 2 * low - high:
            return f"{value:g} is negative, and no value in training was"
        return f"{value:g} is far outside the training range, {low:g} to {high:g}"


def known_values(parts: Partitions[Rows[Table]], name: str) -> tuple[Floats, Floats | None]:
    """A number's values without its gaps, and their weights."""
    values = parts.gather(lambda rows: rows.x.numbers[:, rows.x.numeric_names.index(name)])
    known = ~np.isnan(values)
    if not known.any():
        raise InputError(f"column {quoted(name)} has no values: list it in `exclude`", "features")
    weighted = parts.total(lambda rows: int(rows.weights is not None))
    return values[known], parts.gather(lambda rows: rows.repeats)[known] if weighted else None
