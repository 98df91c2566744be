"""The covariance of a fit's coefficients: from the model, or a sandwich estimate."""

import math

import numpy as np

from logitd.core.arrays import Array, Floats
from logitd.core.errors import InputError
from logitd.core.estimators.linear import LinearFit
from logitd.core.features.blocks import Block, joined
from logitd.core.features.scaling import Scaling
from logitd.core.solvers.likelihood import RowTerms
from logitd.core.solvers.problem import Problem


def is_clustered(fit: LinearFit) -> bool:
    return fit.frame.summary.with_subjects > 0 and fit.frame.options.errors_follow_subjects


def needs_sandwich(fit: LinearFit) -> bool:
    is_robust = fit.frame.options.covariance == "robust"
    return is_robust or is_clustered(fit) or fit.frame.weight_kind == "sampling"


def sandwich_holds(fit: LinearFit) -> bool:
    return fit.estimate.name in ("mle", "mle_shrunk")


def covariance_of(fit: LinearFit) -> Floats | None:
    """The covariance of the solver's coefficients, where there is a valid one."""
    estimate, problem = fit.estimate, fit.estimate.problem
    if estimate.hessian is None or (needs_sandwich(fit) and not sandwich_holds(fit)):
        return None
    bread = estimate.hessian.factor(problem.columns).inverse
    if not needs_sandwich(fit):
        return bread
    coef = estimate.coef
    if is_clustered(fit):
        meat = _cluster_meat(problem, coef)
    else:
        meat = problem.blocks.total(lambda block: block.x.gram(_squared_scores(block, coef)))
        if fit.frame.weight_kind == "sampling":
            meat *= problem.rows / (problem.rows - 1)
    if problem.precision is not None:
        # A pure level's residuals are all tiny, so without its prior it would look certain.
        meat += problem.precision
    return np.asarray(bread @ meat @ bread)


def _squared_scores(block: Block, coef: Floats) -> Floats:
    """Each observation's squared residual. A count is many observations, and trials are one."""
    terms = RowTerms.at(block, coef)
    if block.weight_kind == "sampling":
        return terms.residual() ** 2
    if block.weight_kind != "trials":
        return np.asarray(terms.miss() ** 2 * block.repeats)
    first = block.first_of_input_row()
    return np.asarray(
        np.bincount(first.cumsum() - 1, terms.residual())[first.cumsum() - 1] ** 2 * first
    )


def degrees_of_freedom(fit: LinearFit) -> float:
    """Of the t distribution that svyglm tests with. For all other fits it is the normal one."""
    problem = fit.estimate.problem
    if fit.frame.weight_kind != "sampling":
        return math.inf
    return (cluster_count(problem) if is_clustered(fit) else problem.rows) - len(problem.columns)


def _clusters(block: Block) -> Array:
    return block.keys["cluster" if "cluster" in block.keys else "groups"]


def cluster_count(problem: Problem) -> int:
    return len(np.unique(problem.blocks.gather(_clusters)))


def _cluster_meat(problem: Problem, coef: Floats) -> Floats:
    """The sum of the squares of each cluster's score, times G / (G - 1)."""
    clusters = cluster_count(problem)
    if clusters < 2:
        raise InputError("clustered errors need at least 2 clusters", "covariance", "cluster")
    rows: Block = joined(problem.blocks.each(lambda block: block))
    order = np.argsort(_clusters(rows), kind="stable")
    ends_cluster = np.diff(_clusters(rows)[order], append=np.inf) != 0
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
    variances = out_of_basis(covariance, scaling).diagonal().copy()
    intercept = scaling.contrast(0)
    variances[0] = intercept @ covariance @ intercept
    return np.sqrt(np.maximum(variances, 0)) / scaling.scale


def out_of_basis(covariance: Floats, scaling: Scaling) -> Floats:
    """The covariance of the scaled columns' own coefficients."""
    return scaling.out_of_basis(scaling.out_of_basis(covariance).T)
