"""From labelled rows to coefficients: encode, scale, and run the chosen estimator."""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Floats
from core.encoding import Encoding, Layout
from core.errors import InputError, Notice
from core.estimators.elastic_net import elastic_net
from core.estimators.estimate import Estimate
from core.estimators.firth import firth, with_intercept_refitted
from core.estimators.mle import by_named_solver, maximum_likelihood
from core.limits import Limits
from core.options import Auto, ElasticNet, FitOptions
from core.parts import Parts
from core.predictor import Predictor
from core.problem import Problem
from core.rows import Block, Sample
from core.scaling import Scaling, learn_scaling
from core.survey import learn_encoding


@dataclass(slots=True)
class Fit:
    encoding: Encoding
    predictor: Predictor
    estimate: Estimate
    notices: list[Notice]


def fit(samples: Parts[Sample], options: FitOptions, limits: Limits) -> Fit:
    encoding, samples, notices = learn_encoding(samples, options, limits)
    layout = encoding.layout
    unscaled = samples.derive(lambda sample: _encoded(sample, layout))
    problem = Problem.of(unscaled, layout.columns)
    if not problem.class_weights.all():
        raise InputError(
            "the rows to learn from hold only one class, or none: both are needed", "y"
        )
    scaling, constant = learn_scaling(unscaled, layout.width, centred=options.intercept)
    blocks = unscaled.derive(lambda block: block.with_features(scaling.applied(block.x)))
    problem = replace(problem, blocks=blocks, columns=layout.columns[~constant[layout.columns]])
    estimate = _estimate(problem, scaling, layout, options, limits)
    return Fit(encoding, Predictor(layout, scaling, estimate.coef), estimate, notices)


def _encoded(sample: Sample, layout: Layout) -> Block:
    return sample.with_features(layout.encode(sample.x.numbers, layout.level_codes(sample.x)))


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
