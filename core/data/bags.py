"""A column whose cells each hold several entries: words, tags, or the keys of an object."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress, count

import numpy as np

from logitd.core.arrays import Array, Floats, Ints

_FEW_NAMES = 500


@dataclass(slots=True)
class Bags:
    #: Where each row's entries begin, and where the last row's end.
    starts: Ints
    #: Indices into `names`, in the order that a row has them in.
    entries: Array
    names: Sequence[str]
    #: Each entry's number. None stands for ones.
    values: Floats | None = None
    #: Of text to score: each row as it was sent.
    texts: Array | None = None

    @classmethod
    def of(cls, rows: Iterable[Sequence[str]]) -> Bags:
        """One row at a time is held as Python objects."""
        sizes, numbered = [0], defaultdict[str, int](count().__next__)

        def measured(row: Sequence[str]) -> Sequence[str]:
            sizes.append(len(row))
            return row

        names = chain.from_iterable(map(measured, rows))
        entries = np.fromiter(map(numbered.__getitem__, names), np.int32)
        return cls(np.array(sizes).cumsum(), entries, list(numbered))

    @classmethod
    def joined(cls, parts: Sequence[Bags]) -> Bags:
        """Parts of one column, which share its names."""
        starts = np.concatenate([[0], *(each.sizes for each in parts)]).cumsum()
        values = [each.values for each in parts if each.values is not None]
        entries = np.concatenate([each.entries for each in parts])
        return cls(starts, entries, parts[0].names, np.concatenate(values) if values else None)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def owners(self) -> Ints:
        """Each entry's row."""
        return np.arange(len(self)).repeat(self.sizes)

    def __getitem__(self, rows: Ints | slice) -> Bags:
        sizes, begins = self.sizes[rows], self.starts[:-1][rows]
        starts = np.concatenate([[0], sizes.cumsum()])
        kept = (begins - starts[:-1]).repeat(sizes) + np.arange(starts[-1])
        values = None if self.values is None else self.values[kept]
        texts = None if self.texts is None else self.texts[rows]
        return Bags(starts, self.entries[kept], self.names, values, texts)

    def trimmed(self) -> Bags:
        """Without the names that only other rows have, if those may be many."""
        if len(self.names) <= _FEW_NAMES:
            return self
        is_present = np.bincount(self.entries, minlength=len(self.names)) > 0
        names = list(compress(self.names, is_present.tolist()))
        entries = (is_present.cumsum(dtype=np.int32) - 1).take(self.entries)
        return Bags(self.starts, entries, names, self.values, self.texts)

    def checksums(self) -> Array:
        """Of each row's names, whatever their order."""
        own = self.trimmed()
        sums = np.array([zlib.crc32(each.encode(errors="replace")) for each in own.names], float)
        return np.bincount(own.owners(), sums[own.entries], len(own)).astype(np.uint64)
