"""Standard errors, Wald tests and intervals: the summary of R's `glm`."""

import math
from statistics import NormalDist

import numpy as np

from core.arrays import Floats, Ints, finite
from core.errors import Frozen, InputError
from core.fitting import Fit
from core.likelihood import RowTerms
from core.linalg import ALIASED, factorise
from core.options import Covariance
from core.problem import Problem
from core.rows import Block, joined
from core.scaling import Scaling

Interval = tuple[float | None, float | None]


class Inference(Frozen):
    std_error: float | None
    z: float | None
    p_value: float | None
    ci: Interval
    odds_ratio: float | None
    odds_ratio_ci: Interval


class TermTest(Frozen):
    """The Wald test that all of a column's coefficients are zero."""

    chi_square: float | None
    df: int
    p_value: float | None


def normal_quantile(confidence: float) -> float:
    """How many standard errors a two-sided interval reaches to each side."""
    return -NormalDist().inv_cdf((1 - confidence) / 2)


Z_95 = normal_quantile(0.95)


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


def wald(coefficient: float, error: float, interval: tuple[float, float] | None) -> Inference:
    """`interval` replaces Wald's own."""
    low, high = interval or (coefficient - Z_95 * error, coefficient + Z_95 * error)
    z = coefficient / error if error > 0 else math.nan
    return Inference(
        std_error=finite(error),
        z=finite(z),
        p_value=finite(math.erfc(abs(z) / math.sqrt(2))),
        ci=(finite(low), finite(high)),
        odds_ratio=_odds(coefficient),
        odds_ratio_ci=(_odds(low), _odds(high)),
    )


def _odds(logit: float) -> float | None:
    return math.exp(logit) if logit < 709 else None


def term_tests(fit: Fit, covariance: Floats) -> dict[str, TermTest]:
    """One test for each category, spline or interaction of them."""
    fitted = np.zeros(len(covariance), bool)
    fitted[fit.estimate.problem.columns] = True
    tests = {}
    for term in fit.encoding.layout.terms:
        columns = np.array([column for column in term.columns if fitted[column]], np.intp)
        if term.labels != [term.name] and len(columns):
            tests[term.name] = _joint_test(fit.estimate.coef, covariance, columns)
    return tests


def _joint_test(coef: Floats, covariance: Floats, columns: Ints) -> TermTest:
    from scipy.special import chdtrc  # Slow to load, and plain matrices never get here.

    factor = factorise(covariance, columns, ALIASED)
    statistic = math.nan if len(factor.dependent) else float(coef @ factor.solve(coef))
    p_value = finite(chdtrc(len(columns), statistic))
    return TermTest(chi_square=finite(statistic), df=len(columns), p_value=p_value)
