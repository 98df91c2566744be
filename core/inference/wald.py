"""Wald tests and intervals: the summary of R's `glm`."""

import math
from statistics import NormalDist

import numpy as np

from logitd.core.arrays import Floats, Ints, finite
from logitd.core.estimators.fit import Fit
from logitd.core.schema import Tolerant
from logitd.core.solvers.linalg import ALIASED, factorise

Interval = tuple[float | None, float | None]


class Inference(Tolerant):
    std_error: float | None
    z: float | None
    p_value: float | None
    ci: Interval
    odds_ratio: float | None
    odds_ratio_ci: Interval


class TermTest(Tolerant):
    """The Wald test that all of a column's coefficients are zero."""

    chi_square: float | None
    df: int
    p_value: float | None


def normal_quantile(confidence: float) -> float:
    """How many standard errors a two-sided interval reaches to each side."""
    return -NormalDist().inv_cdf((1 - confidence) / 2)


Z_95 = normal_quantile(0.95)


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
    for term, span in zip(fit.layout.terms, fit.layout.spans, strict=True):
        columns = span.start + np.flatnonzero(fitted[span])
        if len(columns) and term.names(fit.layout.inputs) != [term.name]:
            tests[term.name] = _joint_test(fit.estimate.coef, covariance, columns)
    return tests


def _joint_test(coef: Floats, covariance: Floats, columns: Ints) -> TermTest:
    from scipy.special import chdtrc  # Slow to load, and plain matrices never get here.

    factor = factorise(covariance, columns, ALIASED)
    statistic = math.nan if len(factor.dependent) else float(coef @ factor.solve(coef))
    p_value = finite(chdtrc(len(columns), statistic))
    return TermTest(chi_square=finite(statistic), df=len(columns), p_value=p_value)
