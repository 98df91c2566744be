"""The training rows as features, with the inputs that describe them: R's model frame."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.table import Column, Table
from logitd.core.errors import InputError, listed, quoted
from logitd.core.features.inputs import DERIVING_KINDS, FEATURE_KINDS, Input, Inputs, NumberInput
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
    #: With them.
    offered: Partitions[Rows[Table]]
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
    columns = None
    if deriving:
        columns = list(parts.each(lambda rows: rows.x.names)[0])
        _check_derived(deriving, columns)
        derive = partial(_with_features, deriving, training.own_features)
        parts = training.parts = training.parts.derive(derive)
    _prepare(training)
    found = {each.name: each for kind in FEATURE_KINDS for each in kind.learn(training)}
    for name in (name for each in deriving for name in each.amounts):
        found[name] = found[name].updated(has_two_values=False, supported=_reach(found[name]))
    inputs = Inputs([*deriving, *(found[name] for name in training.summary.table.names)], columns)
    for each in inputs.all:
        each.check(limits)
    return ModelFrame(
        training.parts, parts, options, limits, inputs, training.summary, training.notices
    )


def _reach(score: Input) -> tuple[float, float]:
    """A weak score has a narrow range, and nothing near it is unusual."""
    assert isinstance(score, NumberInput) and score.range
    low, high = score.range
    return low - max(high - low, 1), high + max(high - low, 1)


def _check_derived(deriving: list[Input], columns: list[str]) -> None:
    kept = set(columns).difference(*(each.columns for each in deriving))
    names = Counter([*kept, *(name for each in deriving for name in each.derived)])
    if not names:
        raise InputError("the dates don't differ in their hour, weekday or month", "dates")
    for name in (name for name, count in names.items() if count > 1):
        raise InputError(f"two features would be named {quoted(name)}: rename a column", "features")


def _with_features(
    deriving: list[Input], given: dict[str, OwnFeatures], rows: Rows[Table]
) -> Rows[Table]:
    features: dict[str, Column] = {}
    for each in deriving:
        features |= given[each.name](rows) if each.name in given else each.derive(rows.x).features
    used = {name for each in deriving for name in each.columns}
    return rows.with_features(rows.x.with_features(features, used))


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
    in_order = [*table.numeric_names, *table.orders, *options.order]
    for field, used, allowed, kind in (
        (
            "shapes" if options.shapes else "interactions",
            options.paired_columns(),
            table.names,
            "features",
        ),
        ("shapes", shapes.numeric_columns(), table.numeric_names, "numeric features"),
        ("shapes", shapes.directions, in_order, "numeric or ordered features (see `order`)"),
        ("order", options.order, table.levels, "categorical features"),
        ("splines", options.splines, table.numeric_names, "numeric features"),
        ("reference", options.reference, table.levels, "categorical features"),
    ):
        for name in used:
            if name not in allowed:
                known = listed(allowed) or "none"
                raise InputError(f"{field} names {quoted(name)}; the {kind} are: {known}", field)
