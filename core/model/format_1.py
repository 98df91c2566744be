"""Read a model document of format 1 into today's fields."""

import math
from collections.abc import Iterator, Mapping
from itertools import compress, product
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, JsonValue

from logitd.core.arrays import Floats, Ints
from logitd.core.data.reading import Reading, RoleColumn
from logitd.core.data.spelling import Mark
from logitd.core.errors import InputError, listed
from logitd.core.evaluation.plot_data import Plane
from logitd.core.features.inputs import CategoryInput, Input, Inputs, NumberInput
from logitd.core.features.layout import Layout, checked_layout
from logitd.core.features.predictor import Predictor
from logitd.core.features.scaling import Scaling
from logitd.core.features.terms import Category, Crossing, GapFlag, Product, Slope, Spline, Term
from logitd.core.features.terms.interaction import Member
from logitd.core.limits import Limits
from logitd.core.model.document import Model, Summary
from logitd.core.model.report import Report
from logitd.core.model.scorer import Uncertainty
from logitd.core.model.scoring import Scoring, fitted_terms, packed, triangle_of
from logitd.core.schema import Strict
from logitd.core.thresholds.planning import most_doubt

# Format 1 has no ranges. It has each column's median and a scale that covers two thirds of its
# rows. Even a skewed column, such as a log-normal one with a sigma of 1.5, ends within this many.
FORMAT_1_REACH = 100


class _Number1(Strict):
    kind: Literal["number"]
    name: str
    fill: float | None
    flags_gaps: bool
    knots: list[float] | None


class _Encoding1(Strict):
    inputs: list[Annotated[_Number1 | CategoryInput, Field(discriminator="kind")]]
    interactions: list[list[str]]
    intercept: bool


class _Parameters1(Strict):
    """One entry for each column of format 1's design."""

    centre: list[float]
    scale: list[float]
    coefficients: list[float]
    means: list[float]
    covariance: str | None


class _Format1(Strict):
    format: Literal[1]
    summary: Summary
    encoding: _Encoding1
    parameters: _Parameters1
    needs_offset: bool
    plane: Plane | None
    options: dict[str, JsonValue]


def from_format_1(document: Mapping[str, Any], limits: Limits | None) -> Model:
    old = _Format1.model_validate(document)
    given = old.parameters
    vectors = given.centre, given.scale, given.coefficients, given.means
    if any(len(vector) <= len(old.encoding.inputs) for vector in vectors):
        raise InputError("the parameters are fewer than the inputs", "parameters")
    inputs = Inputs(list(_inputs(old)))
    terms = _terms(old.encoding, inputs)
    if limits:
        _check_certified_thresholds(old.summary)
        checked_layout(inputs, terms, limits, intercept=old.encoding.intercept)
    layout = Layout(inputs, terms, old.encoding.intercept)
    places, width = _old_columns(layout)
    if any(len(vector) != width for vector in vectors):
        raise InputError(f"each parameter needs {width} values", "parameters")
    centre, scale, coef, means = np.array(vectors)[:, places]
    covariance = given.covariance and packed(
        Uncertainty(np.arange(width), triangle_of(given.covariance, width), None).matrix(width),
        places[layout.columns],
    )
    scoring = Scoring(
        inputs=inputs.all,
        reading=_reading(old),
        terms=[_with_absent(term, layout, means) for term in terms],
        fitted=fitted_terms(Predictor(layout, Scaling(centre, scale), coef), means),
        intercept=coef[0] if layout.intercept else None,
        covariance=covariance,
        classes=old.summary.classes,
        thresholds=old.summary.thresholds,
    )
    findings = dict(old.summary) | {"options": old.options}
    if old.summary.certificate and old.options.get("groups") is not None:
        # Format 1 certified on one row of each group.
        findings["certificate"] = old.summary.certificate.updated(unit="group")
    return Model.of(scoring, Report(**findings, plane=old.plane))


def _inputs(old: _Format1) -> Iterator[Input]:
    given, column = old.parameters, 0
    for each in old.encoding.inputs:
        if isinstance(each, CategoryInput):
            yield each
            continue
        column += 1
        # The mean, in scales from the median, shows a long tail that the scale misses.
        reach = FORMAT_1_REACH * given.scale[column] * max(1, abs(given.means[column]))
        supported, known = (given.centre[column] - reach, given.centre[column] + reach), None
        if each.knots:
            low, high = known = each.knots[0], each.knots[-1]
            supported = 2 * low - high, 2 * high - low
        fill = each.fill if each.flags_gaps else None
        yield NumberInput(name=each.name, fill=fill, range=known, supported=supported)


