"""The covariance of a fit's coefficients: from the model, or a sandwich estimate."""

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.errors import InputError
from logitd.core.estimators.fit import Fit
from logitd.core.features.blocks import Block, joined
from logitd.core.features.scaling import Scaling
from logitd.core.options import Covariance
from logitd.core.solvers.likelihood import RowTerms
from logitd.core.solvers.problem import Problem


def covariance_of(fit: Fit, kind: Covariance) -> Floats | None:
    """The covariance of the scaled coefficients, where there is a valid one."""
    estimate, problem = fit.estimate, fit.estimate.problem
    if estimate.hessian is None or (kind != "model" and estimate.name != "mle"):
        return None
    bread = estimate.hessian.factor(problem.columns).inverse
    if kind == "model":
        return bread
    coef = estimate.coef
    if kind == "robust":
        meat = problem.blocks.total(
            lambda b: b.x.gram(RowTerms.at(b, coef).miss() ** 2 * b.repeats)
        )
    else:
        meat = _cluster_meat(problem, coef)
    return bread @ meat @ bread


def cluster_count(problem: Problem) -> int:
    return len(np.unique(problem.blocks.gather(lambda block: block.keys["cluster"])))


def _cluster_meat(problem: Problem, coef: Floats) -> Floats:
    """The sum of the squares of each cluster's score, times G / (G - 1)."""
    clusters = cluster_count(problem)
    if clusters < 2:
        raise InputError("clustered errors need at least 2 clusters", "covariance", "cluster")
    rows: Block = joined(problem.blocks.each(lambda block: block))
    order = np.argsort(rows.keys["cluster"], kind="stable")
    ends_cluster = np.diff(rows.keys["cluster"][order], append=np.inf) != 0
    meat, carried = np.zeros((problem.width, problem.width)), np.zeros(problem.width)
    # A stretch of rows at a time, so that categories are never written out for all rows.
    for stretch in np.array_split(np.arange(len(rows)), len(rows) * problem.width // 2_000_000 + 1):
        part = rows.take(order[stretch])
        scores = part.x.matrix() * RowTerms.at(part, coef).residual()[:, None]
        scores[0] += carried
        starts = np.concatenate([[0], np.flatnonzero(ends_cluster[stretch][:-1]) + 1])
        sums = np.add.reduceat(scores, starts)
        whole = sums if ends_cluster[stretch[-1]] else sums[:-1]
        carried = sums[len(whole) :].sum(axis=0)
        meat += whole.T @ whole
    return meat * clusters / (clusters - 1)


def standard_errors(covariance: Floats, scaling: Scaling) -> Floats:
    """In the caller's units."""
    variances = covariance.diagonal().copy()
    intercept = scaling.contrast(0)
    variances[0] = intercept @ covariance @ intercept
    return np.sqrt(np.maximum(variances, 0)) / scaling.scale
