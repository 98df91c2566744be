"""Coefficients together with their layout: all that it takes to score a table."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.table import Doubt, Table
from logitd.core.features.design import Design
from logitd.core.features.inputs import Inputs, Values
from logitd.core.features.inputs.base import GAP_REASON
from logitd.core.features.layout import Encoding, Layout
from logitd.core.features.scaling import Scaling
from logitd.core.options import Outside
from logitd.core.schema import Tolerant

# The square of a logit must stay finite.
_LARGEST_LOGIT = 1e150
# So many of a design's cells stay in the cache.
_CELLS_AT_ONCE = 100_000


class RowReason(Tolerant):
    """Why a row is undecided."""

    row: int
    column: str | None
    reason: str

    def text(self) -> str:
        return self.reason if self.column is None else f"{self.column}: {self.reason}"


@dataclass(slots=True)
class Scored:
    #: NaN where a row can't be scored.
    logits: Floats
    #: The features as they came, and in the model's codes.
    table: Table
    values: Values
    doubts: list[Doubt]
    #: The rows that have a logit, but get no label. None if there is no doubt.
    withheld: Mask | None = None

    def at(self, rows: Ints) -> tuple[Floats, Mask | None]:
        """Those rows' logits, and which of them are withheld."""
        return self.logits[rows], None if self.withheld is None else self.withheld[rows]

    def with_doubts(self, doubts: list[Doubt], withheld: Mask | None) -> Scored:
        return replace(self, doubts=[*self.doubts, *doubts], withheld=withheld)

    def reasons(self, inputs: Inputs, *, scorable: bool) -> list[RowReason]:
        """The first doubt about each unscored row, or about each withheld one."""
        wanted = self.withheld if scorable else np.isnan(self.logits)
        found: dict[int, RowReason] = {}
        for doubt in self.doubts:
            if wanted is not None and doubt.is_scorable == scorable:
                column, prefix = doubt.column, ""
                if column in inputs.sources and column not in inputs.used:
                    column, prefix = inputs.sources[column].derived[column][-1], f"{column}: "
                for row in set(doubt.rows[wanted[doubt.rows]].tolist()) - found.keys():
                    found[row] = RowReason(
                        row=row, column=column, reason=prefix + doubt.reason(row)
                    )
        return [found[row] for row in sorted(found)]


@dataclass(frozen=True)
class Predictor[L: Encoding]:
    layout: L
    scaling: Scaling
    #: On the scaled columns, and zero where a column has no coefficient.
    coef: Floats

    def compact(self: Predictor[Layout]) -> Predictor[Encoding]:
        head = self.layout.head
        scaling = Scaling(self.scaling.centre[:head].copy(), self.scaling.scale[:head].copy())
        return Predictor(self.layout.compact(), scaling, self.coef)

    def score(
        self,
        table: Table,
        offset: Floats | None,
        outside: Outside = "withhold",
        doubts: Sequence[Doubt] = (),
    ) -> Scored:
        """`doubts` are those of the table's reader."""
        inputs = self.layout.inputs
        table, found = inputs.features_of(table)
        values = inputs.read(table)
        found = [*doubts, *found, *inputs.doubts(table, values)]
        for term in self.layout.doubting:
            found += term.doubts(inputs, values)
        logits = self._logits(values)
        if offset is not None:
            logits += offset
        if not math.isfinite(logits.dot(logits)):
            found += _unbounded(logits, offset)
        if not found:
            return Scored(logits, table, values, found)
        withheld = np.zeros(len(logits), bool)
        for doubt in found:
            if not doubt.is_scorable:
                logits[doubt.rows] = np.nan
            elif outside == "withhold":
                withheld[doubt.rows] = True
        return Scored(logits, table, values, found, withheld & ~np.isnan(logits))

    @cached_property
    def _unscaled(self) -> tuple[Floats, Floats]:
        coef = self.scaling.unscaled(self.coef[: len(self.scaling.scale)])
        return np.array(coef[0]), coef[1 : self.layout.head]

    @cached_property
    def _rows_at_once(self) -> int:
        return max(_CELLS_AT_ONCE // self.layout.row_cells, 1_000)

    def _logits(self, values: Values) -> Floats:
        if (rows := len(values.numbers)) > (most := self._rows_at_once) and self.layout.factors:
            stretches = (values.take(slice(start, start + most)) for start in range(0, rows, most))
            return np.concatenate([self._logits(stretch) for stretch in stretches])
        if self.scaling.is_extreme:
            return self.design(values).times(self.coef)
        return self.layout.encode(values).linear(*self._unscaled, self.coef)

    def parts(self, values: Values) -> Floats:
        """What each dense column, and then each factor, adds to each row's logit."""
        design, dense = self.layout.encode(values), slice(1, self.layout.head)
        scaled = (design.dense - self.scaling.centre[dense]) / self.scaling.scale[dense]
        return np.concatenate([(scaled * self.coef[dense]).T, self.coef.take(design.index)])

    def design(self, values: Values) -> Design:
        return self.scaling.applied(self.layout.encode(values))


def _unbounded(logits: Floats, offset: Floats | None) -> Iterator[Doubt]:
    if offset is not None:
        yield Doubt("offset", np.flatnonzero(~np.isfinite(offset)), lambda _: GAP_REASON)
    rows = np.flatnonzero(~(np.abs(logits) < _LARGEST_LOGIT))
    yield Doubt(None, rows, lambda _: "values too large to score")
