"""Whether probabilities mean what they say: logistic fits of the outcome on a model's logit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, quantiles
from logitd.core.data.partitions import InMemory, cuts
from logitd.core.data.rows import Rows
from logitd.core.evaluation.ranking import Ranking
from logitd.core.features.blocks import Block
from logitd.core.features.design import plain_design
from logitd.core.features.terms.spline import CardinalBasis
from logitd.core.inference.wald import Z_95
from logitd.core.schema import Tolerant
from logitd.core.solvers.curvature import Hessian
from logitd.core.solvers.descent import descend, likelihood_objective
from logitd.core.solvers.likelihood import probability
from logitd.core.solvers.loop import Run
from logitd.core.solvers.problem import Problem

# Harrell's quantiles for a restricted cubic spline of four knots, of three, and then a line.
_KNOTS = ([0.05, 0.35, 0.65, 0.95], [0.1, 0.5, 0.9], [0.0, 1.0])
_POINTS = 50
# More distinct logits than this are binned, which moves none by more than 0.0005.
_MOST_LOGITS = 50_000
# A logit that is less sure than this belongs to a stretch with only one class.
_LARGEST_ERROR = 10


class Regression(NamedTuple):
    coef: Floats
    covariance: Floats


class CalibrationPoint(Tolerant):
    probability: float
    observed: float = Field(description="The smoothed event rate of rows with that probability")
    ci: tuple[float, float] | None


def regression(blocks: list[Block], start: Floats) -> Regression | None:
    """None if the optimum is not reached."""
    problem = Problem.of(InMemory(blocks), np.arange(len(start)))
    objective = likelihood_objective(problem)
    point = objective.evaluate(start, with_curvature=True)
    if not point.loss < problem.event_rate_loss():
        point = objective.evaluate(problem.plain_start(), with_curvature=True)
    last = Run(descend(objective, point, 1e-12, end_with_curvature=True)).until(200)
    assert isinstance(last.curvature, Hessian)
    covariance = last.curvature.factor(problem.columns).inverse
    return Regression(last.finished, covariance) if last.reached else None


def _on_logit(
    ranking: Ranking, encode: Callable[[Floats], Floats], start: Floats, *, is_offset: bool = False
) -> Regression | None:
    blocks = [
        Rows(
            plain_design(encode(ranking.logits[rows])),
            np.full(len(rows), sign),
            weights[rows],
            ranking.logits[rows] if is_offset else None,
            {},
            0,
        )
        for sign, weights in ((-1.0, ranking.negative), (1.0, ranking.positive))
        for found in [np.flatnonzero(weights > 0)]
        for rows in (found[part] for part in cuts(len(found), 1))
    ]
    return regression(blocks, start)


def calibration_line(ranking: Ranking) -> Regression | None:
    """Its intercept and slope are ideally 0 and 1."""
    if ranking.is_separated():
        return None
    return _on_logit(ranking, lambda logits: logits[:, None], np.array([0.0, 1.0]))


def calibration_shift(ranking: Ranking) -> Regression | None:
    """Calibration in the large: the intercept where the slope is held at 1."""
    if not ranking.running[:, -1].all():
        return None
    return _on_logit(ranking, lambda each: np.empty((len(each), 0)), np.zeros(1), is_offset=True)


def calibration_curve(ranking: Ranking, *, independent: bool) -> list[CalibrationPoint]:
    """As R's `rms::lrm(y ~ rcs(logit, 4))`, with fewer knots where the rows can't carry four."""
    if ranking.is_separated():
        return []
    ranking = ranking.binned() if len(ranking.logits) > _MOST_LOGITS else ranking
    weights = ranking.negative + ranking.positive
    logits = np.unique(quantiles(ranking.logits, weights, np.linspace(0.005, 0.995, _POINTS)))
    for shares in _KNOTS:
        knots = np.unique(quantiles(ranking.logits, weights, np.array(shares)))
        if not len(shares) == len(knots) <= len(ranking.logits):
            continue
        encode = CardinalBasis(knots.tolist()).columns
        if found := _on_logit(ranking, encode, np.array([knots[0], *(knots[1:] - knots[0])])):
            design = plain_design(encode(logits))
            errors = np.sqrt(np.maximum(design.quadratic(found.covariance), 0))
            if errors.max() < _LARGEST_ERROR or len(knots) == 2:
                return _points(logits, design.times(found.coef), errors, independent=independent)
    return []


def _points(
    logits: Floats, fitted: Floats, errors: Floats, *, independent: bool
) -> list[CalibrationPoint]:
    rows = probability(np.array([logits, fitted, fitted - Z_95 * errors, fitted + Z_95 * errors]))
    return [
        CalibrationPoint(
            probability=given, observed=observed, ci=(low, high) if independent else None
        )
        for given, observed, low, high in rows.T.tolist()
    ]
