"""Firth's estimate: the likelihood times Jeffreys' prior, which always has a finite maximum."""

import math
from dataclasses import replace

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.estimators.estimate import Estimate
from logitd.core.estimators.mle import best_intercept
from logitd.core.features.blocks import Block
from logitd.core.solvers.curvature import Hessian
from logitd.core.solvers.descent import (
    MAX_STEPS,
    Descent,
    Objective,
    Point,
    descend,
    likelihood_objective,
)
from logitd.core.solvers.likelihood import RowTerms
from logitd.core.solvers.loop import Run
from logitd.core.solvers.problem import Problem

_TOLERANCE = 1e-16
_FEW_OPERATIONS = 20_000_000


class _Penalised:
    """The negative log-likelihood, less half the log-determinant of `jeffreys`' information."""

    def __init__(self, problem: Problem, jeffreys: Problem) -> None:
        self._problem, self._jeffreys = problem, jeffreys
        self._latest: tuple[Floats, Hessian] | None = None

    def __call__(self, coef: Floats, *, with_curvature: bool) -> Point:
        loss, gradient, matrix = self._problem.sums(coef, with_hessian=True)
        assert matrix is not None
        self._latest = coef, Hessian(matrix)
        information = self._latest[1]
        if self._jeffreys is not self._problem:
            part = self._jeffreys.sums(coef, with_hessian=True).hessian
            assert part is not None
            information = Hessian(part)
        factor = information.factor(self._problem.columns)
        if len(factor.dependent):
            return Point(coef, math.inf, gradient, self._latest[1])
        covariance = factor.inverse
        pull, extra = self._jeffreys.blocks.total(
            lambda block: _leverage_sums(block, coef, covariance, with_curvature=with_curvature)
        )
        curvature = None if extra is None else Hessian(matrix + extra)
        return Point(coef, loss - factor.log_determinant() / 2, gradient - pull, curvature)

    def information(self, coef: Floats) -> Hessian:
        if self._latest is None or self._latest[0] is not coef:
            self(coef, with_curvature=False)
        assert self._latest is not None
        return self._latest[1]


def _leverage_sums(
    block: Block, coef: Floats, covariance: Floats, *, with_curvature: bool
) -> tuple[Floats, Floats | None]:
    """The prior acts like h/2 more rows of each class, where h is the row's leverage."""
    terms = RowTerms.at(block, coef)
    miss = terms.miss()
    leverage = terms.variance() * np.maximum(block.x.quadratic(covariance), 0)
    pull = block.x.transposed_times(leverage * block.sign * (miss - 0.5))
    return pull, block.x.gram(leverage * miss * (1 - miss)) if with_curvature else None


def firth(plain: Estimate, jeffreys: Problem | None = None) -> Estimate:
    """`plain` is the maximum-likelihood attempt, which tells what is aliased.

    Jeffreys' prior pulls rows toward a half. `jeffreys` keeps it to some of them.
    """
    problem, starts = plain.problem, []
    penalised = _Penalised(problem, jeffreys or problem)
    cost = 1 if likelihood_objective(problem).curvature_cost <= 1 else 1.4
    objective = Objective(penalised, problem.columns, cost, exact_curvature=False)

    def climb(start: Floats, preconditioner: Hessian | None = None) -> Run[Descent]:
        run = Run(
            descend(
                objective,
                penalised(start, with_curvature=preconditioner is None),
                _TOLERANCE,
                preconditioner,
            )
        )
        run.until(MAX_STEPS)
        return run

    if problem.rows * problem.width**2 < _FEW_OPERATIONS:
        # Rows of high leverage can give several maxima. Where it is cheap, take the best of a few.
        starts = [_softened_fit(problem), problem.plain_start(), plain.optimum]
        run = min(
            map(climb, starts), key=lambda run: (not run.last.reached, round(run.last.loss, 6))
        )
    elif plain.hessian is not None and problem.class_weights.min() > 10 * len(problem.columns):
        run = climb(plain.optimum, plain.hessian)
    else:
        run = climb(_softened_fit(problem))
    last = run.last
    converged = last.reached and math.isfinite(last.loss)
    return replace(
        plain,
        name="firth",
        objective=objective,
        other_starts=starts,
        flat=None,
        optimum=last.coef,
        converged=converged,
        met_tolerance=converged,
        steps=last.steps,
        loss_history=run.history(),
        hessian=penalised.information(last.coef) if converged else None,
    )


def _softened_fit(problem: Problem) -> Floats:
    """Firth's estimate if all rows had the same leverage. It is unique, and brglm2 starts there."""
    leverage = len(problem.columns) / problem.weight
    opposite = replace(problem, blocks=problem.blocks.derive(lambda b: replace(b, sign=-b.sign)))
    share = leverage / (2 + leverage)

    def evaluate(coef: Floats, *, with_curvature: bool) -> Point:
        loss, gradient, hessian = problem.sums(coef, with_hessian=with_curvature)
        other = opposite.sums(coef)
        curvature = None if hessian is None else Hessian((1 + share) * hessian)
        return Point(coef, loss + share * other.loss, gradient + share * other.gradient, curvature)

    objective = replace(likelihood_objective(problem), evaluate=evaluate)
    return (
        Run(descend(objective, evaluate(problem.plain_start(), with_curvature=True), 1e-4))
        .until(100)
        .coef
    )


def with_intercept_refitted(estimate: Estimate) -> Estimate:
    """Firth's estimate pulls risks toward a half; this undoes that (Puhr et al. 2017)."""
    if not estimate.problem.has_intercept:
        return estimate
    shift, _ = best_intercept(estimate.problem, estimate.optimum)
    return replace(estimate, name="firth_flic", intercept_shift=shift)
