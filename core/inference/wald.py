"""Wald tests and intervals: the summary of R's `glm`."""

import math
from statistics import NormalDist

import numpy as np

from logitd.core.arrays import Floats, Ints, finite
from logitd.core.estimators.estimate import Estimate
from logitd.core.estimators.linear import LinearFit
from logitd.core.features.terms import GapFlag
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
    """The Wald test that a term's coefficients, and those of its interactions, are all zero."""

    chi_square: float | None
    df: int
    p_value: float | None


def normal_quantile(confidence: float) -> float:
    """How many standard errors a two-sided interval reaches to each side."""
    return -NormalDist().inv_cdf((1 - confidence) / 2)


Z_95 = normal_quantile(0.95)


def wald(coefficient: float, error: float, degrees: float = math.inf) -> Inference:
    """With finite `degrees` of freedom, by Student's t."""
    z = coefficient / error if error > 0 else math.nan
    reach, p_value = Z_95, math.erfc(abs(z) / math.sqrt(2))
    if degrees < math.inf:
        from scipy.special import stdtr, stdtrit  # Slow to load.

        reach, p_value = stdtrit(degrees, 0.975), 2 * stdtr(degrees, -abs(z))
    return inference_of(
        coefficient, error, (coefficient - reach * error, coefficient + reach * error), p_value
    )


def inference_of(
    coefficient: float, error: float, interval: tuple[float, float], p_value: float
) -> Inference:
    low, high = interval
    return Inference(
        std_error=finite(error),
        z=finite(coefficient / error) if error > 0 else None,
        p_value=finite(p_value),
        ci=(finite(low), finite(high)),
        odds_ratio=_odds(coefficient),
        odds_ratio_ci=(_odds(low), _odds(high)),
    )


def _odds(logit: float) -> float | None:
    return math.exp(logit) if logit < 709 else None


def term_tests(fit: LinearFit, covariance: Floats) -> dict[str, TermTest]:
    """One test for each term that has more than a lone slope. As in rms::anova, it covers the
    term's interactions too, which makes it independent of centring and of reference levels."""
    layout, fitted = fit.layout, np.zeros(len(covariance), bool)
    fitted[fit.estimate.problem.columns] = True
    placed = list(zip(layout.terms, layout.spans, strict=True))
    interactions = [(set(term.columns), span) for term, span in placed if len(term.columns) > 1]
    tests = {}
    for term, own in placed:
        covers = not isinstance(term, GapFlag)
        spans = [
            own,
            *(span for columns, span in interactions if covers and columns > set(term.columns)),
        ]
        if len(spans) > 1 or term.names(layout.inputs) != [term.name]:
            columns = np.concatenate([span.start + np.flatnonzero(fitted[span]) for span in spans])
            if len(columns):
                tests[term.name] = _joint_test(fit.estimate, covariance, columns)
    return tests


def _joint_test(estimate: Estimate, covariance: Floats, columns: Ints) -> TermTest:
    from scipy.special import chdtrc  # Slow to load, and plain matrices never get here.

    coef, basis = estimate.coef, estimate.scaling.basis
    if basis is not None:
        # The same hypothesis, stated by contrasts that are far from dependent.
        contrasts = np.linalg.qr(basis[columns].T).Q
        coef, covariance = coef @ contrasts, contrasts.T @ covariance @ contrasts
        columns = np.arange(len(columns))
    factor = factorise(covariance, columns, ALIASED)
    statistic = math.nan if len(factor.dependent) else float(coef @ factor.solve(coef))
    p_value = finite(chdtrc(len(columns), statistic))
    return TermTest(chi_square=finite(statistic), df=len(columns), p_value=p_value)