def _with_absent(term: Term, layout: Layout, means: Floats) -> Term:
    """A factor's means are its cells' shares of the rows. Those of reference levels follow from
    the lower-order terms, by subtraction."""
    if not isinstance(term, Crossing) or len(set(term.columns)) < len(term.columns):
        return term
    spans = {
        frozenset(each.columns): (each, span)
        for each, span in zip(layout.terms, layout.spans, strict=True)
        if each.is_factor
    }
    shares = np.ones(term.shape(layout.inputs))
    # Index 0 first stands for all of a member's levels together.
    for chosen in list(product((False, True), repeat=shares.ndim))[1:]:
        names = list(compress(term.columns, chosen))
        if frozenset(names) not in spans:
            return term
        part, span = spans[frozenset(names)]
        shape = [len(layout.inputs.categories[name].levels) - 1 for name in part.columns]
        cells = means[span.stop - math.prod(shape) : span.stop].reshape(shape)
        place = tuple(slice(1, None) if each else 0 for each in chosen)
        shares[place] = cells.transpose([part.columns.index(name) for name in names])
    for axis in range(shares.ndim):
        along = np.moveaxis(shares, axis, 0)
        along[0] -= along[1:].sum(axis=0)
    return term.updated(absent=np.flatnonzero(shares < 1e-12).tolist())


def _check_certified_thresholds(summary: Summary) -> None:
    """Format 1 has no checksum, but its histogram shows where the cuts were, to a percent."""
    if summary.certificate is None or summary.scores is None or summary.thresholds is None:
        return
    bins, band, table = summary.scores.by_probability, summary.thresholds, summary.metrics.confusion
    below = np.cumsum([0, *np.add(bins.negative, bins.positive)])
    negative = table.negative.negative + table.positive.negative
    not_positive = below[-1] - table.negative.positive - table.positive.positive
    for cut, doubt, side, rows in (
        (band.down, band.down or 0, summary.certificate.negative, negative),
        (band.up, 1 - (band.up or 0), summary.certificate.positive, not_positive),
    ):
        is_allowed = side.certified and doubt <= most_doubt(side.target or 0) + 1e-12
        edge = int(np.clip(np.searchsorted(bins.edges, cut or 0), 1, len(below) - 1))
        if cut is not None and not (is_allowed and below[edge - 1] <= rows <= below[edge]):
            message = (
                "the thresholds are not those that were certified: import the export unchanged"
            )
            raise InputError(message, "summary", "thresholds")


def _reading(old: _Format1) -> Reading:
    """Format 1 kept these among the request's options."""
    column = old.options.get("offset")
    offset = RoleColumn(column=column if isinstance(column, str) else None)
    decimal: Mark = "," if old.options.get("decimal") == "," else "."
    return Reading(decimal=decimal, offset=offset if old.needs_offset else None)


def _terms(old: _Encoding1, inputs: Inputs) -> list[Term]:
    members: dict[str, Member] = {}
    terms: list[Term] = []
    for each in old.inputs:
        name = each.name
        if isinstance(each, CategoryInput):
            members[name] = Category(column=name)
            terms.append(
                Category(column=name, has_reference=old.intercept or inputs.position[name] > 0)
            )
            continue
        members[name] = Spline(column=name, knots=each.knots) if each.knots else Slope(column=name)
        terms += [members[name], *[GapFlag(column=name)] * each.flags_gaps]
    for names in old.interactions:
        if not members.keys() >= set(names):
            raise InputError(f"the interaction of {listed(names)} lacks an input", "encoding")
        crossed = [members[name] for name in names]
        kind = Crossing if all(member.is_factor for member in crossed) else Product
        terms.append(kind(members=crossed))
    return terms


def _old_columns(layout: Layout) -> tuple[Ints, int]:
    """Where each column of `layout` lay in format 1's design, and that design's width.

    It began with every numeric input, splined or not. Each factor had a column for its reference.
    """
    places, width = np.zeros(layout.width, np.intp), 1 + len(layout.inputs.numbers)
    for kind in (Slope, Spline, Product, GapFlag, Category, Crossing):
        for term, span in zip(layout.terms, layout.spans, strict=True):
            if not isinstance(term, kind):
                continue
            if isinstance(term, Slope):
                places[span] = 1 + layout.inputs.position[term.column]
                continue
            has_reference = term.has_reference if isinstance(term, Category) else term.is_factor
            count = has_reference + span.stop - span.start
            places[span.stop - count : span.stop] = width + np.arange(count)
            width += count
    return places, width
