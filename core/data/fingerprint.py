"""Know the same rows again, whatever their order, their file's format or their precision."""

import zlib

import numpy as np

from logitd.core.arrays import Array
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.spelling import class_key
from logitd.core.data.table import Table

# So many numbers, and so many categories, tell one table from another. More would slow a fit.
_COLUMNS = 8
# The constants of the SplitMix64 generator, whose last step spreads every bit over the whole word.
_STEP, _MIXERS = np.uint64(0x9E3779B97F4A7C15), (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


def fingerprint(parts: Partitions[Rows[Table]]) -> str:
    """The sum of the rows' hashes. No row can be told from it."""
    return f"{parts.total(_sum_of_hashes) % 2**64:016x}"


def _sum_of_hashes(rows: Rows[Table]) -> int:
    hashes = (rows.sign > 0).astype(np.uint64)
    for column in _columns(rows.x):
        hashes += column
        hashes *= _STEP
    for mixer in _MIXERS:
        hashes ^= hashes >> np.uint64(30)
        hashes *= np.uint64(mixer)
    if rows.has_counts:
        hashes *= np.ceil(rows.counts).astype(np.uint64)
    return int(hashes.sum())


def _columns(table: Table) -> list[Array]:
    """Some of the columns, spread over the table, as 32 bits for each cell."""
    stride = 1 + (table.numbers.shape[1] - 1) // _COLUMNS or 1
    # Adding zero makes minus zero plain, and `fmin` gives all gaps the same bits.
    numbers = np.fmin(table.numbers[:, ::stride].T.astype(np.float32, order="C") + 0, np.inf)
    levels = [
        np.array(
            [*(zlib.crc32(class_key(each).encode(errors="replace")) for each in own), 0], np.uint32
        )[codes]
        for own, codes in zip(table.levels.values(), table.codes[:_COLUMNS], strict=False)
    ]
    return [*numbers.view(np.uint32), *levels]
