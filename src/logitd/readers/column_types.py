"""Whether a column holds numbers or levels. What a file leaves in doubt is refused, not guessed."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from logitd.core.arrays import Floats, Mask
from logitd.core.data.partitions import in_threads
from logitd.core.data.table import Coded, Doubt, Table
from logitd.core.errors import InputError, listed, quoted
from logitd.core.limits import Limits
from logitd.core.schema import Notice
from logitd.readers.cells import Cells, is_number, is_text, plain_numbers, unusable
from logitd.readers.dates import DATE_PATTERN
from logitd.readers.decimals import Decimals, proofs_in
from logitd.readers.frame import Frame, RawColumn
from logitd.readers.heading import is_empty
from logitd.readers.plan import Plan, no_features

#: "number" refuses a cell that is none; "score" marks it, so that its row alone goes unscored.
Want = Literal["infer", "number", "score", "levels"]
Typed: TypeAlias = pa.ChunkedArray | Floats | Coded

_WITH_SYMBOL = r"^[-+(]?\s*([$€£¥]\s*-?[\d.,' ]+|[\d.,' ]+\s*[%$€£¥])\)?$"
_SET_DECIMAL = 'set `decimal` to the table\'s decimal mark, "." or ","'
_OR_LEAVE_OUT = "list it in `exclude`, or in `categorical` if its values are levels"


@dataclass
class ColumnTyper:
    """Types the columns of one table. They share their evidence on the decimal mark."""

    limits: Limits
    decimals: Decimals
    #: Whether the rows come from separate senders, for all we know, as JSON's may.
    rows_are_separate: bool = False
    notices: list[Notice] = field(default_factory=list)
    doubts: dict[str, Doubt] = field(default_factory=dict)

    def table(self, frame: Frame, plan: Plan) -> Table:
        other: Want = "score" if plan.for_scoring else "infer"
        features: list[tuple[str, RawColumn, Want]] = [
            (name, frame.load(at), "levels" if name in plan.categorical else other)
            for name, at in zip(plan.names, plan.positions, strict=True)
        ]
        if plan.drops_empty_columns:
            features = _without_empty(features, frame.notices)
        typed = dict(zip((name for name, _, _ in features), self._type_all(features), strict=True))
        texts = {name: each for name, each in typed.items() if isinstance(each, Coded)}
        numbers = _stacked([each for name, each in typed.items() if name not in texts], frame.rows)
        return Table.of(list(typed), numbers.T, texts)

    def numbers(self, name: str, raw: RawColumn) -> Floats:
        column: Floats = _stacked(self._type_all([(name, raw, "number")]), len(raw.values))[0]
        return column

    def _type_all(self, columns: list[tuple[str, RawColumn, Want]]) -> list[Typed]:
        unsettled = [column for column in columns if not _is_settled(*column[1:])]
        examined = in_threads(self._examine, unsettled)
        for found, (_, raw, _) in zip(examined, unsettled, strict=True):
            if isinstance(found, pa.ChunkedArray):
                self.decimals.proofs["."] += len(found)
            elif isinstance(found, Cells) and not (text := _text_of(found, raw)).words.any():
                self.decimals.proofs += proofs_in(text)
        typed = iter(in_threads(self._finish, list(zip(examined, unsettled, strict=True))))
        return [raw.values if _is_settled(raw, want) else next(typed) for _, raw, want in columns]

    def _examine(self, column: tuple[str, RawColumn, Want]) -> Typed | Cells:
        name, raw, want = column
        kind = raw.values.type
        may_be_plain = want != "levels" and not raw.declared and raw.numbers is None
        may_be_plain &= is_text(kind) and self.decimals.stated != ","
        if may_be_plain and (numbers := plain_numbers(raw.values)) is not None:
            return numbers
        cells = Cells.of(name, raw.values)
        kind = cells.distinct.type
        if want == "levels" or (want == "infer" and raw.declared == "category"):
            return cells.levels()
        if pa.types.is_boolean(kind):
            return cells.levels() if want == "infer" else _as_floats(cells)
        if is_number(kind):
            return _as_floats(cells)
        if not is_text(kind):
            raise (
                _dates(name, f"type {kind}") if pa.types.is_temporal(kind) else unusable(name, kind)
            )
        _ = cells.words  # Worked out here, beside the other columns.
        return cells

    def _finish(self, pair: tuple[Typed | Cells, tuple[str, RawColumn, Want]]) -> Typed:
        cells, (name, raw, want) = pair
        if not isinstance(cells, Cells):
            return cells
        if want == "infer" and not _holds_numbers(cells):
            _refuse_unless_category(cells)
            self.limits.check_levels(name, int(cells.filled.sum()) // 4)
            return cells.levels()
        cells = _text_of(cells, raw)
        if want != "score" and cells.words.any():
            raise _stray_words(cells)
        if want == "infer" and raw.declared == "text" and cells.filled.any():
            raise InputError(
                f"column {quoted(name)} holds numbers written as text, such as "
                f"{cells.first(cells.filled)}: send them as numbers, or list it in `categorical`"
            )
        if want == "infer" and (padded := cells.matching(r"^0\d+$")).any():
            message = (
                f"column {quoted(name)} was read as numbers, though it has {cells.first(padded)}. "
                "If they are codes, list it in `categorical`"
            )
            self.notices.append(Notice(code="leading_zeros", message=message))
        alone = want == "score" and (self.rows_are_separate or raw.declared is not None)
        numbers, doubtful = self.decimals.read(cells, alone=alone)
        if doubtful.any():
            self._doubt(cells, doubtful, want)
        read = cells.by_row(numbers)
        return read if raw.numbers is None else np.where(np.isnan(raw.numbers), read, raw.numbers)

    def _doubt(self, cells: Cells, doubtful: Mask, want: Want) -> None:
        if want != "score":
            contrary = doubtful & (cells.proves(".") | cells.proves(","))
            cause = (
                f"{cells.first(contrary)}, whose decimal mark is not the others': use one"
                if contrary.any()
                else f"{cells.first(doubtful)}, which may be a decimal or thousands: {_SET_DECIMAL}"
            )
            raise InputError(f"column {quoted(cells.name)} has {cause}", "decimal")

        def reason(row: int) -> str:
            cell = quoted(cells.distinct[cells.codes[row]].as_py())
            return f"the decimal mark of {cell} is in doubt: {_SET_DECIMAL}"

        rows = np.flatnonzero(np.append(doubtful, False)[cells.codes])
        self.doubts[cells.name] = Doubt(cells.name, rows, reason)


def _text_of(cells: Cells, raw: RawColumn) -> Cells:
    """A typed number is never read again as text."""
    return cells if raw.numbers is None else cells.without(~np.isnan(raw.numbers))


def _without_empty(
    features: list[tuple[str, RawColumn, Want]], notices: list[Notice]
) -> list[tuple[str, RawColumn, Want]]:
    if empty := [name for name, raw, _ in features if is_empty(raw.values)]:
        notices.append(Notice(code="empty_columns", message=f"left out as empty: {listed(empty)}"))
    if len(empty) == len(features):
        raise no_features()
    return [each for each in features if each[0] not in empty]


def _stacked(columns: list[Typed], rows: int) -> Floats:
    """One row for each column."""
    result = np.empty((len(columns), rows))

    def fill(position: int) -> None:
        column, done = columns[position], 0
        assert not isinstance(column, Coded)
        if not isinstance(column, pa.ChunkedArray):
            result[position] = column
            return
        if column.type != pa.float64():
            column = column.cast(pa.float64(), safe=False)
        for chunk in column.chunks:
            result[position, done : done + len(chunk)] = chunk.to_numpy(zero_copy_only=False)
            done += len(chunk)

    if rows > 20_000:
        in_threads(fill, range(len(columns)))
    else:
        for position in range(len(columns)):
            fill(position)
    return result


def _is_settled(raw: RawColumn, want: Want) -> bool:
    return want != "levels" and is_number(raw.values.type)


def _as_floats(cells: Cells) -> Floats:
    return cells.by_row(np.asarray(cells.distinct.cast(pa.float64(), safe=False)))


def _holds_numbers(cells: Cells) -> bool:
    """Most of its rows are numbers, or most of its many values."""
    numbers = cells.any_number
    if not cells.filled.any() or cells.rows_in(numbers) > cells.rows_in(cells.words):
        return True
    return bool(numbers.sum() > max(10, cells.words.sum()))


def _stray_words(cells: Cells) -> InputError:
    way_out = f"Correct or empty the cell, remove its row if that is a total, or {_OR_LEAVE_OUT}"
    if cells.codes[0] >= 0 and cells.words[cells.codes[0]] and cells.rows_in(cells.words) == 1:
        way_out = f"If that is a row of units, set `skip_rows` to 1. {way_out}"
    return InputError(
        f"column {quoted(cells.name)} should hold numbers, but has {cells.first(cells.words)} "
        f"({cells.rows_in(cells.words):,} such rows in all). {way_out}"
    )


def _refuse_unless_category(cells: Cells) -> None:
    name, rows = quoted(cells.name), cells.rows_in(cells.filled)
    if 2 * cells.rows_in(dates := cells.matching(DATE_PATTERN)) > rows:
        raise _dates(cells.name, cells.first(dates))
    if 2 * cells.rows_in(amounts := cells.matching(_WITH_SYMBOL)) > rows:
        message = f"column {name} holds numbers with a symbol, such as {cells.first(amounts)}"
        raise InputError(f"{message}. Remove the symbol, or {_OR_LEAVE_OUT}")
    if rows >= 10 and cells.filled.sum() > 0.9 * rows:
        message = f"column {name} differs in nearly every row, like an id"
        raise InputError(f"{message}: {_OR_LEAVE_OUT}", "exclude")


def _dates(name: str, example: str) -> InputError:
    return InputError(
        f"column {quoted(name)} holds dates or times ({example}). Turn it into a number such as an "
        f"age, name it as `time` to order the folds, or {_OR_LEAVE_OUT}",
        "exclude",
    )
