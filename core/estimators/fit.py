"""Fit coefficients to rows: learn the terms, scale them, and run the chosen estimator."""

from dataclasses import dataclass, replace

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.table import Table
from logitd.core.errors import InputError
from logitd.core.estimators.elastic_net import elastic_net
from logitd.core.estimators.estimate import Estimate
from logitd.core.estimators.firth import firth, with_intercept_refitted
from logitd.core.estimators.mle import by_named_solver, maximum_likelihood
from logitd.core.features.layout import Layout
from logitd.core.features.learning import learn_layout
from logitd.core.features.predictor import Predictor
from logitd.core.features.scaling import Scaling, learn_scaling
from logitd.core.features.survey import Survey, survey_of
from logitd.core.limits import Limits
from logitd.core.options import Auto, ElasticNet, FitOptions
from logitd.core.solvers.problem import Problem


@dataclass(slots=True)
class Fit:
    survey: Survey
    predictor: Predictor
    estimate: Estimate

    @property
    def layout(self) -> Layout:
        return self.predictor.layout


def fit(parts: Partitions[Rows[Table]], options: FitOptions, limits: Limits) -> Fit:
    survey = survey_of(parts, options, limits)
    layout = learn_layout(survey, limits)
    unscaled = survey.parts.derive(
        lambda rows: rows.with_features(layout.encode(layout.inputs.read(rows.x)))
    )
    problem = Problem.of(unscaled, layout.columns)
    if not problem.class_weights.all():
        raise InputError(
            "the rows to learn from hold only one class, or none: both are needed", "y"
        )
    scaling, constant = learn_scaling(unscaled, layout.width, centred=options.intercept)
    blocks = unscaled.derive(lambda block: block.with_features(scaling.applied(block.x)))
    problem = replace(problem, blocks=blocks, columns=layout.columns[~constant[layout.columns]])
    estimate = _estimate(problem, scaling, layout, options, limits)
    return Fit(survey, Predictor(layout, scaling, estimate.coef), estimate)


def _estimate(
    problem: Problem, scaling: Scaling, layout: Layout, options: FitOptions, limits: Limits
) -> Estimate:
    solver, penalty = options.solver, options.penalty
    if isinstance(penalty, ElasticNet):
        return elastic_net(problem, scaling, penalty, options.seed)
    if not isinstance(solver, Auto):
        limits.check_iterations(solver.max_iter if "max_iter" in solver.model_fields_set else 0)
        init = _init(solver.init, layout)
        exact = maximum_likelihood(problem, scaling)
        start = np.zeros(layout.width)
        start[exact.problem.columns] = init[exact.problem.columns]
        return by_named_solver(exact, scaling, scaling.scaled(start), solver)
    if penalty != "none" and len(problem.columns) > max(problem.rows, problem.weight):
        raise InputError(
            f"{problem.rows:,} rows can't determine {len(problem.columns):,} coefficients. "
            'Use a penalty, such as {"strength": "cv"}',
            "penalty",
        )
    plain = maximum_likelihood(problem, scaling)
    if penalty == "firth":
        return firth(plain)
    if penalty == "auto" and plain.unbounded is not None:
        return with_intercept_refitted(firth(plain))
    return plain


def _init(given: list[float] | None, layout: Layout) -> Floats:
    if given is not None and len(given) != len(layout.columns):
        message = (
            f"init has {len(given)} values, and needs {len(layout.columns)}: the intercept first"
        )
        raise InputError(message, "solver", "init")
    init = np.zeros(layout.width)
    init[layout.columns] = given or 0
    return init
