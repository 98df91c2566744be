"""Maximum likelihood, with the proof that the maximum exists or the columns where it doesn't."""

from dataclasses import replace
from functools import partial

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.estimators.aliasing import with_full_rank
from logitd.core.estimators.estimate import Estimate
from logitd.core.estimators.separation import (
    PROVES_OVERLAP,
    Separation,
    columns_moved_by,
    largest_move,
)
from logitd.core.features.blocks import logits
from logitd.core.features.scaling import Scaling
from logitd.core.solver_options import GradientDescent, Newton, Sgd
from logitd.core.solvers import textbook
from logitd.core.solvers.curvature import Hessian
from logitd.core.solvers.descent import MAX_STEPS, Descent, descend, likelihood_objective
from logitd.core.solvers.linalg import ALIASED, factorise
from logitd.core.solvers.loop import Iterate, Run
from logitd.core.solvers.problem import Problem, baseline_problem
from logitd.core.solvers.warm_start import warm_start

# The last step is taken unchecked, and squares what error is left. The standard errors come
# from before that step, so it may move the logits by 1e-6 on average, and none by 3e-5.
_TOLERANCE = 1e-12
_LAST_MOVE = 3e-5
# A row whose logit is this far on its own side adds under 3e-9 to the loss.
_FITTED_EXACTLY = 20
# After how many Hessians to look for separation. Ordinary data is done before the first.
_PATIENCE = (9, 16, 24, 36)
_NEARBY_STEPS = 12


def maximum_likelihood(problem: Problem, scaling: Scaling) -> Estimate:
    problem, scaling, run = _started(problem, scaling)
    separation, move = _look_for_separation(problem, run)
    estimate = partial(Estimate.of, "mle", problem, scaling, likelihood_objective(problem), run)
    if separation is not None:
        unbounded = separation.unbounded(scaling)
        return replace(estimate(run.last.coef, converged=False), unbounded=unbounded)
    flat = None
    if move > _LAST_MOVE:
        last = run.until(run.last.steps + 200)
        if _proven_move(problem, last) > _LAST_MOVE:
            flat = _flat_columns(problem, scaling, last.coef)
        # The mean can be at rest while a far-out row is still moving.
        if flat is None:
            limit = last.steps + 200
            run.until(limit, lambda it: it.settled and _proven_move(problem, it) <= _LAST_MOVE)
        move = _proven_move(problem, run.last)
    last = run.last
    if not last.reached or (flat is None and move >= PROVES_OVERLAP):
        return estimate(last.coef, converged=False)
    hessian = last.curvature
    assert isinstance(hessian, Hessian)
    if flat is None:
        return replace(estimate(last.finished, converged=True), hessian=hessian)
    # A flat direction must come out with a huge variance, where rounding could leave it none.
    floor = 10 * ALIASED * np.maximum(hessian.diagonal(), ALIASED * hessian.information)
    hessian = Hessian(hessian.matrix + np.diag(floor))
    return replace(estimate(last.coef, converged=True), hessian=hessian, flat=flat)


def from_nearby(
    problem: Problem, scaling: Scaling, coef: Floats, preconditioner: Hessian
) -> Estimate | None:
    """None unless a few steps prove the optimum. Aliasing or separation need a fit from scratch."""
    objective = likelihood_objective(problem)
    start = objective.evaluate(coef, with_curvature=False)
    run = Run(descend(objective, start, _TOLERANCE, preconditioner, end_with_curvature=True))
    last = run.until(_NEARBY_STEPS)
    hessian = last.point.curvature
    if not last.settled or not isinstance(hessian, Hessian):
        return None
    if (
        not hessian.factor(problem.columns).is_far_from_singular(hessian.matrix)
        or _proven_move(problem, last) > _LAST_MOVE
    ):
        return None
    estimate = Estimate.of("mle", problem, scaling, objective, run, last.finished, converged=True)
    return replace(estimate, hessian=hessian)


