"""Coefficients together with their layout: all that it takes to score a table."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.table import GAP, Table
from logitd.core.errors import quoted
from logitd.core.features.design import Design
from logitd.core.features.inputs import UNKNOWN, Values
from logitd.core.features.layout import Layout
from logitd.core.features.scaling import Scaling
from logitd.core.schema import Strict


class Unscored(Strict):
    """A row that has no probability, and why."""

    row: int
    column: str | None
    reason: str


@dataclass
class Predictor:
    layout: Layout
    scaling: Scaling
    #: On the scaled columns, and zero where a column has no coefficient.
    coef: Floats

    @cached_property
    def _has_zeros(self) -> bool:
        return not (self.coef / self.scaling.scale)[1 : self.layout.head].all()

    def score(self, table: Table, offset: Floats | None) -> tuple[Floats, Values]:
        """Each row's logit, NaN where the row can't be scored, and the values behind it."""
        values, unknown = self.layout.inputs.read(table), None
        if len(values.codes) and values.codes.min(initial=0) == UNKNOWN:
            unknown = (values.codes == UNKNOWN).any(axis=0)
            values.codes = np.maximum(values.codes, 0)
        design = self.design(values)
        logit = design.times(self.coef)
        if offset is not None:
            logit += offset
        if self._has_zeros and not math.isfinite(design.dense.sum()):
            # BLAS may skip a column whose coefficient is zero, depending on the batch's shape.
            logit[~np.isfinite(design.dense).all(axis=1)] = np.nan
        if unknown is not None:
            logit[unknown] = np.nan
        if not math.isfinite(logit @ logit):
            logit[~(np.abs(logit) < 1e150)] = np.nan
        return logit, values

    def design(self, values: Values) -> Design:
        return self.scaling.applied(self.layout.encode(values))

    def why_unscored(self, table: Table, logit: Floats, offset: Floats | None) -> list[Unscored]:
        """The first fault of each row that `score` gave no logit."""
        rows = np.flatnonzero(np.isnan(logit))
        table, inputs = table.take(rows), self.layout.inputs
        values = inputs.read(table)
        faults: dict[int, tuple[str | None, str]] = {}
        numbers, names = values.numbers, list(inputs.numbers)
        for row, column in np.argwhere(~np.isfinite(numbers)).tolist():
            reason = "missing value" if math.isnan(numbers[row, column]) else "not a finite number"
            faults.setdefault(row, (names[column], reason))
        levels, names = list(table.levels.values()), list(inputs.categories)
        for column, row in np.argwhere(values.codes == UNKNOWN).tolist():
            code = table.codes[column, row]
            reason = (
                "missing value" if code == GAP else f"unseen level {quoted(levels[column][code])}"
            )
            faults.setdefault(row, (names[column], reason))
        for row in (
            np.flatnonzero(~np.isfinite(offset[rows])).tolist() if offset is not None else []
        ):
            faults.setdefault(row, ("offset", "missing value"))
        found = (faults.get(row, (None, "values too large to score")) for row in range(len(rows)))
        return [
            Unscored(row=row, column=column, reason=reason)
            for row, (column, reason) in zip(rows.tolist(), found, strict=True)
        ]
