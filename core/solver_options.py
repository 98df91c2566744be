"""The solvers that a fit may name, and their settings."""

from typing import Annotated, Literal

from pydantic import (
    Field,
    Tag,
)

from logitd.core.option_types import (
    Count,
    Number,
    Positive,
    Seed,
    choice,
)
from logitd.core.schema import Strict


class Auto(Strict):
    """The tuned path to the exact optimum."""

    name: Literal["auto"] = "auto"


class Textbook(Strict):
    init: Annotated[list[Number], Field(fail_fast=True)] | None = Field(
        None, description="Starting coefficients, intercept first. Zeros if left out"
    )
    tol: Annotated[Number, Field(ge=0)] | None = Field(
        None, description="Stop when the gradient's Euclidean norm is below this"
    )
    max_iter: Count


class Newton(Textbook):
    name: Literal["newton"]
    damping: Annotated[Positive, Field(le=2)] = 1
    max_iter: Count = 1_000


class GradientDescent(Textbook):
    name: Literal["gradient_descent"]
    steps: Annotated[list[Positive], Field(min_length=1, max_length=100)] | None = None
    max_iter: Count = 20_000


class Sgd(Textbook):
    name: Literal["sgd"]
    step: Positive | None = None
    seed: Seed = 0
    max_iter: Count = 100_000


Solver = Annotated[
    Annotated[Auto, Tag("<auto>")]
    | Annotated[Newton, Tag("<newton>")]
    | Annotated[GradientDescent, Tag("<gradient_descent>")]
    | Annotated[Sgd, Tag("<sgd>")],
    choice(
        lambda value: value.get("name", "auto") if isinstance(value, dict) else None,
        "give auto, newton, gradient_descent or sgd: as a name, or as an object with `name`",
    ),
]
