"""Know the same rows again, whatever their order, their file's format or their precision."""

import zlib
from functools import partial

import numpy as np

from logitd.core.arrays import Array, Floats
from logitd.core.data.bags import Bags
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.spelling import class_key
from logitd.core.data.table import Other, Table

# So many numbers, and so many categories, tell one table from another. More would slow a fit.
_COLUMNS = 8
# The constants of the SplitMix64 generator, whose last step spreads every bit over the whole word.
_STEP, _MIXERS = np.uint64(0x9E3779B97F4A7C15), (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


def fingerprint(parts: Partitions[Rows[Table]]) -> str:
    """The sum of the rows' hashes. No row can be told from it."""
    # Partitions in memory share their levels, which may be a million.
    known = _level_hashes(parts.each(lambda rows: rows.x)[0]) if parts.in_memory else {}
    return f"{parts.total(partial(_sum_of_hashes, known)) % 2**64:016x}"


def _sum_of_hashes(known: dict[str, Array], rows: Rows[Table]) -> int:
    hashes = (rows.sign > 0).astype(np.uint64)
    for column in _columns(rows.x, known):
        hashes += column
        hashes *= _STEP
    for mixer in _MIXERS:
        hashes ^= hashes >> np.uint64(30)
        hashes *= np.uint64(mixer)
    if rows.has_counts:
        hashes *= np.ceil(rows.counts).astype(np.uint64)
    return int(hashes.sum())


def _columns(table: Table, known: dict[str, Array]) -> list[Array]:
    """Some of the columns, spread over the table, as 32 bits for each cell."""
    stride = 1 + (table.numbers.shape[1] - 1) // _COLUMNS or 1
    numbers = _bits(table.numbers[:, ::stride].T)
    known = known or _level_hashes(table)
    levels = [
        known[name][codes]
        for name, codes in zip(table.levels, table.codes[:_COLUMNS], strict=False)
    ]
    return [*numbers, *levels, *map(_of_other, table.others.values())]


def _bits(numbers: Floats) -> Array:
    # Adding zero makes minus zero plain, and `fmin` gives all gaps the same bits.
    return np.asarray(np.fmin(numbers.astype(np.float32, order="C") + 0, np.inf)).view(np.uint32)


def _of_other(column: Other) -> Array:
    return column.checksums() if isinstance(column, Bags) else _bits(column[:, :1]).sum(axis=1)


def _level_hashes(table: Table) -> dict[str, Array]:
    return {
        name: np.array(
            [*(zlib.crc32(class_key(e).encode(errors="replace")) for e in own), 0], np.uint32
        )
        for name, own in list(table.levels.items())[:_COLUMNS]
    }
