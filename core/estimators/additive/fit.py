"""Fit learned shapes to rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from logitd.core.data.dependence import are_independent
from logitd.core.data.rounding import in_any_precision
from logitd.core.data.rows import Rows
from logitd.core.data.table import Table
from logitd.core.data.thinning import Thinning
from logitd.core.errors import listed
from logitd.core.estimators.additive.columns import BinnedColumn, bin_columns
from logitd.core.estimators.additive.effective import ClassScales
from logitd.core.estimators.additive.learner import Learner
from logitd.core.estimators.additive.smooths import ridge_of
from logitd.core.estimators.additive.tables import EffectTable, as_term, finished_tables
from logitd.core.estimators.estimate import Fit, Progress
from logitd.core.features.bin_counts import BinCounts
from logitd.core.features.bins import Bins, Ranges
from logitd.core.features.inputs import Input, Inputs
from logitd.core.features.layout import checked_layout
from logitd.core.features.model_frame import ModelFrame
from logitd.core.features.predictor import Predictor
from logitd.core.features.scaling import Scaling
from logitd.core.features.terms import Shape
from logitd.core.schema import Notice
from logitd.core.shape_options import Shapes
from logitd.core.solvers.loop import thinned
from logitd.core.solvers.problem import baseline_problem

# Bins, pairs and variances are learned on at most so much, and the fit is finished on all rows.
_SAMPLED_ROWS = 100_000
_SAMPLED_CELLS = 10_000_000
# On the usual scale, where 20 points double the odds, a smaller effect rounds to no point.
_NO_POINTS = 0.0175


@dataclass(slots=True, frozen=True)
class AdditiveFit(Fit[Progress]):
    degrees_of_freedom: float
    last_gradient_norm: float
    #: For each term.
    counts: list[BinCounts]

    def parameters(self) -> float:
        return self.degrees_of_freedom

    def gradient_norm(self) -> float:
        return self.last_gradient_norm

    def bin_counts(self) -> list[BinCounts]:
        return self.counts


def fit_additive(frame: ModelFrame, shapes: Shapes) -> AdditiveFit:
    options = frame.options
    thinning = Thinning.of(
        frame.summary.class_rows,
        min(_SAMPLED_ROWS, _SAMPLED_CELLS // len(frame.inputs.names)),
        options.seed,
    )
    scales = ClassScales.of(frame.parts) if frame.weight_kind == "sampling" else None
    scaled = replace(frame, parts=frame.parts.derive(scales.applied)) if scales else frame
    binning = bin_columns(scaled, shapes, thinning)
    problem = baseline_problem(frame.parts)
    learner = Learner(binning, thinning, problem.plain_start()[0], options.seed)
    optimum = learner.learn(shapes, frame.inputs)
    baseline, tables = finished_tables(learner, scales, with_errors=are_independent(binning.parts))
    if shapes.max_bins:
        tables = _worth_points(tables, frame)
    terms, cells = zip(*(as_term(table, binning.columns) for table in tables), strict=True)
    sets = {column.bins.column: column.bins for column in binning.columns}
    inputs = _inputs(frame, sets | {term.name: term.sides[0] for term in terms if term.is_listed})
    if shapes.max_columns:
        inputs = _in_use(inputs, terms)
    marked = [
        _with_untrained(term, binning.columns[table.axes[0].column], inputs)
        for term, table in zip(terms, tables, strict=True)
    ]
    layout = checked_layout(inputs, marked, frame.limits, intercept=True)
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
    if not optimum.converged:
        message = "the shapes stopped short of their optimum. Use fewer pairs or monotone columns"
        frame.notices.append(Notice(code="not_converged", message=message))
    estimate = Progress(
        "additive",
        problem,
        optimum.converged,
        optimum.converged,
        len(learner.losses) - 1,
        thinned(learner.losses),
    )
    degrees = optimum.preconditioner.degrees_of_freedom(ridge_of(learner.smooths)).sum()
    predictor = Predictor(layout, Scaling.identity(layout.width), coef)
    return AdditiveFit(frame, predictor, estimate, float(degrees), optimum.gradient_norm, counts)


def _inputs(frame: ModelFrame, sets: dict[str, Bins]) -> Inputs:
    """Every row gets a score, and a special value is no part of its column's range."""
    inputs, ranges = frame.inputs, {k: each for k, each in sets.items() if isinstance(each, Ranges)}
    features: dict[str, Input] = {
        name: each.updated(unseen="withheld") for name, each in inputs.categories.items()
    }
    for at, (name, number) in enumerate(inputs.numbers.items()):
        if special := ranges[name].special:
            rows, ends = frame.parts.total(partial(_amounts, at, in_any_precision(special)))
            if ends and (min(ends), max(ends)) != number.range:
                number = number.spanning(name, min(ends), max(ends), rows)
        gaps = "binned" if ranges[name].has_gaps else "withheld"
        features[name] = number.updated(special=special, gaps=gaps)
    return Inputs(
        [features[each.name] if each.is_feature else each for each in inputs.all], inputs.columns
    )


def _worth_points(tables: list[EffectTable], frame: ModelFrame) -> list[EffectTable]:
    """Without the tables that would be empty on a scorecard. A pair keeps those of its columns."""
    kept = [table for table in tables if np.abs(table.effects).max() >= _NO_POINTS] or tables[:1]
    tabled = {axis.column for table in kept for axis in table.axes}
    singles = [table for table in tables if len(table.axes) == 1]
    if empty := [table.axes[0].column for table in singles if table.axes[0].column not in tabled]:
        message = (
            f"there is no table for {listed(frame.inputs.names[at] for at in empty)}: beside the "
            "other columns they add nothing, or only in fewer rows than `min_share`"
        )
        frame.notices.append(Notice(code="no_table", message=message))
    pairs = [table for table in kept if len(table.axes) == 2]
    return [table for table in singles if table.axes[0].column in tabled] + pairs


def _in_use(inputs: Inputs, terms: Sequence[Shape]) -> Inputs:
    used = {name for term in terms for name in term.columns}
    used |= {name for each in inputs.deriving for name in (*each.reads, *each.derived)}
    kept = [each for each in inputs.all if not each.is_feature or each.name in used]
    return Inputs(kept, [name for name in inputs.columns if name in used])


def _amounts(at: int, special: list[float], rows: Rows[Table]) -> tuple[float, list[float]]:
    """How many of a column's values are neither gaps nor special, and their extremes."""
    values = rows.x.numbers[:, at]
    is_amount = ~np.isnan(values) & ~np.isin(values, special)
    ends = [float(pick(values[is_amount])) for pick in (np.min, np.max) if is_amount.any()]
    return float(rows.counts @ is_amount), ends


def _with_untrained(term: Shape, column: BinnedColumn, inputs: Inputs) -> Shape:
    """A declared special value that no row had is withheld, even among the amounts."""
    if not (term.is_listed and isinstance(column.bins, Ranges)):
        return term
    number = inputs.numbers[term.name]
    low, high = number.supported
    untrained = [
        code for code in column.bins.special if code not in number.special and low <= code <= high
    ]
    return term.updated(untrained=untrained)
