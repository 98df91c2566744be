"""A trained model: an immutable, versioned JSON document that holds no training rows."""

import base64
import math
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from core.arrays import Floats
from core.encoding import Encoding
from core.errors import Frozen, InputError
from core.limits import Limits
from core.pictures import Plane
from core.predictor import Predictor
from core.scaling import Scaling
from core.summary import Summary


class Parameters(Frozen):
    """One entry for each column of the design, which is `(column - centre) / scale`."""

    centre: list[float]
    scale: list[float]
    coefficients: list[float]
    means: list[float] = Field(description="Of the scaled columns, over the training rows")
    covariance: str | None = Field(
        description="The lower triangle by rows, as little-endian doubles in base64"
    )


def pack(covariance: Floats) -> str:
    lower = covariance[np.tri(len(covariance), dtype=bool)]
    return base64.b64encode(lower.astype("<f8").tobytes()).decode()


class Model(Frozen):
    format: Literal[1]
    summary: Summary
    encoding: Encoding
    parameters: Parameters
    needs_offset: bool
    plane: Plane | None
    options: dict[str, JsonValue] = Field(description="The request's fields, without its data")

    @cached_property
    def predictor(self) -> Predictor:
        given = self.parameters
        scaling = Scaling(np.array(given.centre), np.array(given.scale))
        return Predictor(self.encoding.layout, scaling, np.array(given.coefficients))

    @cached_property
    def covariance(self) -> Floats | None:
        if self.parameters.covariance is None:
            return None
        width = len(self.parameters.centre)
        result, lower = np.zeros((width, width)), np.tri(width, dtype=bool)
        packed = base64.b64decode(self.parameters.covariance, validate=True)
        result[lower] = result.T[lower] = np.frombuffer(packed, "<f8")
        return result

    @model_validator(mode="after")
    def _names_known(self) -> Self:
        names = [each.name for each in self.encoding.inputs]
        crossed = {name for members in self.encoding.interactions for name in members}
        if not names or names != self.summary.features or not crossed <= set(names):
            raise ValueError("the features, inputs and interactions don't name the same columns")
        return self

    def check(self, limits: Limits) -> None:
        """Refuse a document from outside that would not score as its summary says."""
        limits.check_columns(self.encoding.size()[0])
        layout, given = self.encoding.layout, self.parameters
        vectors = given.centre, given.scale, given.coefficients, given.means
        if any(len(vector) != layout.width for vector in vectors) or min(given.scale) <= 0:
            raise InputError(
                f"each parameter needs {layout.width} values, and scales above 0", "parameters"
            )
        try:
            sound = self.covariance is None or bool(np.isfinite(self.covariance).all())
        except ValueError:
            sound = False
        if not sound:
            raise InputError("the covariance is damaged", "parameters", "covariance")
        stated = np.zeros(layout.width)
        if self.summary.coefficients.keys() != set(layout.labels):
            raise InputError("the coefficients' names are not the encoding's", "summary")
        stated[layout.columns] = [self.summary.coefficients[label] or 0 for label in layout.labels]
        actual = self.predictor.scaling.unscaled(self.predictor.coef)
        fixed = np.array([0, *range(layout.head, layout.width)])
        plain = all(given.centre[i] == 0 and given.scale[i] == 1 for i in fixed)
        if not plain or not all(map(_agree, stated, actual)):
            raise InputError("the summary's coefficients are not those that would score", "summary")


def _agree(stated: float, actual: float) -> bool:
    return math.isclose(stated, actual, rel_tol=1e-9, abs_tol=1e-300)
