"""Ridge, lasso and elastic net as glmnet defines them, and their strength by cross-validation."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from logitd.core import progress
from logitd.core.arrays import Floats
from logitd.core.data.dealing import Fold
from logitd.core.data.splits import INNER_FOLDS, folds_of
from logitd.core.errors import InputError, blamed_on
from logitd.core.estimators.estimate import Estimate, PenaltyPath
from logitd.core.estimators.mle import best_intercept
from logitd.core.features.blocks import Block
from logitd.core.features.scaling import Scaling
from logitd.core.options import ElasticNet
from logitd.core.solvers.curvature import Curvature, FullCurvature, WideHessian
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
from logitd.core.solvers.warm_start import warm_start

_PATH_LENGTH = 100
_TOLERANCE = 1e-15
# Along a path only the held-out loss is wanted, and that needs far fewer digits.
_PATH_TOLERANCE = 1e-6


class _Penalised:
    """One set of rows under a penalty of any strength."""

    def __init__(self, problem: Problem, scaling: Scaling, penalty: ElasticNet) -> None:
        constant = np.flatnonzero(
            problem.deviations <= 1e-12 * np.maximum(np.abs(problem.means), 1)
        )
        self.problem = problem = problem.without(constant[constant > 0])
        self._l1_ratio = penalty.l1_ratio
        #: What turns a coefficient into the one that is penalised.
        self._units = problem.deviations.copy() if penalty.standardize else 1 / scaling.scale
        self._units[0] = 0
        self.is_wide = problem.blocks.in_memory and problem.width > problem.rows
        self.likelihood = (
            _wide_objective(problem) if self.is_wide else likelihood_objective(problem)
        )

    def objective(self, strength: float) -> Objective:
        total = strength * self.problem.weight
        return replace(
            self.likelihood,
            l1=total * self._l1_ratio * self._units if self._l1_ratio else None,
            l2=np.minimum(total * (1 - self._l1_ratio) * self._units**2, 1e200),
        )

    def null_point(self) -> Point:
        coef = self.problem.plain_start()
        if self.problem.has_offset and self.problem.has_intercept:
            coef[0] += best_intercept(self.problem, coef)[0]
        return self.likelihood.evaluate(coef, with_curvature=True)

    def strengths(self, null: Point) -> Floats:
        """From the strength that leaves only the intercept, down to one that hardly matters."""
        slopes = self.problem.columns[self.problem.columns > 0]
        pull = np.abs(null.gradient[slopes]) / self._units[slopes] / self.problem.weight
        top = max(float(pull.max(initial=0)), 1e-12)
        weakest = top * (1e-2 if self.is_wide else 1e-4)
        return np.geomspace(top / max(self._l1_ratio, 1e-3), weakest, _PATH_LENGTH)

    def path(self, point: Point, strengths: Iterable[float]) -> Iterator[Descent]:
        """Each fit starts from the last one's point, gradient and curvature."""
        curvature: Curvature | None = None
        for strength in strengths:
            rule = descend(self.objective(strength), point, _PATH_TOLERANCE, curvature)
            last = Run(rule).until(MAX_STEPS)
            point, curvature = last.point, last.curvature
            yield last


def _wide_objective(problem: Problem) -> Objective:
    matrix = problem.blocks.gather(lambda block: block.x.matrix())

    def evaluate(coef: Floats, *, with_curvature: bool) -> Point:
        loss, gradient, _ = problem.sums(coef)
        if not with_curvature:
            return Point(coef, loss, gradient, None)
        variance = problem.blocks.gather(lambda block: RowTerms.at(block, coef).variance())
        return Point(coef, loss, gradient, WideHessian(matrix * np.sqrt(variance)[:, None]))

    return Objective(evaluate, problem.columns, 3)


