"""The warnings that a statistician would give."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from core.arrays import Floats, Ints
from core.deciding import Decider
from core.errors import Notice, listed, quoted
from core.fitting import Fit
from core.inference import Inference, cluster_count
from core.metrics import Metrics
from core.options import Band, Clustered, FitOptions

_EVENTS_PER_COEFFICIENT = 10
_INFLATION = 10
_CLUSTERS = 30


def names_of(fit: Fit, columns: Ints) -> list[str]:
    layout, wanted = fit.encoding.layout, set(columns.tolist())
    return [
        name for name, c in zip(layout.labels, layout.columns.tolist(), strict=True) if c in wanted
    ]


def aliased(fit: Fit) -> list[str]:
    return names_of(fit, np.setdiff1d(fit.encoding.layout.columns, fit.estimate.problem.columns))


def fit_notices(decider: Decider, options: FitOptions) -> Iterator[Notice]:
    fit, estimate = decider.fit, decider.fit.estimate
    yield from fit.notices
    if names := aliased(fit):
        message = (
            f"no coefficient for {listed(names)}: constant, or a combination of earlier columns"
        )
        yield Notice(code="aliased", message=message)
    if estimate.unbounded is not None:
        yield _separation(fit, estimate.unbounded)
    if not estimate.converged and (estimate.unbounded is None or estimate.name != "mle"):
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
    for name in ("positive", "negative"):
        side = getattr(decider.certificate, name, None)
        if side and side.target and not side.certified:
            message = f"no row will be labelled {name}: {side.reason}"
            yield Notice(code=f"{name}_not_certified", message=message)


def _separation(fit: Fit, unbounded: Ints) -> Notice:
    done = {
        "mle": "The last iterate is given, and means little: leave `penalty` and `solver` out",
        "firth": "Firth's estimate, which is finite, is given",
        "firth_flic": "Firth's estimate, which is finite, is given, with the intercept refitted",
    }[fit.estimate.name]
    message = (
        "separation: some rows' class can be told with certainty, so maximum likelihood has no "
        f"finite coefficient for {listed(names_of(fit, unbounded))}. {done}"
    )
    return Notice(code="separation", message=message)


def _few_events(fit: Fit) -> Iterator[Notice]:
    problem = fit.estimate.problem
    events, slopes = problem.class_weights.min(), len(problem.columns) - problem.has_intercept
    if events < _EVENTS_PER_COEFFICIENT * slopes:
        message = (
            f"only {events / slopes:.2g} events per coefficient ({events:g} of the rarer class "
            f"for {slopes}); under {_EVENTS_PER_COEFFICIENT}, a fit tends to be overconfident. "
            "Use fewer features or a penalty, and check it with /cv"
        )
        yield Notice(code="few_events", message=message)


def inference_notices(fit: Fit, options: FitOptions) -> Iterator[Notice]:
    estimate = fit.estimate
    if estimate.hessian is None:
        return
    if options.covariance != "model" and estimate.name != "mle":
        message = (
            "robust and clustered errors don't hold for Firth's estimate, so none are given. "
            "Remove or merge the separating columns, or leave `covariance` out"
        )
        yield Notice(code="no_inference", message=message)
    elif isinstance(options.covariance, Clustered):
        clusters = cluster_count(estimate.problem)
        if clusters < _CLUSTERS:
            message = f"with only {clusters} clusters, clustered errors tend to be too small"
            yield Notice(code="few_clusters", message=message)
    inverse = estimate.hessian.factor(estimate.problem.columns).inverse
    inflated = sorted(_inflations(fit, estimate.hessian.matrix, inverse), reverse=True)
    if shown := [
        f"{quoted(name)} ({size:.3g})" for size, name in inflated[:20] if size > _INFLATION
    ]:
        message = (
            f"near-collinear columns, with their variance inflation: {', '.join(shown)}. "
            "Their separate coefficients are unstable, though predictions need not be"
        )
        yield Notice(code="collinearity", message=message)


def _inflations(fit: Fit, hessian: Floats, inverse: Floats) -> Iterator[tuple[float, str]]:
    """Each term's generalised variance inflation (Fox and Monette), per degree of freedom."""
    if fit.estimate.problem.has_intercept:
        hessian = hessian - np.outer(hessian[0], hessian[0] / hessian[0, 0])
    for term in fit.encoding.layout.terms:
        columns = [column for column in term.columns if inverse[column, column] > 0]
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


def band_notices(band: Band | None, metrics: Metrics, event_rate: float) -> Iterator[Notice]:
    if metrics.coverage is not None and metrics.coverage < 0.5:
        message = (
            f"the thresholds decide only {metrics.coverage:.0%} of rows; the rest are undecided. "
            "Narrow the band, or set it from `costs` or `max_error`"
        )
        yield Notice(code="low_coverage", message=message)
    if band is None or band.up == band.down:
        return
    above = band.up is not None and event_rate >= band.up
    if above or (band.down is not None and event_rate < band.down):
        message = (
            f"the event rate, {event_rate:.3g}, lies outside the undecided band: an average row is "
            f"labelled {'positive' if above else 'negative'} with no evidence of its own"
        )
        yield Notice(code="event_rate_outside_band", message=message)
