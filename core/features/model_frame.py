"""The training rows as features, with the inputs that describe them: R's model frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.table import Column, Table
from logitd.core.errors import InputError, listed, quoted
from logitd.core.features.inputs import DERIVING_KINDS, FEATURE_KINDS, Input, Inputs
from logitd.core.features.inputs.base import OwnFeatures, Training
from logitd.core.features.summary import ColumnSummary, complete_rows, gap_notices
from logitd.core.limits import Limits
from logitd.core.options import FitOptions
from logitd.core.schema import Notice
from logitd.core.shape_options import Shapes


@dataclass(slots=True)
class ModelFrame:
    #: Without the rows that are dropped for their gaps.
    parts: Partitions[Rows[Table]]
    options: FitOptions
    limits: Limits
    inputs: Inputs
    summary: ColumnSummary
    notices: list[Notice]

    @property
    def weight_kind(self) -> str | None:
        return self.summary.weight_kinds[0]


def model_frame(parts: Partitions[Rows[Table]], options: FitOptions, limits: Limits) -> ModelFrame:
    training = Training(parts, options, limits)
    deriving = [each for kind in DERIVING_KINDS for each in kind.learn(training)]
    if deriving:
        columns = parts.each(lambda rows: rows.x.names)[0]
        deriving = _in_order(deriving, columns)
        training.parts = parts.derive(partial(_with_features, deriving, training.own_features))
    _prepare(training)
    features = [each for kind in FEATURE_KINDS for each in kind.learn(training)]
    found = _in_order(features, training.summary.table.names)
    if deriving:
        derived = sum(len(each.derived) for each in deriving)
        found = _in_order(deriving + found[:-derived], columns) + found[-derived:]
    for each in found:
        each.check(limits)
    return ModelFrame(
        training.parts, options, limits, Inputs(found), training.summary, training.notices
    )


def _in_order(inputs: Sequence[Input], names: Sequence[str]) -> list[Input]:
    rank: dict[str | None, int] = {name: at for at, name in enumerate(names)}
    return sorted(inputs, key=lambda each: rank.get(each.column, len(rank)))


def _with_features(
    deriving: list[Input], given: dict[str, OwnFeatures], rows: Rows[Table]
) -> Rows[Table]:
    features: dict[str, Column] = {}
    for each in deriving:
        features |= given[each.name](rows) if each.name in given else each.derive(rows.x).features
    return rows.with_features(rows.x.with_features(features, {each.column for each in deriving}))


def _prepare(training: Training) -> None:
    """Checks the rows and the options against each other, drops gaps, and scales the weights."""
    summary, options = training.summary, training.options
    _check_names(summary.table, options)
    _check_classes(summary, options)
    training.notices += gap_notices(summary, options)
    if summary.incomplete and options.gap_rule == "drop":
        training.parts = training.parts.derive(complete_rows)
    if summary.weight_kinds[0] == "sampling":
        # As svyglm does, so that their scale changes nothing.
        mean = summary.classes.sum() / summary.rows
        training.parts = training.parts.derive(lambda rows: rows.with_weights(rows.repeats / mean))


def _check_classes(summary: ColumnSummary, options: FitOptions) -> None:
    if not summary.classes.all():
        message = "the rows to learn from hold only one class, or none: both are needed"
        raise InputError(
            message + ", with a weight above zero" * bool(summary.weight_kinds[0]), "y"
        )
    if options.gap_rule == "drop" and not summary.complete_classes.all():
        side = "positive" if summary.complete_classes[0] else "negative"
        raise InputError(
            f"every {side} row has a gap, in {listed(summary.gaps)}, so dropping them leaves one "
            'class. Set `missing` to "impute", or list those columns in `exclude`',
            "missing",
        )


def _check_names(table: Table, options: FitOptions) -> None:
    shapes = options.shape_options or Shapes()
    for field, used, allowed, kind in (
        (
            "shapes" if options.shapes else "interactions",
            options.paired_columns(),
            table.names,
            "features",
        ),
        ("shapes", shapes.numeric_columns(), table.numeric_names, "numeric features"),
        ("splines", options.splines, table.numeric_names, "numeric features"),
        ("reference", options.reference, table.levels, "categorical features"),
        ("categorical", options.categorical, table.levels, "features"),
    ):
        for name in used:
            if name not in allowed:
                known = listed(allowed if field != "categorical" else table.names) or "none"
                raise InputError(f"{field} names {quoted(name)}; the {kind} are: {known}", field)