def elastic_net(problem: Problem, scaling: Scaling, penalty: ElasticNet, seed: int) -> Estimate:
    penalised = _Penalised(problem, scaling, penalty)
    preconditioner: Curvature | None = None
    path = None
    if penalty.strength == "cv":
        strength, coef, path = _choose_strength(penalised, scaling, penalty, seed)
        start = penalised.likelihood.evaluate(coef, with_curvature=True)
    elif penalised.is_wide:
        # A short path keeps the active set small, where one leap would let every column in.
        strength, null = penalty.strength, penalised.null_point()
        stronger = [each for each in penalised.strengths(null)[::20] if each > strength]
        *_, near = penalised.path(null, [*stronger, strength] if penalty.l1_ratio else [strength])
        start, preconditioner = near.point, near.curvature
    else:
        strength = penalty.strength
        start, preconditioner = warm_start(penalised.problem, penalised.objective(strength))
    objective = penalised.objective(strength)
    run = Run(descend(objective, start, _TOLERANCE, preconditioner))
    last = run.until(MAX_STEPS)
    estimate = Estimate.of(
        "elastic_net",
        penalised.problem,
        scaling,
        objective,
        run,
        last.finished,
        converged=last.reached,
    )
    return replace(estimate, strength=strength, path=path)


def _choose_strength(
    whole: _Penalised, scaling: Scaling, penalty: ElasticNet, seed: int
) -> tuple[float, Floats, PenaltyPath]:
    """The strength of lowest held-out loss, a start for its fit, and the path."""
    problem = whole.problem
    with blamed_on('strength "cv"'):
        folds = folds_of(problem.blocks, INNER_FOLDS, seed, stratify=True)
    with progress.stage(0, 0.2):
        strengths, coefs = _whole_path(whole)

    def held_out(fold: Fold) -> tuple[Floats, float]:
        training = problem.on(problem.blocks.derive(fold.training))
        if not training.class_weights.all():
            message = 'strength "cv" left a fold with one class to learn from: give it as a number'
            raise InputError(message, "penalty", "strength")
        part = _Penalised(training, scaling, penalty)
        coefs = [fit.finished for fit in part.path(part.null_point(), strengths)]
        return problem.blocks.total(lambda block: _losses(fold.held_out(block), coefs))

    with progress.stage(0.2, 1):
        losses, weights = map(np.array, zip(*progress.each(folds, held_out), strict=True))
    mean = losses.sum(axis=0) / weights.sum()
    spread = np.average((losses / weights[:, None] - mean) ** 2, axis=0, weights=weights)
    if not np.isfinite(spread).all():
        raise InputError(
            'strength "cv" met losses too large to compare: is the offset a logit?', "offset"
        )
    best = int(np.argmin(mean))
    path = PenaltyPath(
        strengths=strengths,
        log_loss=mean.tolist(),
        log_loss_std_error=np.sqrt(spread / (len(folds) - 1)).tolist(),
        nonzero=[int(np.count_nonzero(coef[1:])) for coef in coefs],
    )
    return strengths[best], coefs[best], path


def _whole_path(whole: _Penalised) -> tuple[list[float], list[Floats]]:
    """The path on all rows. It ends, as glmnet's does, once the fit has stopped improving."""
    null = whole.null_point()
    strengths = whole.strengths(null).tolist()
    coefs: list[Floats] = []
    explained = [0.0]
    for fit in whole.path(null, strengths):
        coefs.append(fit.finished)
        assert isinstance(fit.curvature, FullCurvature)
        loss = fit.point.loss + fit.step @ (fit.point.gradient + fit.curvature.times(fit.step) / 2)
        explained.append(1 - float(loss) / max(null.loss, 1e-300))
        flat = len(coefs) > 10 and explained[-1] - explained[-6] < 5e-5 * explained[-1]
        if flat or explained[-1] > 0.999:
            break
    return strengths[: len(coefs)], coefs


def _losses(block: Block, path: list[Floats]) -> tuple[Floats, float]:
    return np.array([RowTerms.at(block, coef).loss() for coef in path]), float(block.repeats.sum())
