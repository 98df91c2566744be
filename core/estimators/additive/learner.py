"""The stages of a fit. Each changes the model, and then alternates variances and coefficients."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.partitions import InMemory
from logitd.core.data.thinning import Thinning
from logitd.core.errors import InputError, listed
from logitd.core.estimators.additive.choosing import direction_of, is_one_bin, least_useful
from logitd.core.estimators.additive.columns import BinnedColumn, Binning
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
from logitd.core.features.inputs import Inputs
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

    def learn(self, shapes: Shapes, inputs: Inputs) -> Optimum:
        if shapes.monotone == "auto":
            self._choose_directions()
        self._learn_curves()
        if shapes.max_columns:
            self._choose_columns(shapes, inputs)
        if shapes.max_bins or shapes.least_share:
            for column, smooth in self._kept():
                merge_to(shapes.max_bins, shapes.least_share, column, smooth)
        if isinstance(pairs := shapes.wanted_pairs, list):
            self._add_listed_pairs(pairs)
        else:
            self._search_pairs(pairs)
        if not self._thinning.keeps_all:
            self._move_to_all_rows()
        self._update()
        return self._update(is_last=True)

    def _kept(self) -> list[tuple[BinnedColumn, Smooth]]:
        return [(self.columns[each.axes[0].column], each) for each in self.mains]

    def _choose_directions(self) -> None:
        for column, codes in zip(self.columns, self._sample.x.codes, strict=True):
            column.direction = direction_of(column, codes, self._sample) if column.ordered else 0

    def _choose_columns(self, shapes: Shapes, inputs: Inputs) -> None:
        """Text, dates, vectors and the columns of listed pairs were asked for, and so stay."""
        assert shapes.max_columns is not None
        paired = {name for pair in shapes.listed_pairs for name in pair}
        read = {name for each in inputs.deriving for name in each.reads}
        if len(asked := (paired | read) - inputs.sources.keys()) > shapes.max_columns:
            message = f"other options need the {len(asked)} columns {listed(sorted(asked))}"
            raise InputError(f"{message}: raise `max_columns`", "shapes")
        fixed = asked | inputs.sources.keys()
        most = shapes.max_columns - len(inputs.used) + len(inputs.sources)
        lumps = [
            own
            for column, own in self._kept()
            if column.bins.column not in fixed and is_one_bin(column, shapes.least_share)
        ]
        self._drop(lumps[: len(self.mains) - 1])
        while True:
            is_fixed = [column.bins.column in fixed for column, _ in self._kept()]
            variances = self._on_sample(RowTerms.variance)
            if not (dropped := least_useful(self.mains, is_fixed, self._sample, variances, most)):
                return
            self._drop(dropped)

    def _drop(self, dropped: list[Smooth]) -> None:
        if dropped:
            self.mains = [each for each in self.mains if each not in dropped]
            self.smooths = [self.smooths[0], *self.mains]
            self._start()

    def _learn_curves(self) -> None:
        self._start()
        self._update()
        # The curves now show where they are steep, which their final bases follow.
        for column, smooth in self._kept():
            if column.ordered > 2:
                adapt_to_effect(smooth, column)
        self._update()

    def _add_listed_pairs(self, pairs: list[list[str]]) -> None:
        kept = {column.bins.column: (column, own) for column, own in self._kept()}
        sides = {name: pair_side(*kept[name]) for name in {name for pair in pairs for name in pair}}
        for one, other in ([sides[name] for name in pair] for pair in pairs):
            noise = self._clustering.design_effect([one.axis, other.axis])
            self.smooths.append(pair_smooth(one, other, FIRST_SCALE / noise, noise))
        if pairs:
            self._start()

    def _search_pairs(self, wanted: Literal["auto"] | int) -> None:
        columns = self._kept() if wanted else []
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
