"""What every estimator returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from logitd.core.arrays import Floats, Ints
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
class Estimate:
    name: EstimatorName
    #: Without its aliased columns.
    problem: Problem
    scaling: Scaling
    objective: Objective
    #: Where the solver ended, on the columns that `scaling` gives.
    optimum: Floats
    converged: bool
    met_tolerance: bool
    steps: int
    loss_history: list[float]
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
    strength: float | None = None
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
        return cls(name, problem, scaling, objective, optimum, converged, converged, steps, history)

    @property
    def parameters(self) -> float:
        return math.nan if self.name == "elastic_net" else len(self.problem.columns)

    @property
    def free_parameters(self) -> float:
        """Under a penalty, this is the most that its degrees of freedom can be."""
        return float(np.count_nonzero(self.optimum[self.problem.columns]))

    @property
    def coef(self) -> Floats:
        coef = self.optimum.copy()
        coef[0] += self.intercept_shift
        return coef
