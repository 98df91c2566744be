"""Coefficients together with their encoding: all that it takes to score a table."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Floats
from core.design import Design
from core.encoding import UNKNOWN, Layout
from core.errors import Frozen, quoted
from core.scaling import Scaling
from core.table import GAP, Table


class Unscored(Frozen):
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

    def score(self, table: Table, offset: Floats | None) -> tuple[Floats, Design]:
        """Each row's logit, which is NaN where the row can't be scored, and the design."""
        layout = self.layout
        codes = layout.level_codes(table)
        unknown = None
        if layout.categories and codes.min(initial=0) == UNKNOWN:
            unknown, codes = (codes == UNKNOWN).any(axis=0), np.maximum(codes, 0)
        design = self.scaling.applied(layout.encode(table.numbers, codes))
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
        return logit, design

    def why_unscored(self, table: Table, logit: Floats, offset: Floats | None) -> list[Unscored]:
        """The first fault of each row that `score` gave no logit."""
        rows = np.flatnonzero(np.isnan(logit))
        table, layout = table.take(rows), self.layout
        faults: dict[int, tuple[str | None, str]] = {}
        numbers = np.where(np.isnan(table.numbers), layout.fills, table.numbers)
        for row, column in np.argwhere(~np.isfinite(numbers)).tolist():
            reason = "missing value" if math.isnan(numbers[row, column]) else "not a finite number"
            faults.setdefault(row, (layout.numerics[column].name, reason))
        levels = list(table.levels.values())
        for column, row in np.argwhere(layout.level_codes(table) == UNKNOWN).tolist():
            code = table.codes[column, row]
            reason = (
                "missing value" if code == GAP else f"unseen level {quoted(levels[column][code])}"
            )
            faults.setdefault(row, (layout.categories[column].name, reason))
        for row in (
            np.flatnonzero(~np.isfinite(offset[rows])).tolist() if offset is not None else []
        ):
            faults.setdefault(row, ("offset", "missing value"))
        found = (faults.get(row, (None, "values too large to score")) for row in range(len(rows)))
        return [
            Unscored(row=row, column=column, reason=reason)
            for row, (column, reason) in zip(rows.tolist(), found, strict=True)
        ]

    def contributions(self, design: Design, means: Floats) -> Floats:
        """How far each input moves each row's logit from the training average.

        An interaction's effect is shared equally among its inputs.
        """
        layout = self.layout
        position = {name: i for i, name in enumerate(layout.names)}
        factor_of = {factor.stop: i for i, factor in enumerate(layout.factors)}
        scaled = np.asfortranarray((design.dense - design.centre) / design.scale)
        result = np.zeros((len(layout.names), len(design)))
        for term in layout.terms:
            span = slice(term.columns.start, term.columns.stop)
            if span.stop <= layout.head:
                effect = scaled[:, span.start - 1 : span.stop - 1] @ self.coef[span]
            else:
                effect = self.coef.take(design.index[factor_of[span.stop]])
            effect -= means[span] @ self.coef[span]
            for name in term.inputs:
                result[position[name]] += effect / len(term.inputs)
        return result.T
