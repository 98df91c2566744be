"""Whether a column holds numbers or levels, or is no feature. What is in doubt is not guessed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitd.core.arrays import Floats
from logitd.core.data.partitions import in_threads
from logitd.core.data.reading import PERCENT
from logitd.core.data.spelling import GAP_WORDS, Mark, gap_numbers, spelled
from logitd.core.data.table import GAP, Coded, Doubt
from logitd.core.errors import InputError, quoted
from logitd.core.limits import Limits
from logitd.core.schema import Notice, Scalar
from logitd.readers import not_features
from logitd.readers.cells import Cells, is_number, is_text, plain_numbers, unusable
from logitd.readers.decimals import Decimals
from logitd.readers.frame import Frame, RawColumn
from logitd.readers.lists import NestedError
from logitd.readers.other_columns import OtherReader
from logitd.readers.plan import Plan
from logitd.readers.sheets import is_empty
from logitd.readers.text_numbers import TRUTH, TextNumbers
from logitd.readers.typed_columns import TypedColumn, refuse_faults, stacked


@dataclass
class ColumnReader:
    """Types the columns of one table. They share their evidence on the decimal mark."""

    frame: Frame
    plan: Plan
    limits: Limits
    #: The caller's decimal mark.
    stated: Mark | None = None
    gaps: Sequence[Scalar] = ()
    #: The features, if they had to be typed one by one.
    columns: Sequence[TypedColumn] = ()

    @cached_property
    def decimals(self) -> Decimals:
        expected = self.plan.model.reading.decimal if self.plan.model else "."
        return Decimals(self.stated, expected, self.frame.hints_decimal_comma)

    @cached_property
    def others(self) -> OtherReader:
        return OtherReader(self.frame, self.limits, self.gaps, self.plan.model)

    def _load(self, name: str, position: int) -> RawColumn:
        try:
            return self.frame.load(position)
        except NestedError:
            if name not in self.plan.optional:
                raise
            return RawColumn(pa.chunked_array([pa.nulls(self.frame.rows, pa.list_(pa.null()))]))

    def features(self) -> list[TypedColumn]:
        plan = self.plan
        other: Literal["score", "infer"] = "score" if plan.model else "infer"
        self.columns = columns = [
            TypedColumn(
                name,
                self._load(name, at),
                "levels" if name in plan.kinds else other,
                name in plan.optional,
            )
            for name, at in zip(plan.names, plan.positions, strict=True)
            if plan.kinds.get(name, "levels") == "levels"
        ]
        for column in columns:
            if not column.may_be_left_out:
                continue
            if self.frame.is_index(column.name) or not_features.INDEX_NAME.fullmatch(column.name):
                column.left_out = not_features.INDEX
            elif pa.types.is_nested(column.raw.values.type):
                column.left_out = not_features.LISTS
            elif is_empty(column.raw.values):
                column.left_out = not_features.EMPTY
        self._type([column for column in columns if not column.left_out])
        self._leave_out_ids([each for each in columns if each.values is not None])
        return columns

    def numbers(self, name: str, raw: RawColumn) -> Floats:
        self._type([column := TypedColumn(name, raw, "number")])
        refuse_faults([column])
        return stacked([column], len(raw.values)).reshape(-1)

    def costs(self, name: str, position: int) -> Floats:
        """NaN for a cell that is a gap, or in any doubt."""
        if (numbers := self.frame.typed_numbers([position])) is None:
            self._type([column := TypedColumn(name, self.frame.load(position), "cost")])
            refuse_faults([column])
            numbers = stacked([column], self.frame.rows).T
            for doubt in column.doubts:
                numbers[doubt.rows] = np.nan
        is_known = np.isfinite(numbers) & ~np.isin(numbers, gap_numbers(self.gaps))
        return np.where(is_known, numbers, np.nan).reshape(-1)

    def _type(self, columns: list[TypedColumn]) -> None:
        unsettled = []
        for column in columns:
            raw = column.raw
            is_level = column.want == "levels" or (
                column.want == "infer" and raw.declared == "category"
            )
            if is_number(raw.values.type) and not is_level and raw.declared != "time":
                column.values = raw.values
            else:
                unsettled.append(column)
        in_threads(partial(_noting_faults, self._examine), unsettled)
        for column in unsettled:
            if isinstance(column.values, pa.ChunkedArray):
                self.decimals.proofs["."] += len(column.values)
            elif column.text and not column.text.cells.words.any():
                self.decimals.proofs += column.text.proofs()
        waiting = [column for column in unsettled if column.text]
        in_threads(partial(_noting_faults, self._read_numbers), waiting)

    def _examine(self, column: TypedColumn) -> None:
        raw, want = column.raw, column.want
        may_be_plain = want != "levels" and not raw.declared and raw.numbers is None
        if may_be_plain and is_text(raw.values.type) and self.decimals.stated != ",":
            column.values = plain_numbers(raw.values)
            if column.values is not None:
                return
        kind = (
            raw.values.type.value_type
            if pa.types.is_dictionary(raw.values.type)
            else raw.values.type
        )
        is_time = raw.declared == "time" or pa.types.is_temporal(kind)
        if column.may_be_left_out and (is_time or raw.declared == "id"):
            column.left_out = not_features.DATES if is_time else not_features.ID
            return
        if pa.types.is_duration(raw.values.type) and want != "levels":
            column.values = _in_days(raw.values)
            return
        cells = self._cells(column)
        if column.may_be_left_out and is_text(kind) and not cells.without_gap_words().counts.any():
            column.left_out = not_features.EMPTY
            return
        if column.may_be_left_out and raw.declared == "category" and is_text(kind):
            # pandas' categories are also a way to save memory, so they may hold ids.
            reason = not_features.why_not_levels(cells, self.plan.most_codes)
            if reason not in (None, not_features.DATES):
                column.left_out = reason
                return
        if want == "levels" or (want == "infer" and (raw.declared == "category" or is_time)):
            column.values = cells.levels()
            if is_time and want == "infer":
                column.notices.append(_unlike_levels(column.name, not_features.DATES))
        elif is_number(kind) and not is_time:
            column.values = cells.by_row(np.asarray(cells.distinct.cast(pa.float64(), safe=False)))
        elif not is_text(cells.distinct.type):
            raise unusable(column.name, kind)
        else:
            self._examine_text(column, cells)

    def _cells(self, column: TypedColumn) -> Cells:
        raw = column.raw
        is_boolean = pa.types.is_boolean(raw.values.type)
        cells = Cells.of(column.name, raw.values.cast(pa.string()) if is_boolean else raw.values)
        if self.gaps and is_text(cells.distinct.type):
            words = pa.array([spelled(each).lower() for each in self.gaps], cells.distinct.type)
            cells = cells.without(
                cells.by_value(np.asarray(pc.is_in(pc.utf8_lower(cells.distinct), words)))
            )
        if raw.errors is None:
            return cells
        if self.plan.model:
            rows = np.flatnonzero(raw.errors & (cells.codes != GAP))
            column.doubts.append(Doubt(column.name, rows, lambda _: "the cell holds an error"))
        elif (errors := cells.matching("^#") & ~cells.matching(GAP_WORDS)).any() and (
            raw.errors & cells.by_value(errors)
        ).any():
            message = f"column {quoted(column.name)} has the error {cells.first(errors)}"
            raise InputError(f"{message}: correct it, or list it in `gaps`")
        return cells.without(raw.errors)

    def _examine_text(self, column: TypedColumn, cells: Cells) -> None:
        text, model = TextNumbers.of(cells, column.raw.numbers), self.plan.model
        if column.want != "infer":
            seen = (
                model and column.want == "score" and model.layout.inputs.numbers[column.name].range
            )
            column.text = text if seen and not 0 <= seen[0] <= seen[1] <= 1 else text.with_truths()
            return
        is_mixed_id = (
            text.cells.words.any()
            and column.may_be_left_out
            and not_features.is_mixed_id(text.cells)
        )
        if text.holds_numbers() and not is_mixed_id:
            column.text = text.with_truths() if text.is_zero_or_one() else text
            return
        reason = not_features.why_not_levels(cells, self.plan.most_codes)
        if reason and column.may_be_left_out:
            column.left_out = reason
            return
        if reason:
            column.notices.append(_unlike_levels(column.name, reason))
        takes_many = self.plan.most_codes > not_features.FEW_CODES
        check = self.limits.check_scored_levels if takes_many else self.limits.check_levels
        check(column.name, int(cells.filled.sum()) // 4)
        gap_words = cells.matching(GAP_WORDS)
        if (
            cells.matching(TRUTH).any()
            and not (cells.filled & ~gap_words & ~cells.matching(TRUTH)).any()
        ):
            cells = cells.without(cells.by_value(gap_words))
        column.values = cells.levels()

    def _read_numbers(self, column: TypedColumn) -> None:
        text, model = column.text, self.plan.model
        assert text is not None
        if column.want in ("score", "cost"):
            alone = self.frame.cells is not None or column.raw.declared is not None
            unit = model.reading.units.get(column.name) if model else None
            if column.want == "cost" and unit in (None, PERCENT):
                unit = text.currency()
            column.values, doubts = text.for_scoring(self.decimals, unit, alone=alone)
            column.doubts += doubts
            return
        cells = text.cells
        column.values, column.unit = text.for_training(self.decimals)
        if column.want != "infer":
            if column.unit == PERCENT:
                raise InputError(
                    f"column {quoted(column.name)} must hold plain numbers, not percentages"
                )
            return
        # A word for a gap is reason enough for numbers to have come as text.
        is_text_by_choice = column.raw.declared == "text" and not _has_gap_words(column)
        if is_text_by_choice and cells.filled.any() and not column.unit:
            column.fault = InputError(
                f"column {quoted(column.name)} holds numbers written as text, such as "
                f"{cells.first(cells.filled)}: send them as numbers, or list it in `categorical`"
            )
        if (padded := cells.matching(r"^0\d+$")).any():
            message = (
                f"column {quoted(column.name)} was read as numbers, though it has "
                f"{cells.first(padded)}. If they are codes, list it in `categorical`"
            )
            column.notices.append(Notice(code="leading_zeros", message=message))

    def _leave_out_ids(self, columns: list[TypedColumn]) -> None:
        has_counts = not self.plan.roles.keys().isdisjoint({"weights", "trials"})
        for column in columns:
            if column.may_be_left_out and not isinstance(column.values, Coded) and not column.unit:
                # A lone column is what the caller wants fitted, unless its name says otherwise.
                by_name = has_counts or len(columns) == 1
                column.left_out = not_features.judged_numbers(
                    column.name, column.values, self.plan.most_codes, by_name_alone=by_name
                )
                if column.left_out == not_features.LEVELS:
                    column.values = self._cells(column).without_gap_words().levels()
                    column.left_out, column.fault, column.notices = None, None, []
                elif not by_name and not_features.only_rises(column.values):
                    message = (
                        f"column {quoted(column.name)} rises in every row, as an id would. If it "
                        "is one, `exclude` it; if not, name it in `features`"
                    )
                    column.notices.append(Notice(code="like_an_id", message=message))
            if column.left_out:
                column.values, column.fault, column.notices = None, None, []


def _unlike_levels(name: str, reason: str) -> Notice:
    message = f"column {quoted(name)} was fitted as a category, but looks like {reason}"
    return Notice(code="many_levels", message=message)


def _has_gap_words(numbers: TypedColumn) -> bool:
    sent = Cells.of(numbers.name, numbers.raw.values.cast(pa.large_string()))
    return bool((sent.filled & ~sent.any_number & ~sent.matching(TRUTH)).any())


def _in_days(durations: pa.ChunkedArray) -> Floats:
    day = np.timedelta64(1, "D") / np.timedelta64(1, durations.type.unit)
    return np.asarray(durations.cast(pa.int64()).cast(pa.float64(), safe=False)) / day


def _noting_faults(step: Callable[[TypedColumn], None], column: TypedColumn) -> None:
    try:
        step(column)
    except InputError as fault:
        column.fault = fault
