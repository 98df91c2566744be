"""How well a fit explains its rows: the deviance and information criteria of R's `glm`."""

import math

import numpy as np
from pydantic import Field

from logitd.core.arrays import finite
from logitd.core.data.rows import Rows
from logitd.core.data.spelling import plain
from logitd.core.estimators.fit import AnyFit
from logitd.core.estimators.mle import best_intercept
from logitd.core.features.blocks import Block
from logitd.core.schema import Tolerant, Whole


class Statistics(Tolerant):
    rows: Whole = Field(description="Rows that the fit used")
    rows_dropped: Whole = Field(description="For gaps, other classes or a zero weight")
    weight_kind: str | None = Field(None, description="frequency, sampling or trials")
    log_likelihood: float | None
    deviance: float | None
    null_deviance: float | None
    aic: float | None
    bic: float | None
    df_residual: int | float | None


def statistics_of(fit: AnyFit, loss: float, offered_rows: int, degrees: float) -> Statistics:
    """`degrees` are those of a survey's tests, or infinite."""
    problem, kind = fit.estimate.problem, fit.frame.weight_kind
    parameters = math.nan if fit.estimate.name == "elastic_net" else fit.parameters()
    rows, saturated, orderings = problem.rows, 0.0, 0.0
    if kind == "frequency":
        rows = problem.blocks.total(Rows.input_rows)
    elif kind == "trials":
        rows, saturated, orderings = problem.blocks.total(_binomial_terms)
    observations = problem.weight if kind == "frequency" else rows
    residual = degrees if math.isfinite(degrees) else observations - parameters
    # Sampling weights give a deviance, as in svyglm, but no likelihood.
    log_likelihood = math.nan if kind == "sampling" else orderings - loss
    return Statistics(
        rows=rows,
        rows_dropped=offered_rows - rows,
        weight_kind=kind,
        log_likelihood=finite(log_likelihood),
        deviance=finite(2 * (loss - saturated)),
        null_deviance=finite(2 * (_null_loss(fit) - saturated)),
        aic=finite(2 * parameters - 2 * log_likelihood),
        bic=finite(math.log(observations) * parameters - 2 * log_likelihood),
        df_residual=None if math.isnan(parameters) else plain(float(residual)),
    )


def _binomial_terms(block: Block) -> tuple[int, float, float]:
    """The input rows, the saturated model's loss, and the log of the binomial coefficients."""
    from scipy.special import gammaln  # Slow to load.

    counts, row = block.repeats, block.first_of_input_row().cumsum() - 1
    trials = np.bincount(row, counts)
    saturated = -float(counts @ np.log(counts / trials[row]))
    return len(trials), saturated, float(gammaln(trials + 1).sum() - gammaln(counts + 1).sum())


def _null_loss(fit: AnyFit) -> float:
    """As in R, the null model keeps the intercept and the offset, where the fit has them."""
    problem = fit.estimate.problem
    if not problem.has_intercept:
        return problem.sums(np.zeros(problem.width)).loss
    if problem.has_offset:
        return best_intercept(problem, problem.plain_start())[1]
    return problem.event_rate_loss()
