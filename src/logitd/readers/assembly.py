"""From a Frame to a Dataset. Every row takes this way, whatever form it came in.

The rules for numbers written as text need pyarrow, which is slow to load. So they load only
when a column is neither typed numbers nor a list of levels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from logitd.core.data.roles import ROLES
from logitd.core.data.spelling import Mark
from logitd.core.data.table import Coded, Column, Dataset, Doubt, Table, TrainingData
from logitd.core.errors import InputError
from logitd.core.limits import Limits
from logitd.core.model.scoring import Scoring
from logitd.core.schema import Notice
from logitd.readers.frame import Frame
from logitd.readers.lists import json_frame, levels_of
from logitd.readers.options import GivenRoles, TableOptions, TrainingOptions
from logitd.readers.plan import Plan, no_features, scoring_plan, training_plan

if TYPE_CHECKING:
    from logitd.readers.column_types import ColumnTyper


def training_data(frame: Frame, options: TrainingOptions, limits: Limits) -> TrainingData:
    _check_size(frame, len(frame.names), options.roles(), limits)
    assembler = Assembler(frame, limits, options.decimal)
    data = assembler.dataset(training_plan(frame, options))
    ids = data.roles.get("fold_ids")
    return TrainingData(
        data.partitioned(),
        assembler.notices(),
        assembler.decimal(),
        options.offset if isinstance(options.offset, str) else None,
        ids.levels if isinstance(ids, Coded) else None,
    )


def scoring_data(frame: Frame, model: Scoring, options: TableOptions, limits: Limits) -> Dataset:
    roles = options.roles()
    _check_size(frame, model.layout.row_cells, roles, limits)
    assembler = Assembler(frame, limits, options.decimal, model.reading.decimal)
    return assembler.dataset(scoring_plan(frame, model, roles))


def _check_size(frame: Frame, columns: int, roles: GivenRoles, limits: Limits) -> None:
    if not frame.rows:
        raise InputError("the data has no rows", "data")
    limits.check_table(frame.rows, columns)
    for role, values in roles.items():
        if isinstance(values, list) and len(values) != frame.rows:
            message = f"{role} has {len(values)} values, and the data has {frame.rows} rows"
            raise InputError(message, role)


@dataclass(slots=True)
class Assembler:
    frame: Frame
    limits: Limits
    #: The caller's decimal mark, and the one that the model was trained with.
    stated: Mark | None = None
    expected: Mark = "."
    _typer: "ColumnTyper | None" = None

    @property
    def typer(self) -> "ColumnTyper":
        if self._typer is None:
            from logitd.readers.column_types import ColumnTyper
            from logitd.readers.decimals import Decimals

            decimals = Decimals(self.stated, self.expected, self.frame.hints_decimal_comma)
            self._typer = ColumnTyper(self.limits, decimals, self.frame.cells is not None)
        return self._typer

    def notices(self) -> list[Notice]:
        typing = self._typer.notices if self._typer else []
        return self.frame.notices + sorted(typing, key=lambda notice: notice.message)

    def decimal(self) -> Mark:
        """The mark that the table turned out to have."""
        if self._typer is None:
            return self.stated or self.expected
        return self._typer.decimals.mark(self._typer.decimals.proofs)

    def dataset(self, plan: Plan) -> Dataset:
        table = self._table(plan)
        data = Dataset(table, {role: self._role(role, at) for role, at in plan.roles.items()})
        if plan.for_scoring and (self._typer or self.frame.omitted):
            data.doubts = list(self._doubts(plan))
        return data

    def _doubts(self, plan: Plan) -> Iterator[Doubt]:
        for name, position in zip(plan.names, plan.positions, strict=True):
            if self.frame.omitted:
                yield Doubt(
                    name, self.frame.omitted(position), lambda _: "the record lacks this key"
                )
            if self._typer and name in self._typer.doubts:
                yield self._typer.doubts[name]

    def _table(self, plan: Plan) -> Table:
        if not plan.names:
            raise no_features()
        numeric, texts = plan.positions, {}
        if plan.categorical:
            at = dict(zip(plan.names, plan.positions, strict=True))
            texts = {name: at.pop(name) for name in plan.names if name in plan.categorical}
            numeric = list(at.values())
        numbers = None if plan.drops_empty_columns else self.frame.typed_numbers(numeric)
        if numbers is None:
            return self.typer.table(self.frame, plan)
        levels = {name: levels_of(self.frame, position) for name, position in texts.items()}
        return Table.of(plan.names, numbers, levels)

    def _role(self, role: str, at: int | list[Any]) -> Column:
        frame, position = (self.frame, at) if isinstance(at, int) else (json_frame({role: at}), 0)
        kind = ROLES[role].kind
        if not ROLES[role].is_key and (numbers := frame.typed_numbers([position])) is not None:
            return np.ascontiguousarray(numbers[:, 0])
        name, raw = frame.names[position], frame.load(position)
        if kind == "numbers":
            return self.typer.numbers(name, raw)
        from logitd.readers import roles

        return {"classes": roles.classes, "ids": roles.ids, "times": roles.times}[kind](name, raw)
