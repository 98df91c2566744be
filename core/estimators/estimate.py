"""What every estimator returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from logitd.core.arrays import Floats, Ints
from logitd.core.data.rows import Rows
from logitd.core.features.bin_counts import BinCounts
from logitd.core.features.layout import Layout
from logitd.core.features.model_frame import ModelFrame
from logitd.core.features.predictor import Predictor
from logitd.core.features.scaling import Scaling
from logitd.core.option_types import Positive
from logitd.core.schema import Tolerant
from logitd.core.solvers.curvature import Hessian
from logitd.core.solvers.descent import Descent, Objective
from logitd.core.solvers.loop import Run
from logitd.core.solvers.problem import Problem

EstimatorName = Literal["mle", "mle_shrunk", "firth", "firth_flic", "elastic_net", "additive"]


class PenaltyPath(Tolerant):
    """The strengths that were tried, strongest first."""

    strengths: list[Positive] = Field(min_length=1, max_length=1_000)
    log_loss: list[float]
    log_loss_std_error: list[float]
    nonzero: list[int]

    @model_validator(mode="after")
    def _equally_long(self) -> Self:
        if len({len(values) for values in self.__dict__.values()}) > 1:
            raise ValueError("a path needs one value of each kind for each strength")
        return self


@dataclass(slots=True)
class Progress:
    """How a solver fared."""

    name: EstimatorName
    #: Without its aliased columns. For learned shapes, with only a baseline to fit.
    problem: Problem
    converged: bool
    met_tolerance: bool
    steps: int
    loss_history: list[float]
    strength: float | None = field(default=None, kw_only=True)


@dataclass(slots=True)
class Estimate(Progress):
    """Of a linear model."""

    scaling: Scaling
    objective: Objective
    #: Where the solver ended, on the columns that `scaling` gives.
    optimum: Floats
    #: The information matrix, where Wald inference holds.
    hessian: Hessian | None = None
    #: The columns with no finite maximum-likelihood estimate.
    unbounded: Ints | None = None
    #: The columns whose estimate is finite, but lies where the likelihood is flat.
    flat: Ints | None = None
    #: The names of the levels that a prior keeps finite.
    shrunk: Sequence[str] = ()
    diverged: bool = False
    #: Where the objective can have several optima: starts that may lead to the others.
    other_starts: Sequence[Floats] = ()
    #: What refitting added to the intercept.
    intercept_shift: float = 0.0
    path: PenaltyPath | None = None

    @classmethod
    def of(
        cls,
        name: EstimatorName,
        problem: Problem,
        scaling: Scaling,
        objective: Objective,
        run: Run[Descent],
        optimum: Floats,
        *,
        converged: bool,
    ) -> Self:
        steps, history = run.last.steps, run.history()
        return cls(name, problem, converged, converged, steps, history, scaling, objective, optimum)

    @property
    def coef(self) -> Floats:
        coef = self.optimum.copy()
        coef[0] += self.intercept_shift
        return coef


@dataclass(slots=True, frozen=True)
class Fit[E: Progress](ABC):
    """What a linear model and learned shapes have in common."""

    frame: ModelFrame
    predictor: Predictor[Layout]
    estimate: E

    @property
    def layout(self) -> Layout:
        return self.predictor.layout

    @abstractmethod
    def parameters(self) -> float:
        """Its effective degrees of freedom. Under an elastic net, the most that they can be."""

    @abstractmethod
    def gradient_norm(self) -> float: ...

    @abstractmethod
    def bin_counts(self) -> list[BinCounts]: ...

    def coefficients(self) -> Floats:
        """For each column of the design, in the caller's units. NaN where it is aliased."""
        return self.predictor.coef

    def total[T](self, work: Callable[[Rows[Any], Floats], T]) -> T:
        """The sum of `work` over the training rows and their logits."""
        predictor = self.predictor
        return self.frame.parts.total(
            lambda rows: work(rows, predictor.score(rows.x, rows.offset).logits)
        )
