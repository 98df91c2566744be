"""The fit itself: rounds of new curvature, new variances, and steps toward the optimum for them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from logitd.core import progress
from logitd.core.arrays import Floats
from logitd.core.data.partitions import InMemory
from logitd.core.data.thinning import Thinning
from logitd.core.estimators.additive.columns import Binning
from logitd.core.estimators.additive.effective import Clustering
from logitd.core.estimators.additive.merging import merge_to
from logitd.core.estimators.additive.monotone import Constraint, constraints_of
from logitd.core.estimators.additive.pairs import (
    SCREENED_COLUMNS,
    PairSide,
    find_pairs,
    pair_side,
    pair_smooth,
)
from logitd.core.estimators.additive.passes import CellSums, Tables, held_in_parts
from logitd.core.estimators.additive.smooths import (
    FIRST_SCALE,
    Smooth,
    adapt_to_effect,
    baseline_smooth,
    column_smooth,
)
from logitd.core.estimators.additive.steering import Steering, spans_of
from logitd.core.estimators.additive.variances import ridge_of, update_scales
from logitd.core.shape_options import Shapes
from logitd.core.solvers.descent import MAX_STEPS, Descent, Objective, Point, descend
from logitd.core.solvers.likelihood import RowTerms
from logitd.core.solvers.loop import Run

_MOST_PAIRS = 60
# The next step would move the logits by 1e-4, a tenth of what the effects are rounded to.
_TOLERANCE = 1e-8
_ROUGH_STEPS = 12
# Between variance updates it is enough to be within a few nats of the optimum.
_ROUGH_NATS = 3
# Once passes go over more rows than the sample's, a Hessian this many times as fine pays.
_EFFORT_ON_ALL_ROWS = 4
# The monotone penalty's curvature changes as cells pool, and costs about this many passes.
_STIFFNESS_COST = 10


class Learner:
    def __init__(self, binning: Binning, thinning: Thinning, baseline: float, seed: int) -> None:
        self.columns, self._binning, self._thinning = binning.columns, binning, thinning
        self._random = np.random.default_rng(seed)
        self._sample = thinning.for_fitting(binning.sample)
        #: The rows that passes go over: first the sample's, and in the end all.
        self.parts = self._sample_parts = held_in_parts(self._sample)
        self._effort = 1
        self._clustering = Clustering.of(binning)
        self.mains = [column_smooth(*each, self._clustering) for each in enumerate(self.columns)]
        self.smooths = [baseline_smooth(baseline), *self.mains]
        self.losses: list[float] = []

    def learn(self, shapes: Shapes) -> Descent:
        self._learn_columns(shapes.max_bins)
        if shapes.pairs:
            self._learn_pairs(shapes.pairs)
        if not self._thinning.keeps_all:
            self.parts, self._effort = self._binning.parts, _EFFORT_ON_ALL_ROWS
            self._sample = self._thinning.standing_for_all(self._binning.sample)
            self._sample_parts, self.losses = InMemory([self._sample]), []
            self._round(updates_scales=False)
        self._round()
        return self._round(is_last=True)

    def _learn_columns(self, max_bins: int | None) -> None:
        self._round(updates_scales=False)
        self._round()
        self._round()
        for column, smooth in zip(self.columns, self.mains, strict=True):
            if column.ordered > 2:
                adapt_to_effect(smooth, column)
        self._round()
        if max_bins:
            for column, smooth in zip(self.columns, self.mains, strict=True):
                merge_to(max_bins, column, smooth)
            self._round(updates_scales=False)

    def _learn_pairs(self, wanted: Literal["auto"] | int | list[list[str]]) -> None:
        columns = list(zip(self.columns, self.mains, strict=True))
        if isinstance(wanted, list):
            names = {name for pair in wanted for name in pair}
            named = {
                c.bins.column: pair_side(c, own) for c, own in columns if c.bins.column in names
            }
            self._add([self._listed_pair(named[one], named[other]) for one, other in wanted])
            return
        columns.sort(key=lambda each: -each[0].shares @ each[1].table()[:, 0] ** 2)
        varying = [(column, own) for column, own in columns if np.count_nonzero(column.shares) > 1]
        sides = [pair_side(*each) for each in varying[:SCREENED_COLUMNS]]
        most = _MOST_PAIRS if wanted == "auto" else wanted
        # The second search sees what is left once the first pairs are fitted.
        for room in ((most + 1) // 2, most):
            residuals = self._on_sample(RowTerms.residual)
            found = find_pairs(sides, self.smooths, self._sample, residuals, self._clustering, room)
            if not found:
                break
            self._add(found)

    def _listed_pair(self, one: PairSide, other: PairSide) -> Smooth:
        noise = self._clustering.design_effect([one.axis, other.axis])
        return pair_smooth(one, other, FIRST_SCALE / noise, noise)

    def _add(self, pairs: list[Smooth]) -> None:
        self.smooths += pairs
        self._round(updates_scales=False)
        self._round()

    def tables(self, coef: Floats | None = None) -> Tables:
        spans = spans_of(self.smooths)
        effects = [
            each.table(None if coef is None else coef[span])
            for each, span in zip(self.smooths, spans, strict=True)
        ]
        return Tables([each.axes for each in self.smooths], effects)

    def steering_for(self, smooths: list[Smooth]) -> Steering:
        """At the present fit, for its smooths or for copies of them with other priors."""
        variances = self._on_sample(RowTerms.variance)
        return Steering(smooths, self._sample, variances, self._random, self._effort)

    def _on_sample(self, derivative: Callable[[RowTerms], Floats]) -> Floats:
        tables = self.tables()
        return self._sample_parts.gather(lambda rows: derivative(tables.likelihood(rows)))

    def _sums(self, tables: Tables, *, with_information: bool = False) -> CellSums:
        progress.tick(share=0.03)
        return self.parts.total(partial(tables.sums, with_information=with_information))

    def _round(self, *, updates_scales: bool = True, is_last: bool = False) -> Descent:
        smooths, tables = self.smooths, self.tables()
        sums = self._sums(tables, with_information=True)
        assert sums.information is not None
        for smooth, information in zip(smooths, tables.split(sums.information), strict=True):
            smooth.information = information
        self.steering = self.steering_for(smooths)
        if updates_scales:
            update_scales(smooths, self.steering)
        constraints = [each for smooth in smooths for each in constraints_of(smooth, self.columns)]

        def evaluate(coef: Floats, *, with_curvature: bool) -> Point:
            tables = self.tables(coef)
            return self._point(
                coef, tables, self._sums(tables), constraints, with_curvature=with_curvature
            )

        coef = np.concatenate([smooth.coef for smooth in smooths])
        cost = _STIFFNESS_COST if constraints else math.inf
        self.objective = Objective(
            evaluate, np.arange(len(coef)), cost, l2=ridge_of(smooths), exact_curvature=False
        )
        start = self._point(coef, tables, sums, constraints, with_curvature=True)
        tolerance = _TOLERANCE if is_last else _ROUGH_NATS / self.steering.information
        run = Run(descend(self.objective, start, tolerance))
        last = run.until(
            MAX_STEPS if is_last else _ROUGH_STEPS, lambda it: it.settled and it.steps > 0
        )
        for smooth, span in zip(smooths, spans_of(smooths), strict=True):
            smooth.coef = last.coef[span]
        self.losses += run.history()[bool(self.losses) :]
        return last

    def _point(
        self,
        coef: Floats,
        tables: Tables,
        sums: CellSums,
        constraints: list[Constraint],
        *,
        with_curvature: bool,
    ) -> Point:
        loss, slopes = (
            sums.loss,
            dict(zip(self.smooths, tables.split(-sums.residuals), strict=True)),
        )
        effects, steering = dict(zip(self.smooths, tables.effects, strict=True)), self.steering
        stiffness = np.zeros((len(steering.head),) * 2) if constraints and with_curvature else None
        for constraint in constraints:
            table = effects[constraint.smooth]
            excess = constraint.excess(table)
            loss += float((constraint.weights * excess**2).sum()) / 2
            slopes[constraint.smooth] += constraint.weights * excess
            if stiffness is not None:
                constraint.add_curvature(stiffness, steering, table, excess)
        gradient = np.concatenate([smooth.gradient(cells) for smooth, cells in slopes.items()])
        curvature = steering if stiffness is None else steering.with_stiffness(stiffness)
        return Point(coef, loss, gradient, curvature if with_curvature else None)
