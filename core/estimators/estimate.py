"""What every estimator returns."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator

from logitd.core.arrays import Floats, Ints
from logitd.core.options import Positive
from logitd.core.schema import Tolerant
from logitd.core.solvers.curvature import Hessian
from logitd.core.solvers.descent import Descent, Objective
from logitd.core.solvers.loop import Run
from logitd.core.solvers.problem import Problem

EstimatorName = Literal["mle", "firth", "firth_flic", "elastic_net"]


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
class Estimate:
    name: EstimatorName
    #: Without its aliased columns.
    problem: Problem
    objective: Objective
    #: Where the solver ended, on the design's scaled columns.
    optimum: Floats
    converged: bool
    met_tolerance: bool
    steps: int
    loss_history: list[float]
    #: The information matrix, where Wald inference holds.
    hessian: Hessian | None = None
    #: The columns with no finite maximum-likelihood estimate.
    unbounded: Ints | None = None
    #: What refitting added to the intercept.
    intercept_shift: float = 0.0
    strength: float | None = None
    path: PenaltyPath | None = None

    @classmethod
    def of(
        cls,
        name: EstimatorName,
        problem: Problem,
        objective: Objective,
        run: Run[Descent],
        optimum: Floats,
        *,
        converged: bool,
    ) -> Self:
        steps, history = run.last.steps, run.history()
        return cls(name, problem, objective, optimum, converged, converged, steps, history)

    @property
    def coef(self) -> Floats:
        coef = self.optimum.copy()
        coef[0] += self.intercept_shift
        return coef
