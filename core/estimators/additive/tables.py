"""From fitted smooths to a model's terms: merged, centred, exactly monotone and rounded."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.data.rows import Rows
from logitd.core.estimators.additive.columns import Axis, Binned, BinnedColumn
from logitd.core.estimators.additive.effective import ClassScales
from logitd.core.estimators.additive.intervals import WidePosterior
from logitd.core.estimators.additive.learner import Learner
from logitd.core.estimators.additive.merging import joined_neighbours
from logitd.core.estimators.additive.monotone import constraints_of
from logitd.core.estimators.additive.passes import Tables
from logitd.core.estimators.additive.smooths import LevelBasis, Smooth, averaged
from logitd.core.features.bins import Bins, LevelGroups
from logitd.core.features.terms import Shape

# A thousandth on the logit changes a probability by at most 0.00025, and keeps a model small.
_DECIMALS = 3


@dataclass(slots=True)
class EffectTable:
    """One shape, with what the training rows say of its bins."""

    axes: tuple[Axis, ...]
    effects: Floats
    #: What their intervals are made from, where those are valid.
    errors: Floats | None = None
    #: The weight of all rows, and of the positive ones, in each cell.
    rows: Floats = field(init=False)
    events: Floats = field(init=False)


def finished_tables(
    learner: Learner, scales: ClassScales | None, *, with_errors: bool
) -> tuple[float, list[EffectTable]]:
    """The baseline and the tables, whose effects average zero over the training rows."""
    posterior = WidePosterior(learner) if with_errors else None
    tables = [_merged(smooth, learner, posterior) for smooth in learner.smooths[1:]]
    cells = Tables([table.axes for table in tables], [table.effects for table in tables])

    def count(rows: Rows[Binned]) -> tuple[Floats, Floats]:
        found, weights = rows.x.cells(cells.axes), scales.undone(rows) if scales else rows.repeats
        return cells.by_cell(found, weights), cells.by_cell(found, weights * (rows.sign > 0))

    baseline = float(learner.smooths[0].coef[0])
    for table, rows, events in zip(
        tables, *map(cells.split, learner.parts.total(count)), strict=True
    ):
        mean = float(np.average(table.effects, weights=rows))
        table.effects, table.rows, table.events = (
            (table.effects - mean).round(_DECIMALS) + 0.0,
            rows,
            events,
        )
        baseline += mean
    # A pair that was merged down to one cell has nothing left to say.
    return baseline, [table for table in tables if len(table.axes) == 1 or table.effects.any()]


def _merged(smooth: Smooth, learner: Learner, posterior: WidePosterior | None) -> EffectTable:
    effects, weights = smooth.table(), smooth.information
    constraints = list(constraints_of(smooth, learner.columns))
    for constraint in constraints:
        effects -= constraint.excess(effects)
    axes = []
    for side, axis in enumerate(smooth.axes):
        column = learner.columns[axis.column]
        fine = np.arange(axis.size) if axis.groups is None else axis.groups
        lines, masses = effects.swapaxes(0, side), weights.swapaxes(0, side)
        if not column.ordered or column.has_given_edges:
            groups = np.arange(axis.size) if smooth.is_pair else column.merged
        else:
            groups = joined_neighbours(lines, masses, fine[column.ordered - 1] + 1)
        effects = averaged(lines, groups, np.bincount(fine, column.shares)).swapaxes(0, side)
        weights = (
            averaged(masses, groups, np.ones(axis.size)) * np.bincount(groups)[:, None]
        ).swapaxes(0, side)
        axes.append(Axis(axis.column, int(groups.max()) + 1, groups[fine]))
    for constraint in constraints:
        # Rounding, or a second monotone side, may have left the least trace of a fall.
        final = axes[constraint.side]
        assert final.groups is not None
        ordered = final.groups[learner.columns[final.column].ordered - 1] + 1
        lines = effects.swapaxes(0, constraint.side)[:ordered]
        lines[:] = constraint.direction * np.maximum.accumulate(constraint.direction * lines)
    table = EffectTable(tuple(axes), np.ascontiguousarray(effects))
    if posterior and not smooth.is_pair and not constraints and smooth.kinds is not None:
        left = smooth.left
        basis = left if isinstance(left, LevelBasis) else averaged(left, groups, column.shares)
        table.errors = posterior.errors(smooth, basis)
    return table


def as_term(table: EffectTable, columns: list[BinnedColumn]) -> tuple[Shape, Mask]:
    """The term, and the cells that it has: a special value that no row had gets none."""
    sides, kept = zip(*(_side(axis, columns[axis.column]) for axis in table.axes), strict=True)
    return Shape(sides=list(sides)), np.logical_and.outer(
        kept[0], kept[1] if len(kept) > 1 else True
    ).ravel()


def _side(axis: Axis, column: BinnedColumn) -> tuple[Bins, Mask]:
    bins, groups, kept = column.bins, axis.groups, np.ones(axis.size, bool)
    assert groups is not None
    if isinstance(bins, LevelGroups):
        is_plain = (groups == np.arange(len(groups))).all()
        return LevelGroups(column=bins.column, groups=None if is_plain else groups.tolist()), kept
    special = slice(column.ordered, column.ordered + len(bins.special))
    kept[groups[special]] = is_seen = column.shares[special] > 0
    edges = compress(bins.edges, np.diff(groups[: column.ordered]))
    return bins.changed(edges=list(edges), special=list(compress(bins.special, is_seen))), kept
