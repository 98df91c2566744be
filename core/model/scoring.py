"""The part of a model's document that decides what a row gets. It is read strictly."""

import base64
import hashlib
import json
from contextlib import suppress
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from logitd.core.arrays import Floats, Ints
from logitd.core.data.outcome import Classes
from logitd.core.data.reading import Reading
from logitd.core.errors import InputError, quoted
from logitd.core.features.design import changed_columns
from logitd.core.features.inputs import AnyInput, Inputs
from logitd.core.features.layout import Layout, checked_layout
from logitd.core.features.predictor import Predictor
from logitd.core.features.scaling import Scaling
from logitd.core.features.terms import AnyTerm, Fitted
from logitd.core.limits import Limits
from logitd.core.model.scorer import Attribution, Scorer, Uncertainty
from logitd.core.options import Outside
from logitd.core.schema import Strict, Whole
from logitd.core.threshold_options import Band
from logitd.core.thresholds.rule import AppliedCosts, Rule


class Combination(Strict):
    """A weighted sum of the scaled columns, which are counted as `covariance` counts them."""

    replaces: Whole
    weights: list[float]


class Scoring(Strict):
    inputs: list[AnyInput] = Field(min_length=1)
    columns: list[str] | None = Field(
        None, description="The caller's, where inputs derive features"
    )
    reading: Reading
    terms: list[AnyTerm]
    fitted: list[Fitted] = Field(description="One for each of `terms`")
    intercept: float | None
    covariance: str | None = Field(
        description="Of the intercept and then each term's coefficients: "
        "the lower triangle by rows, as little-endian doubles in base64"
    )
    basis: list[Combination] = Field(
        [], description="Where columns nearly coincide, the covariance is of these in their place"
    )
    outside: Outside = "withhold"
    classes: Classes
    thresholds: Band | None = Field(description="Null where a cost is a column")
    costs: AppliedCosts | None = None

    @model_validator(mode="after")
    def _has_a_rule(self) -> Self:
        if self.thresholds is None and self.costs is None:
            raise ValueError("a model needs thresholds or costs")
        return self

    @property
    def rule(self) -> Rule:
        return Rule(self.thresholds, self.costs)

    @cached_property
    def layout(self) -> Layout:
        return Layout(Inputs(self.inputs, self.columns), self.terms, self.intercept is not None)

    @cached_property
    def predictor(self) -> Predictor[Layout]:
        layout = self.layout
        coef, scaling = np.zeros(layout.width), Scaling.identity(layout.width)
        coef[0] = self.intercept or 0
        for span, fitted in zip(layout.spans, self.fitted, strict=True):
            coef[span] = fitted.coefficients
            scaling.centre[span], scaling.scale[span] = fitted.centre or 0, fitted.scale or 1
        return Predictor(layout, scaling, coef)

    def coefficients(self) -> Floats:
        """In the columns' own units, one for each of the layout's names."""
        return self.predictor.scaling.unscaled(self.predictor.coef)[self.layout.columns]

    @cached_property
    def scorer(self) -> Scorer:
        predictor, means = self.predictor.compact(), [each.mean for each in self.fitted]
        return Scorer(
            predictor.layout,
            predictor,
            self.reading,
            self.classes,
            self.rule,
            self.outside,
            Attribution.of(self.layout, means),
            self._uncertainty(),
        )

    def _uncertainty(self) -> Uncertainty | None:
        if self.covariance is None:
            return None
        columns, basis = self.layout.columns, None
        if self.basis:
            basis = np.eye(self.layout.width)
            for each in self.basis:
                basis[columns, columns[each.replaces]] = each.weights
        return Uncertainty(columns, triangle_of(self.covariance, len(columns)), basis)

    @cached_property
    def _covariance_matrix(self) -> Floats | None:
        """Of the coefficients of all the design's scaled columns."""
        if (known := self._uncertainty()) is None:
            return None
        matrix = known.matrix(self.layout.width)
        return matrix if known.basis is None else known.basis @ matrix @ known.basis.T

    def covariance_of(self, columns: Ints) -> Floats | None:
        matrix = self._covariance_matrix
        return None if matrix is None else matrix[np.ix_(columns, columns)]

    def checksum(self) -> str:
        """Fields at their defaults are left out, so that adding one changes no checksum."""
        text = json.dumps(self.model_dump(exclude_defaults=True), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def check(self, limits: Limits) -> None:
        """Refuse a document from outside whose parts don't fit together."""
        inputs = Inputs(self.inputs, self.columns)
        limits.check_columns(len(self.inputs))
        try:
            checked_layout(inputs, self.terms, limits, intercept=self.intercept is not None)
        except KeyError as error:
            message = f"a term needs the input {quoted(error.args[0])}, or one of another kind"
            raise InputError(message, "scoring", "terms") from None
        if any(not term.is_tabulated for term in self.terms) and any(
            each.takes_unknown for each in self.inputs
        ):
            raise InputError(
                "only learned shapes can score a value that they don't know", "scoring", "inputs"
            )
        if len(inputs.position) < len(inputs.names):
            raise InputError("two inputs have one name", "scoring", "inputs")
        inputs.check_order()
        widths = [(term.width(inputs), not term.is_factor) for term in self.terms]
        wanted = [(width, width * is_dense, width * is_dense) for width, is_dense in widths]
        if wanted != [(len(f.coefficients), len(f.centre), len(f.scale)) for f in self.fitted]:
            raise InputError("the fitted numbers don't match the terms", "scoring", "fitted")
        columns = self.layout.columns
        if self.covariance is not None:
            triangle_of(self.covariance, len(columns))
        if self.covariance is not None and any(term.is_tabulated for term in self.terms):
            raise InputError("learned shapes have no covariance", "scoring", "covariance")
        dense = np.flatnonzero((columns > 0) & (columns < self.layout.head)).tolist()
        if any(
            each.replaces not in dense or len(each.weights) != len(columns) for each in self.basis
        ):
            raise InputError("the basis doesn't match the terms", "scoring", "basis")


def fitted_terms(predictor: Predictor[Layout], means: Floats) -> list[Fitted]:
    """`means` are those of the design's scaled columns, over the training rows."""
    layout, scaling = predictor.layout, predictor.scaling
    coef, centre, scale = predictor.coef.tolist(), scaling.centre.tolist(), scaling.scale.tolist()
    shares = (means * predictor.coef).tolist()
    return [
        Fitted(
            coefficients=coef[span],
            centre=[] if term.is_factor else centre[span],
            scale=[] if term.is_factor else scale[span],
            mean=sum(shares[span]),
        )
        for term, span in zip(layout.terms, layout.spans, strict=True)
    ]


def packed_basis(scaling: Scaling, columns: Ints) -> list[Combination]:
    if scaling.basis is None:
        return []
    basis = scaling.basis[np.ix_(columns, columns)]
    return [
        Combination(replaces=i, weights=basis[:, i].tolist())
        for i in changed_columns(basis).tolist()
    ]


def packed(covariance: Floats, columns: Ints) -> str:
    lower = covariance[np.ix_(columns, columns)][np.tri(len(columns), dtype=bool)]
    return base64.b64encode(lower.astype("<f8").tobytes()).decode()


def triangle_of(text: str, size: int) -> Floats:
    with suppress(ValueError):
        numbers = np.frombuffer(base64.b64decode(text, validate=True), "<f8")
        if len(numbers) == size * (size + 1) // 2 and np.isfinite(numbers).all():
            return numbers
    raise InputError("the covariance is damaged", "covariance")
