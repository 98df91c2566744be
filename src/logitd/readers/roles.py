"""The columns that are not features: the outcome, and what rows are grouped or ordered by."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitd.core.arrays import Floats
from logitd.core.data.spelling import plain, sort_order
from logitd.core.data.table import GAP, Coded, Column
from logitd.core.schema import Scalar
from logitd.readers.cells import Cells, is_number, is_text
from logitd.readers.dates import MONTH_AND_YEAR, seconds
from logitd.readers.decimals import Decimals, proofs_in
from logitd.readers.frame import RawColumn


def _floats(values: pa.ChunkedArray) -> Floats:
    """A copy: a view would hold on to the whole upload."""
    return np.array(values.cast(pa.float64(), safe=False).to_numpy())


def _numbers_in(cells: Cells, raw: RawColumn) -> Floats | None:
    """The distinct values as numbers, if they are text that nobody declared to be text."""
    if raw.declared or not is_text(cells.distinct.type) or cells.words.any():
        return None
    if not cells.any_number.any():
        return None
    typed = np.zeros(len(cells.codes), bool) if raw.numbers is None else ~np.isnan(raw.numbers)
    text = cells.without(typed)
    numbers, doubtful = Decimals(hinted=cells.proves(",").any().item()).read(text, proofs_in(text))
    if raw.numbers is not None:
        numbers[cells.codes[typed]] = raw.numbers[typed]
    return None if doubtful.any() else numbers


def classes(name: str, raw: RawColumn) -> Column:
    if is_number(raw.values.type):
        return _floats(raw.values)
    cells = Cells.of(name, raw.values)
    numbers = _numbers_in(cells, raw)
    return cells.coded(cells.values()) if numbers is None else cells.by_row(numbers)


def ids(name: str, raw: RawColumn, *, with_gap_words: bool = False) -> Coded:
    """Groups, clusters or folds, with their levels in sort order."""
    cells = Cells.of(name, raw.values)
    if with_gap_words:
        cells = cells.without_gap_words()
    values = cells.values()
    numbers = _numbers_in(cells, raw)
    # Ids such as 01 and 1, or ones of 20 digits, would run together as numbers.
    if numbers is not None and np.isfinite(numbers).all() and len(set(numbers)) == len(numbers):
        values = [plain(number) for number in numbers.tolist()]
    found = cells.coded(values)
    order = sort_order(found.levels)
    levels: list[Scalar] = [found.levels[i] for i in order]
    return Coded(np.append(np.argsort(order), GAP).astype(np.intp)[found.codes], levels)


def times(name: str, raw: RawColumn) -> Floats:
    if is_number(raw.values.type):
        return _floats(raw.values)
    cells = Cells.of(name, raw.values)
    if is_number(cells.distinct.type) or pa.types.is_temporal(cells.distinct.type):
        return cells.by_row(np.asarray(pc.rank(cells.distinct), float))
    numbers = _numbers_in(cells, replace(raw, declared=None))
    if numbers is not None and (cells.filled & ~cells.matching(MONTH_AND_YEAR)).any():
        return cells.by_row(numbers)
    found = cells.levels()
    return np.asarray(
        np.append(seconds([str(level) for level in found.levels]), np.nan)[found.codes]
    )
