"""Maximum likelihood, with the proof that the maximum exists or the columns where it doesn't."""

from dataclasses import replace

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.errors import InputError
from logitd.core.estimators.estimate import Estimate
from logitd.core.estimators.separation import PROVES_OVERLAP, Separation, largest_move
from logitd.core.features.blocks import Block, logits
from logitd.core.features.scaling import Scaling
from logitd.core.options import GradientDescent, Newton, Sgd
from logitd.core.solvers import textbook
from logitd.core.solvers.curvature import Hessian
from logitd.core.solvers.descent import MAX_STEPS, Descent, descend, likelihood_objective
from logitd.core.solvers.linalg import ALIASED, factorise
from logitd.core.solvers.loop import Run
from logitd.core.solvers.problem import Problem
from logitd.core.solvers.warm_start import warm_start

# The last step is taken unchecked, and squares what error is left. The standard errors come
# from before that step, so it may move the logits by 1e-6 on average, and none by 3e-5.
_TOLERANCE = 1e-12
_LAST_MOVE = 3e-5
# After how many Hessians to look for separation. Ordinary data is done before the first.
_PATIENCE = (9, 16, 24, 36)


def maximum_likelihood(problem: Problem, scaling: Scaling) -> Estimate:
    objective = likelihood_objective(problem)
    point, steering = warm_start(problem, objective)
    # Some rows having full rank shows that all have, with no pass to find out.
    if not steering.factor(problem.columns).is_far_from_singular(steering.matrix):
        problem = _without_aliased(problem)
        if len(problem.columns) < len(objective.columns):
            objective = likelihood_objective(problem)
            point, steering = warm_start(problem, objective)
        if point.curvature is None:
            point = objective.evaluate(point.coef, with_curvature=True)
    run = Run(descend(objective, point, _TOLERANCE, steering, end_with_curvature=True))
    separation, move = _look_for_separation(problem, run)
    if separation is not None:
        last = run.last
        estimate = Estimate.of("mle", problem, objective, run, last.coef, converged=False)
        return replace(estimate, unbounded=separation.unbounded(scaling))
    if move > _LAST_MOVE:
        # The mean can be at rest while a far-out row is still moving.
        limit = run.last.steps + 200
        run.until(limit, lambda it: it.settled and _proven_move(problem, it) <= _LAST_MOVE)
        move = _proven_move(problem, run.last)
    last = run.last
    converged = last.reached and move < PROVES_OVERLAP
    coef = last.finished if converged else last.coef
    estimate = Estimate.of("mle", problem, objective, run, coef, converged=converged)
    if converged and isinstance(last.curvature, Hessian):
        estimate.hessian = last.curvature
    return estimate


def _without_aliased(problem: Problem) -> Problem:
    gram = problem.gram()
    if not np.isfinite(gram).all():
        raise InputError(
            "a column's values differ by over 150 orders of magnitude: check its units"
        )
    return problem.without(factorise(gram, problem.columns, ALIASED).dependent)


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
    exact: Estimate, scaling: Scaling, start: Floats, solver: Newton | GradientDescent | Sgd
) -> Estimate:
    """The named solver's result. `exact` tells what is aliased and whether an optimum exists."""
    problem, objective = exact.problem, exact.objective
    run = textbook.solve(problem, scaling, start, solver)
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
        hessian=verdict.curvature if converged else None,
    )


def best_intercept(problem: Problem, coef: Floats) -> tuple[float, float]:
    """What to add to the intercept for the mean probability to be the event rate, and the loss."""

    def intercept_only(block: Block) -> Block:
        ones = replace(block.x, dense=block.x.dense[:, :0], centre=coef[:0], scale=coef[:0])
        ones = replace(ones, index=ones.index[:0], factors=())
        return replace(block, x=ones, offset=logits(block, coef))

    objective = likelihood_objective(
        Problem.of(problem.blocks.derive(intercept_only), np.array([0]))
    )
    last = Run(
        descend(objective, objective.evaluate(np.zeros(1), with_curvature=True), 1e-18)
    ).until(MAX_STEPS)
    return float(last.finished[0]), last.loss
