"""The stages of a fit. Each changes the model, and then alternates variances and coefficients."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.partitions import InMemory
from logitd.core.data.thinning import Thinning
from logitd.core.estimators.additive.columns import Binning
from logitd.core.estimators.additive.effective import Clustering
from logitd.core.estimators.additive.merging import merge_to
from logitd.core.estimators.additive.monotone import constraints_of
from logitd.core.estimators.additive.objective import PenalisedLikelihood, summed
from logitd.core.estimators.additive.pairs import (
    SCREENED_COLUMNS,
    find_pairs,
    pair_side,
    pair_smooth,
)
from logitd.core.estimators.additive.passes import Tables, held_in_parts
from logitd.core.estimators.additive.preconditioner import Preconditioner
from logitd.core.estimators.additive.priors import FIRST_SCALE
from logitd.core.estimators.additive.smooths import (
    Smooth,
    adapt_to_effect,
    baseline_smooth,
    coefficients_of,
    column_smooth,
    spans_of,
)
from logitd.core.estimators.additive.variances import update_scales
from logitd.core.shape_options import Shapes
from logitd.core.solvers.descent import MAX_STEPS, descend
from logitd.core.solvers.likelihood import RowTerms
from logitd.core.solvers.loop import Run

_MOST_PAIRS = 60
# The next step would move the logits by 1e-4, a tenth of what the effects are rounded to.
_TOLERANCE = 1e-8
# Between variance updates it is enough to be within a few nats of the optimum.
_ROUGH_NATS, _ROUGH_STEPS = 3, 12
# Once passes go over more rows than the sample's, a preconditioner this many times as fine pays.
_EFFORT_ON_ALL_ROWS = 4


class Optimum(NamedTuple):
    converged: bool
    gradient_norm: float
    preconditioner: Preconditioner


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

    def learn(self, shapes: Shapes) -> Optimum:
        self._learn_curves()
        if shapes.max_bins:
            self._merge_bins(shapes.max_bins)
        if isinstance(shapes.pairs, list):
            self._add_listed_pairs(shapes.pairs)
        else:
            self._search_pairs(shapes.pairs)
        if not self._thinning.keeps_all:
            self._move_to_all_rows()
        self._update()
        return self._update(is_last=True)

    def _learn_curves(self) -> None:
        self._start()
        self._update()
        # The curves now show where they are steep, which their final bases follow.
        for column, smooth in zip(self.columns, self.mains, strict=True):
            if column.ordered > 2:
                adapt_to_effect(smooth, column)
        self._update()

    def _merge_bins(self, most: int) -> None:
        for column, smooth in zip(self.columns, self.mains, strict=True):
            merge_to(most, column, smooth)

    def _add_listed_pairs(self, pairs: list[list[str]]) -> None:
        place = {column.bins.column: at for at, column in enumerate(self.columns)}
        named = {place[name] for pair in pairs for name in pair}
        sides = {at: pair_side(self.columns[at], self.mains[at]) for at in named}
        for one, other in ([sides[place[name]] for name in pair] for pair in pairs):
            noise = self._clustering.design_effect([one.axis, other.axis])
            self.smooths.append(pair_smooth(one, other, FIRST_SCALE / noise, noise))
        if pairs:
            self._start()

    def _search_pairs(self, wanted: Literal["auto"] | int) -> None:
        columns = list(zip(self.columns, self.mains, strict=True)) if wanted else []
        columns.sort(key=lambda each: -each[0].shares @ each[1].table()[:, 0] ** 2)
        varying = [(column, own) for column, own in columns if np.count_nonzero(column.shares) > 1]
        sides = [pair_side(*each) for each in varying[:SCREENED_COLUMNS]]
        most = _MOST_PAIRS if wanted == "auto" else wanted
        # The second search sees what is left once the first pairs are fitted.
        for room in ((most + 1) // 2, most) if sides else ():
            residuals = self._on_sample(RowTerms.residual)
            found = find_pairs(sides, self.smooths, self._sample, residuals, self._clustering, room)
            if not found:
                break
            self.smooths += found
            self._start()

    def _move_to_all_rows(self) -> None:
        """From here on the sample only serves the preconditioner."""
        self.parts, self._effort = self._binning.parts, _EFFORT_ON_ALL_ROWS
        self._sample = self._thinning.standing_for_all(self._binning.sample)
        self._sample_parts, self.losses = InMemory([self._sample]), []
        self._refit()

    def _start(self) -> None:
        """New coefficients are zero, and say nothing of their variances until they are fitted."""
        self._refit()
        self._update()

    def _refit(self) -> None:
        self._update(moves_scales=False)

    def _update(self, *, moves_scales: bool = True, is_last: bool = False) -> Optimum:
        """Renews the curvature, then the variances, and then steps toward the optimum for them."""
        smooths, coef = self.smooths, coefficients_of(self.smooths)
        tables = Tables.of(smooths, coef)
        sums = summed(self.parts, tables, with_information=True)
        assert sums.information is not None
        for smooth, information in zip(smooths, tables.split(sums.information), strict=True):
            smooth.information = information
        preconditioner = self.preconditioner_for(smooths)
        if moves_scales:
            update_scales(smooths, preconditioner)
        constraints = [each for smooth in smooths for each in constraints_of(smooth, self.columns)]
        likelihood = PenalisedLikelihood(self.parts, smooths, constraints, preconditioner)
        objective = likelihood.objective()
        tolerance = _TOLERANCE if is_last else _ROUGH_NATS / preconditioner.information
        start = likelihood.point(coef, tables, sums, with_curvature=True)
        run = Run(descend(objective, start, tolerance))
        most = MAX_STEPS if is_last else _ROUGH_STEPS
        last = run.until(most, lambda it: it.settled and it.steps > 0)
        for smooth, span in zip(smooths, spans_of(smooths), strict=True):
            smooth.coef = last.coef[span]
        self.losses += run.history()[bool(self.losses) :]
        norm = float(np.linalg.norm(objective.gradient(last.point)))
        return Optimum(last.settled, norm, preconditioner)

    def preconditioner_for(self, smooths: list[Smooth]) -> Preconditioner:
        """At the present fit, for its smooths or for copies of them with other priors."""
        variances = self._on_sample(RowTerms.variance)
        return Preconditioner(smooths, self._sample, variances, self._random, self._effort)

    def _on_sample(self, derivative: Callable[[RowTerms], Floats]) -> Floats:
        tables = Tables.of(self.smooths, coefficients_of(self.smooths))
        return self._sample_parts.gather(lambda rows: derivative(tables.likelihood(rows)))
