"""Which decimal mark numbers in text have. `2,5` and `41.5` show it; `12.125` and `1,234` don't."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.data.spelling import Mark
from logitd.readers.cells import Cells

_OTHER: dict[Mark, Mark] = {".": ",", ",": "."}
# To read cells against the expected mark takes two that prove it, and one for every ten in doubt.
_LEAST_PROOFS = 2
_DOUBTS_PER_PROOF = 10


def proofs_in(cells: Cells) -> Counter[Mark]:
    """How many cells can be read with only one mark."""
    return +Counter({mark: cells.rows_in(cells.proves(mark)) for mark in _OTHER})


@dataclass
class Decimals:
    """What is known of a table's decimal mark."""

    #: The caller's `decimal`.
    stated: Mark | None = None
    #: The mark that the model was trained with.
    expected: Mark = "."
    #: Whether the separator hints at decimal commas.
    hinted: bool = False
    #: Over all of the table's columns.
    proofs: Counter[Mark] = field(default_factory=Counter)

    def mark(self, proofs: Counter[Mark]) -> Mark:
        other = _OTHER[self.expected]
        return self.stated or (other if proofs[other] > proofs[self.expected] else self.expected)

    def read(
        self, cells: Cells, own: Counter[Mark] | None, hint: Mark | None = None
    ) -> tuple[Floats, Mask]:
        """Each distinct value as a number, and those of them that are in doubt.

        `own` are the column's proofs; with None, no cell is evidence about another. `hint` is a
        mark that the model's unit implies, where no cell shows one.
        """
        alone = own is None
        proofs = Counter[Mark]() if own is None else own or self.proofs
        if hint == self.expected and not proofs:
            proofs = Counter([self.expected])
        mark = self.mark(proofs)
        numbers, contrary = cells.numbers(mark), cells.proves(_OTHER[mark])
        if self.stated:
            return numbers, contrary
        doubtful = contrary & (not alone)
        if alone and contrary.any():
            numbers = np.where(contrary, cells.numbers(_OTHER[mark]), numbers)
        either = cells.numeric["."] & cells.numeric[","]
        for sign in _OTHER:
            found = either & cells.matching(f"[{sign}]") if either.any() else either
            if found.any() and not self._is_settled(sign, cells.rows_in(found), mark, proofs):
                doubtful |= found
        return numbers, doubtful

    def _is_settled(self, sign: Mark, cells: int, mark: Mark, proofs: Counter[Mark]) -> bool:
        """Whether `cells` values with one `sign` before three digits may be read with `mark`."""
        if sign == mark == self.expected:
            return mark == "," or not self.hinted or proofs[mark] > 0
        is_likely = mark == self.expected or (sign == mark and (mark == "." or self.hinted))
        needed = 1 if is_likely else max(_LEAST_PROOFS, cells // _DOUBTS_PER_PROOF)
        return proofs[mark] >= needed and not (proofs + self.proofs)[_OTHER[mark]]
