"""Fit learned shapes to rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from logitd.core.data.dependence import are_independent
from logitd.core.data.rounding import in_any_precision
from logitd.core.data.rows import Rows
from logitd.core.data.table import Table
from logitd.core.data.thinning import Thinning
from logitd.core.estimators.additive.columns import BinnedColumn, bin_columns
from logitd.core.estimators.additive.effective import ClassScales
from logitd.core.estimators.additive.learner import Learner
from logitd.core.estimators.additive.tables import as_term, finished_tables
from logitd.core.estimators.estimate import EstimatorName
from logitd.core.features.bin_counts import BinCounts
from logitd.core.features.bins import Bins, LevelGroups
from logitd.core.features.inputs import Input, Inputs
from logitd.core.features.layout import Layout, checked_layout
from logitd.core.features.predictor import Predictor
from logitd.core.features.scaling import Scaling
from logitd.core.features.survey import Survey, number_input
from logitd.core.features.terms.shape import Shape
from logitd.core.shape_options import Shapes
from logitd.core.solvers.loop import thinned
from logitd.core.solvers.problem import Problem, baseline_problem

# Bins, pairs and variances are learned on at most so much, and the fit is finished on all rows.
_SAMPLED_ROWS = 100_000
_SAMPLED_CELLS = 10_000_000


@dataclass(slots=True)
class AdditiveEstimate:
    #: The rows with only a baseline to fit, for the statistics that compare with that.
    problem: Problem
    converged: bool
    steps: int
    loss_history: list[float]
    gradient_norm: float
    #: The effective number of parameters.
    parameters: float
    name: EstimatorName = "additive"
    strength: None = None


@dataclass(slots=True)
class AdditiveFit:
    survey: Survey
    predictor: Predictor[Layout]
    estimate: AdditiveEstimate
    #: For each term.
    counts: list[BinCounts]

    @property
    def layout(self) -> Layout:
        return self.predictor.layout


def fit_additive(survey: Survey, shapes: Shapes) -> AdditiveFit:
    options = survey.options
    thinning = Thinning.of(
        survey.census.class_rows,
        min(_SAMPLED_ROWS, _SAMPLED_CELLS // len(survey.inputs.names)),
        options.seed,
    )
    scales = ClassScales.of(survey.parts) if survey.weight_kind == "sampling" else None
    scaled = replace(survey, parts=survey.parts.derive(scales.applied)) if scales else survey
    binning = bin_columns(scaled, shapes, thinning)
    problem = baseline_problem(survey.parts)
    learner = Learner(binning, thinning, problem.plain_start()[0], options.seed)
    last = learner.learn(shapes)
    baseline, tables = finished_tables(learner, scales, with_errors=are_independent(binning.parts))
    terms, cells = zip(*(as_term(table, binning.columns) for table in tables), strict=True)
    inputs = _inputs(survey, [term.sides[0] for term in terms if term.is_listed])
    marked = [
        _with_untrained(term, binning.columns[table.axes[0].column], inputs)
        for term, table in zip(terms, tables, strict=True)
    ]
    layout = checked_layout(inputs, marked, survey.limits, intercept=True)
    coef, counts = np.zeros(layout.width), []
    coef[0] = baseline
    for term, table, kept, span in zip(terms, tables, cells, layout.spans, strict=True):
        coef[span] = table.effects.ravel()[kept]
        errors = None if table.errors is None else table.errors[kept].round(4).tolist()
        counts.append(
            BinCounts.of(
                term.columns, table.rows.ravel()[kept], table.events.ravel()[kept], errors=errors
            )
        )
    assert learner.objective.l2 is not None
    estimate = AdditiveEstimate(
        problem,
        last.settled,
        len(learner.losses) - 1,
        thinned(learner.losses),
        float(np.linalg.norm(learner.objective.gradient(last.point))),
        float(learner.steering.freedom(learner.objective.l2).sum()),
    )
    # It refers back to the learner, which would keep the binned rows until a garbage collection.
    del learner.objective
    return AdditiveFit(
        survey, Predictor(layout, Scaling.identity(layout.width), coef), estimate, counts
    )


def _inputs(survey: Survey, sets: list[Bins]) -> Inputs:
    """Every row gets a score, and a special value is no part of its column's range."""
    inputs: list[Input] = []
    for bins in sets:
        if isinstance(bins, LevelGroups):
            inputs.append(
                survey.inputs.categories[bins.column].model_copy(update={"unseen": "withheld"})
            )
            continue
        number = survey.inputs.numbers[bins.column]
        if bins.special:
            at = survey.inputs.position[bins.column]
            rows, ends = survey.parts.total(partial(_amounts, at, in_any_precision(bins.special)))
            if ends and (min(ends), max(ends)) != number.range:
                number = number_input(bins.column, min(ends), max(ends), rows)
        changes = {"special": bins.special, "gaps": "binned" if bins.has_gaps else "withheld"}
        inputs.append(number.model_copy(update=changes))
    return Inputs(inputs)


def _amounts(at: int, special: list[float], rows: Rows[Table]) -> tuple[float, list[float]]:
    """How many of a column's values are neither gaps nor special, and their extremes."""
    values = rows.x.numbers[:, at]
    is_amount = ~np.isnan(values) & ~np.isin(values, special)
    amounts = values[is_amount]
    return float(rows.counts @ is_amount), [float(amounts.min()), float(amounts.max())] if len(
        amounts
    ) else []


def _with_untrained(term: Shape, column: BinnedColumn, inputs: Inputs) -> Shape:
    """A declared special value that no row had is withheld, even among the amounts."""
    if not term.is_listed or isinstance(column.bins, LevelGroups):
        return term
    number = inputs.numbers[term.name]
    low, high = number.supported
    untrained = [
        code for code in column.bins.special if code not in number.special and low <= code <= high
    ]
    return term.model_copy(update={"untrained": untrained})
