"""The warnings that a statistician would give."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from logitd.core.arrays import Floats, without
from logitd.core.errors import listed, quoted
from logitd.core.estimators.fit import AnyFit
from logitd.core.estimators.linear import LinearFit
from logitd.core.inference.covariance import (
    cluster_count,
    is_clustered,
    needs_sandwich,
    out_of_basis,
    sandwich_holds,
)
from logitd.core.inference.wald import Inference
from logitd.core.schema import Notice

_EVENTS_PER_COEFFICIENT = 10
_INFLATION = 10
_CLUSTERS = 30


def aliased(fit: LinearFit) -> list[str]:
    return fit.layout.names_of(without(fit.layout.columns, fit.estimate.problem.columns))


def fit_notices(fit: AnyFit) -> Iterator[Notice]:
    yield from fit.frame.notices
    if isinstance(fit, LinearFit):
        yield from _linear_notices(fit)


def _linear_notices(fit: LinearFit) -> Iterator[Notice]:
    estimate, options = fit.estimate, fit.frame.options
    if names := aliased(fit):
        message = (
            f"no coefficient for {listed(names)}: constant, or a combination of earlier columns"
        )
        yield Notice(code="aliased", message=message)
    yield from _separation(fit)
    if estimate.diverged:
        message = (
            f"the solver diverged: its loss rose or overflowed within {estimate.steps:,} steps. "
            'Shorten its steps, start it nearer, or use solver "auto"'
        )
        yield Notice(code="not_converged", message=message)
    elif not estimate.converged and (estimate.unbounded is None or estimate.name != "mle"):
        way_out = 'Raise max_iter, lower tol, change the steps, or use solver "auto"'
        if options.solver.name == "auto":
            way_out = "Look for wild values or near-duplicate columns, or use a penalty"
        message = (
            f"the solver stopped short of the optimum after {estimate.steps:,} steps. {way_out}"
        )
        yield Notice(code="not_converged", message=message)
    if estimate.name != "elastic_net":
        yield from _few_events(fit)
    if estimate.path and estimate.strength == estimate.path.strengths[0]:
        message = "the strongest penalty did best: the features show no signal that holds up"
        yield Notice(code="no_signal", message=message)


def _separation(fit: LinearFit) -> Iterator[Notice]:
    estimate = fit.estimate
    if estimate.shrunk:
        message = (
            f"separation: the rows of {listed(estimate.shrunk)} hold only one class, so maximum "
            "likelihood has no finite effect for them. Each is shrunk toward the average effect"
        )
        yield Notice(code="separation", message=message)
    if estimate.unbounded is not None:
        done = {
            "mle": "The last iterate is given, and means little: leave `penalty` and `solver` out",
            "firth": "Firth's estimate, which is finite, is given",
            "firth_flic": "Firth's finite estimate is given, with the intercept refitted",
        }[estimate.name]
        message = (
            "separation: some rows' class can be told with certainty, so maximum likelihood has no "
            f"finite coefficient for {listed(fit.layout.names_of(estimate.unbounded))}. {done}"
        )
        yield Notice(code="separation", message=message)
    if estimate.flat is not None:
        message = (
            f"the rows that depend on {listed(fit.layout.names_of(estimate.flat))} are fitted "
            "almost exactly, so the data hardly limits that coefficient. The others are sound"
        )
        yield Notice(code="nearly_separated", message=message)


def _few_events(fit: LinearFit) -> Iterator[Notice]:
    problem = fit.estimate.problem
    events, slopes = problem.class_weights.min(), len(problem.columns) - problem.has_intercept
    if events < _EVENTS_PER_COEFFICIENT * slopes:
        message = (
            f"only {events / slopes:.2g} events per coefficient ({events:g} of the rarer class "
            f"for {slopes}); under {_EVENTS_PER_COEFFICIENT}, a fit tends to be overconfident. "
            "Use fewer features or a penalty, and check it with /cv"
        )
        yield Notice(code="few_events", message=message)


def inference_notices(fit: LinearFit) -> Iterator[Notice]:
    estimate, options = fit.estimate, fit.frame.options
    if estimate.hessian is None:
        return
    if needs_sandwich(fit) and not sandwich_holds(fit):
        message = (
            "robust, clustered and survey errors don't hold for Firth's estimate, so none are "
            "given. Remove or merge the separating columns"
        )
        yield Notice(code="no_inference", message=message)
    elif is_clustered(fit):
        clusters = cluster_count(estimate.problem)
        if clusters < _CLUSTERS:
            message = f"with only {clusters} clusters, clustered errors tend to be too small"
            yield Notice(code="few_clusters", message=message)
    elif fit.frame.summary.with_subjects and "covariance" not in options.model_fields_set:
        message = (
            "Firth's errors and profile intervals take a subject's rows for independent, and so "
            "tend to be too small. Leave out `penalty` and `ci` for clustered errors"
        )
        yield Notice(code="groups_ignored", message=message)
    scaling = estimate.scaling
    inverse = out_of_basis(estimate.hessian.factor(estimate.problem.columns).inverse, scaling)
    hessian = scaling.gradient_out_of_basis(
        scaling.gradient_out_of_basis(estimate.hessian.matrix).T
    )
    inflated = sorted(_inflations(fit, hessian, inverse), reverse=True)
    if shown := [
        f"{quoted(name)} ({size:.3g})" for size, name in inflated[:20] if size > _INFLATION
    ]:
        message = (
            f"near-collinear columns, with their variance inflation: {', '.join(shown)}. "
            "Their separate coefficients are unstable, though predictions need not be"
        )
        yield Notice(code="collinearity", message=message)


def _inflations(fit: LinearFit, hessian: Floats, inverse: Floats) -> Iterator[tuple[float, str]]:
    """Each term's generalised variance inflation (Fox and Monette), per degree of freedom."""
    if fit.estimate.problem.has_intercept:
        hessian = hessian - np.outer(hessian[0], hessian[0] / hessian[0, 0])
    for term, span in zip(fit.layout.terms, fit.layout.spans, strict=True):
        columns = [column for column in range(span.start, span.stop) if inverse[column, column] > 0]
        if len(columns) == 1:
            yield hessian[columns[0], columns[0]] * inverse[columns[0], columns[0]], term.name
        elif columns:
            part = np.ix_(columns, columns)
            log_size = np.linalg.slogdet(hessian[part] @ inverse[part]).logabsdet
            yield math.exp(log_size / len(columns)), term.name


def interval_notices(inference: Mapping[str, Inference | None]) -> Iterator[Notice]:
    if names := [name for name, each in inference.items() if each and None in each.ci]:
        yield Notice(
            code="open_interval", message=f"no end was found for the interval of {listed(names)}"
        )
