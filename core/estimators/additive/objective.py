"""What the learner minimises, for given variances."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from logitd.core import progress
from logitd.core.arrays import Floats
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.estimators.additive.columns import Binned
from logitd.core.estimators.additive.monotone import Constraint
from logitd.core.estimators.additive.passes import CellSums, Tables
from logitd.core.estimators.additive.preconditioner import Preconditioner
from logitd.core.estimators.additive.smooths import Smooth, ridge_of
from logitd.core.solvers.descent import Objective, Point

# The monotone penalty's curvature changes as cells pool, and costs about this many passes.
_STIFFNESS_COST = 10


def summed(parts: Partitions[Rows[Binned]], tables: Tables, *, with_information: bool) -> CellSums:
    progress.tick(share=0.03)
    return parts.total(partial(tables.sums, with_information=with_information))


@dataclass(frozen=True)
class PenalisedLikelihood:
    parts: Partitions[Rows[Binned]]
    smooths: list[Smooth]
    constraints: list[Constraint]
    preconditioner: Preconditioner

    def objective(self) -> Objective:
        ridge, cost = ridge_of(self.smooths), _STIFFNESS_COST if self.constraints else math.inf
        return Objective(
            self._evaluate, np.arange(len(ridge)), cost, l2=ridge, exact_curvature=False
        )

    def _evaluate(self, coef: Floats, *, with_curvature: bool) -> Point:
        tables = Tables.of(self.smooths, coef)
        sums = summed(self.parts, tables, with_information=False)
        return self.point(coef, tables, sums, with_curvature=with_curvature)

    def point(self, coef: Floats, tables: Tables, sums: CellSums, *, with_curvature: bool) -> Point:
        """Without the priors, which the descent adds as its ridge."""
        loss, curvature = sums.loss, self.preconditioner
        slopes = dict(zip(self.smooths, tables.split(-sums.residuals), strict=True))
        effects = dict(zip(self.smooths, tables.effects, strict=True))
        stiffness = None
        if self.constraints and with_curvature:
            stiffness = np.zeros((len(curvature.head),) * 2)
        for constraint in self.constraints:
            table = effects[constraint.smooth]
            excess = constraint.excess(table)
            loss += float((constraint.weights * excess**2).sum()) / 2
            slopes[constraint.smooth] += constraint.weights * excess
            if stiffness is not None:
                constraint.add_curvature(stiffness, curvature, table, excess)
        gradient = np.concatenate([smooth.gradient(cells) for smooth, cells in slopes.items()])
        curvature = curvature if stiffness is None else curvature.with_stiffness(stiffness)
        return Point(coef, loss, gradient, curvature if with_curvature else None)
