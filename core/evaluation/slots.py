"""Count scored rows by the bins of each input, and of the score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Array, Floats, Ints, Mask
from logitd.core.data.table import GAP
from logitd.core.features.bins import Bins, Ranges
from logitd.core.features.inputs import Inputs
from logitd.core.features.lookup import Cuts, cell_sums
from logitd.core.features.predictor import Scored

#: Counts have a row for each input and a last one for the score. A row has a slot for each bin,
#: one for gaps, and one for values that training says nothing about. For the score those two
#: count the unscored rows, and the withheld ones, which are in a bin as well.
BIN_SLOTS = 20
GAP_SLOT, UNKNOWN_SLOT, SLOTS = BIN_SLOTS, BIN_SLOTS + 1, BIN_SLOTS + 2
# Equal rows must share a bin, whatever a product's rounding does.
_LOGIT_DECIMALS = 9


class Seen(NamedTuple):
    """What counting needs of some scored rows. It holds none of their text."""

    numbers: Floats
    #: The categories in the model's codes, and in the table's, which alone tell a gap.
    codes: Ints
    sent_codes: Ints
    logits: Floats
    withheld: Mask | None
    #: Each doubt's column and rows.
    doubts: Sequence[tuple[str | None, Ints]]

    @classmethod
    def of(cls, scored: Scored) -> Seen:
        doubts = [(each.column, each.rows) for each in scored.doubts] if scored.doubts else ()
        table, codes = scored.table, scored.values.codes
        return cls(table.numbers, codes, table.codes, scored.logits, scored.withheld, doubts)

    @classmethod
    def joined(cls, batches: Sequence[Seen]) -> Seen:
        if len(batches) == 1:
            return batches[0]
        numbers, codes, sent_codes, logits, masks, doubts = zip(*batches, strict=True)
        all_logits, all_doubts, withheld = np.concatenate(logits), [], None
        if any(doubts):
            withheld, start = np.zeros(len(all_logits), bool), 0
            for size, mask, own in zip(map(len, logits), masks, doubts, strict=True):
                if own:
                    withheld[start : start + size] = mask
                    all_doubts += [(column, rows + start) for column, rows in own]
                start += size
        levels = (
            np.concatenate(each, axis=1)
            if len(each[0])
            else np.empty((0, len(all_logits)), np.intp)
            for each in (codes, sent_codes)
        )
        return cls(
            np.concatenate(numbers), next(levels), next(levels), all_logits, withheld, all_doubts
        )


class SlotCounter:
    """Counts rows in given bins: those of the numbers, the categories and then the score."""

    def __init__(self, sets: Sequence[Bins], inputs: Inputs) -> None:
        *numbers, score = (each.starts for each in sets if isinstance(each, Ranges))
        self._numbers, self._score = Cuts(numbers), Cuts([score])
        self._row_of = {each.column: at for at, each in enumerate(sets[:-1])}
        self._groups = [
            bins.bins_of(np.arange(len(category.levels), dtype=float)).astype(np.uint8)
            for bins, category in zip(
                sets[len(numbers) :], inputs.categories.values(), strict=False
            )
        ]

    def slots(self, seen: Seen) -> Array:
        """For each input and the score, each row's slot."""
        first_category = seen.numbers.shape[1]
        slots = np.empty((len(self._row_of) + 1, len(seen.logits)), np.uint8)
        slots[:first_category] = self._numbers.places(seen.numbers)
        for at, groups in enumerate(self._groups):
            slots[first_category + at] = groups.take(seen.codes[at])
        slots[-1:] = self._score.places(rounded_logits(seen.logits)[:, None])
        for column, rows in seen.doubts:
            if column in self._row_of:
                slots[self._row_of[column], rows] = UNKNOWN_SLOT
        if np.isnan(seen.numbers.sum()):
            slots[:first_category][np.isnan(seen.numbers.T)] = GAP_SLOT
        if self._groups:
            slots[first_category:-1][seen.sent_codes == GAP] = GAP_SLOT
        if seen.doubts:
            slots[-1, np.isnan(seen.logits)] = GAP_SLOT
        return slots

    def tallied(self, slots: Array, withheld: Mask | None, weights: Floats | None = None) -> Floats:
        counts = cell_sums(slots, [SLOTS] * len(slots), weights)
        if withheld is not None:
            counts[-1] = withheld.sum() if weights is None else weights @ withheld
        return counts.reshape(-1, SLOTS)

    @np.errstate(all="ignore")
    def count(self, seen: Seen, weights: Floats | None = None) -> Floats:
        return self.tallied(self.slots(seen), seen.withheld, weights)


def rounded_logits(logits: Floats) -> Floats:
    return logits.round(_LOGIT_DECIMALS)


def rows_in(counts: Floats) -> float:
    return float(counts[-1, :UNKNOWN_SLOT].sum())
