"""Fit a linear model: learn its terms, scale them, and run the chosen estimator."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.errors import InputError
from logitd.core.estimators.aliasing import with_full_rank
from logitd.core.estimators.elastic_net import elastic_net
from logitd.core.estimators.estimate import Estimate, Fit, Progress
from logitd.core.estimators.firth import firth, with_intercept_refitted
from logitd.core.estimators.mle import by_named_solver, from_nearby, maximum_likelihood
from logitd.core.estimators.shrinkage import (
    PureLevel,
    not_aliased,
    other_rows,
    prior_on,
    pure_levels,
)
from logitd.core.features.bin_counts import BinCounts, count_bins
from logitd.core.features.blocks import Block, logits
from logitd.core.features.layout import Layout, learn_layout
from logitd.core.features.model_frame import ModelFrame
from logitd.core.features.predictor import Predictor
from logitd.core.features.scaling import Scaling, learn_scaling
from logitd.core.limits import Limits
from logitd.core.options import ElasticNet, FitOptions
from logitd.core.solver_options import Auto
from logitd.core.solvers.curvature import Hessian
from logitd.core.solvers.linalg import DOUBTFUL, factorise
from logitd.core.solvers.problem import Problem


@dataclass(frozen=True)
class Neighbour:
    """An optimum on much the same rows. It holds none of them."""

    names: list[str]
    scaling: Scaling
    coef: Floats
    hessian: Hessian


@dataclass(slots=True, frozen=True)
class LinearFit(Fit[Estimate]):
    def parameters(self) -> float:
        own = self.estimate.optimum[self.estimate.problem.columns]
        return int(np.count_nonzero(own)) if self.estimate.name == "elastic_net" else len(own)

    def gradient_norm(self) -> float:
        estimate, objective = self.estimate, self.estimate.objective
        steepest = objective.steepest(objective.evaluate(estimate.optimum, with_curvature=False))
        return math.hypot(*estimate.scaling.unscaled_gradient(steepest)[estimate.problem.columns])

    def bin_counts(self) -> list[BinCounts]:
        return count_bins(self.frame, self.layout)

    def coefficients(self) -> Floats:
        fitted, unscaled = self.estimate.problem.columns, np.full(self.layout.width, math.nan)
        unscaled[fitted] = self.estimate.scaling.unscaled(self.estimate.coef)[fitted]
        return unscaled

    def total[T](self, work: Callable[[Rows[Any], Floats], T]) -> T:
        """The rows are encoded already."""
        coef = self.estimate.coef
        return self.estimate.problem.blocks.total(lambda block: work(block, logits(block, coef)))


def neighbour_of(fit: Fit[Progress]) -> Neighbour | None:
    """Only a plain, proven optimum of all columns leads the way for another."""
    estimate, layout = fit.estimate, fit.layout
    if not isinstance(estimate, Estimate) or estimate.name != "mle" or estimate.hessian is None:
        return None
    is_whole = len(estimate.problem.columns) == len(layout.columns)
    if not is_whole or estimate.flat is not None or estimate.scaling.basis is not None:
        return None
    return Neighbour(layout.names, estimate.scaling, estimate.coef, estimate.hessian)


def fit_linear(frame: ModelFrame, neighbour: Neighbour | None = None) -> LinearFit:
    """`neighbour` only saves time: the optimum that it leads to is the one and only."""
    layout = learn_layout(frame)
    unscaled = frame.parts.derive(
        lambda rows: rows.with_features(layout.encode(layout.inputs.read(rows.x)))
    )
    estimate = (neighbour and _near(neighbour, unscaled, layout, frame.options)) or _estimate(
        unscaled, layout, frame.options, frame.limits
    )
    scaling = estimate.scaling
    coef, fitted = np.zeros(layout.width), estimate.problem.columns
    coef[fitted] = scaling.out_of_basis(estimate.coef)[fitted]
    return LinearFit(frame, Predictor(layout, scaling.without_basis(), coef), estimate)


def _near(
    neighbour: Neighbour, unscaled: Partitions[Block], layout: Layout, options: FitOptions
) -> Estimate | None:
    if (
        neighbour.names != layout.names
        or not isinstance(options.solver, Auto)
        or pure_levels(layout, unscaled)
    ):
        return None
    scaling = neighbour.scaling
    blocks = unscaled.derive(lambda block: block.with_features(scaling.applied(block.x)))
    return from_nearby(
        Problem.of(blocks, layout.columns), scaling, neighbour.coef, neighbour.hessian
    )


def _estimate(
    unscaled: Partitions[Block], layout: Layout, options: FitOptions, limits: Limits
) -> Estimate:
    scaling, constant = learn_scaling(unscaled, layout.width, centred=options.intercept)
    blocks = unscaled.derive(lambda block: block.with_features(scaling.applied(block.x)))
    problem = Problem.of(blocks, layout.columns[~constant[layout.columns]])
    solver, penalty = options.solver, options.penalty
    if isinstance(penalty, ElasticNet):
        return elastic_net(problem, scaling, penalty, options.seed)
    if not isinstance(solver, Auto):
        limits.check_iterations(solver.max_iter if "max_iter" in solver.model_fields_set else 0)
        init = _init(solver.init, layout)
        exact = maximum_likelihood(problem, scaling)
        start = np.zeros(layout.width)
        start[exact.problem.columns] = init[exact.problem.columns]
        return by_named_solver(exact, exact.scaling.scaled(start), solver)
    if penalty != "none" and len(problem.columns) > max(problem.rows, problem.weight):
        raise InputError(
            f"{problem.rows:,} rows can't determine {len(problem.columns):,} coefficients. "
            'Use a penalty, such as {"strength": "cv"}',
            "penalty",
        )
    if penalty == "auto":
        return _kept_finite(problem, scaling, layout, pure_levels(layout, unscaled))
    plain = maximum_likelihood(problem, scaling)
    return firth(plain) if penalty == "firth" else plain


def _kept_finite(
    problem: Problem, scaling: Scaling, layout: Layout, levels: list[PureLevel]
) -> Estimate:
    """Maximum likelihood, with a prior for `levels`, and Firth's for any other separation."""
    if levels:
        # With these priors, a level's interactions are not aliased however few its rows.
        problem = replace(
            problem, prior=prior_on([c for each in levels for c in each.interactions], scaling)
        )
        problem, scaling = with_full_rank(problem, scaling, [level.column for level in levels])
        levels = not_aliased(levels, problem, layout)
    if not levels:
        plain = maximum_likelihood(replace(problem, prior=None), scaling)
        return plain if plain.unbounded is None else with_intercept_refitted(firth(plain))
    problem = replace(
        problem,
        prior=prior_on([c for each in levels for c in (each.effect, *each.interactions)], scaling),
    )
    estimate = maximum_likelihood(problem, scaling)
    if estimate.unbounded is None:
        estimate.name = "mle_shrunk"
    else:
        others = other_rows(levels, problem, scaling)
        estimate = with_intercept_refitted(
            firth(estimate, others if _is_identified(others) else None)
        )
    estimate.shrunk = [level.name for level in levels]
    return estimate


def _is_identified(problem: Problem) -> bool:
    return not len(factorise(problem.gram(), problem.columns, DOUBTFUL).dependent)


def _init(given: list[float] | None, layout: Layout) -> Floats:
    if given is not None and len(given) != len(layout.columns):
        message = (
            f"init has {len(given)} values, and needs {len(layout.columns)}: the intercept first"
        )
        raise InputError(message, "solver", "init")
    init = np.zeros(layout.width)
    init[layout.columns] = given or 0
    return init