def _started(problem: Problem, scaling: Scaling) -> tuple[Problem, Scaling, Run[Descent]]:
    """The problem without its aliased columns, and a run on it that has yet to step."""
    objective = likelihood_objective(problem)
    point, preconditioner = warm_start(problem, objective)
    # Some rows having full rank shows that all have, with no pass to find out.
    if not preconditioner.factor(problem.columns).is_far_from_singular(preconditioner.matrix):
        if not problem.has_full_rank:
            problem, scaling = with_full_rank(problem, scaling)
        if len(problem.columns) < len(objective.columns) or scaling.basis is not None:
            objective = likelihood_objective(problem)
            point, preconditioner = warm_start(problem, objective)
        if point.curvature is None:
            point = objective.evaluate(point.coef, with_curvature=True)
    rule = descend(objective, point, _TOLERANCE, preconditioner, end_with_curvature=True)
    return problem, scaling, Run(rule)


def _flat_columns(problem: Problem, scaling: Scaling, coef: Floats) -> Ints | None:
    """The columns that only exactly fitted rows depend on, if the other rows are at their optimum.

    No coefficients can then lower the loss by more than those rows still add to it.
    """
    rest = problem.blocks.derive(lambda b: b.where(b.sign * logits(b, coef) < _FITTED_EXACTLY))
    if not rest.total(len):
        return None
    others = problem.on(rest)
    _, gradient, hessian = others.sums(coef, with_hessian=True)
    assert hessian is not None
    factor = factorise(hessian, problem.columns, ALIASED)
    if not len(factor.dependent) or largest_move(others, coef, factor.solve(gradient)) > _LAST_MOVE:
        return None
    return columns_moved_by(factor.null_space(hessian), problem.columns, scaling)


def _proven_move(problem: Problem, iterate: Descent) -> float:
    """The largest move of a logit under the next step, if that is an exact Newton step."""
    hessian = iterate.point.curvature
    if not isinstance(hessian, Hessian) or len(hessian.factor(problem.columns).dependent):
        return np.inf
    return largest_move(problem, iterate.coef, iterate.step)


def _look_for_separation(problem: Problem, run: Run[Descent]) -> tuple[Separation | None, float]:
    """Step on until it is settled. Returns any separation, and the next step's largest move."""
    separation = None
    for patience in _PATIENCE:
        last = run.until(MAX_STEPS, lambda it: it.settled or it.curvatures >= patience)  # noqa: B023
        move = _proven_move(problem, last)
        if move < PROVES_OVERLAP:
            return None, move
        separation = separation or Separation(problem)
        if separation.settled_by(last.coef, last.step):
            break
    else:
        assert separation is not None
        separation.settle()
    return (separation if separation.found else None), move


def by_named_solver(
    exact: Estimate, start: Floats, solver: Newton | GradientDescent | Sgd
) -> Estimate:
    """The named solver's result. `exact` tells what is aliased and whether an optimum exists."""
    problem, objective = exact.problem, exact.objective
    run = textbook.solve(problem, exact.scaling, start, solver)
    last = run.last
    verdict = next(
        descend(objective, objective.evaluate(last.coef, with_curvature=True), _TOLERANCE)
    )
    converged = exact.converged and verdict.reached and _proven_move(problem, verdict) < 0.01
    assert isinstance(verdict.curvature, Hessian)
    return replace(
        exact,
        optimum=last.coef,
        converged=converged,
        met_tolerance=last.settled,
        steps=last.steps,
        loss_history=run.history(),
        diverged=not converged and _diverged(run, solver),
        hessian=verdict.curvature if converged else None,
    )


def _diverged(run: Run[Iterate], solver: Newton | GradientDescent | Sgd) -> bool:
    """It overflowed, or its loss rose. Single rows are noisy, so SGD's need only beat its start."""
    last, losses = run.last, run.history()
    if not last.settled and last.steps < solver.max_iter:
        return True
    return not last.loss <= (losses[0] if isinstance(solver, Sgd) else min(losses)) * (1 + 1e-6)


def best_intercept(problem: Problem, coef: Floats) -> tuple[float, float]:
    """What to add to the intercept for the mean probability to be the event rate, and the loss."""
    blocks = problem.blocks.derive(lambda block: replace(block, offset=logits(block, coef)))
    objective = likelihood_objective(baseline_problem(blocks))
    last = Run(
        descend(objective, objective.evaluate(np.zeros(1), with_curvature=True), 1e-18)
    ).until(MAX_STEPS)
    return float(last.finished[0]), last.loss
