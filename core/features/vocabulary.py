"""Large sets of names, held as arrays: a dict of them would take ten times the memory."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from logitd.core.arrays import Array, Floats, Ints
from logitd.core.schema import Strict

#: The place of a key that an index lacks. As an index it picks the last entry of an array.
ABSENT = -1
# A ten-thousandth on the logit is far below what any entry's rows can tell.
_DECIMALS = 4
# Entries are dropped, the weakest first, until they would make up this much of a score's variance.
_NEGLIGIBLE = 0.003
_SHOWN = 20
Effect = Annotated[float, Field(ge=-1e100, le=1e100)]


class Index:
    """Finds the places of whole numbers in an array of them."""

    def __init__(self, keys: Array) -> None:
        order = keys.argsort(kind="stable")
        self._keys = np.append(keys[order], np.array(np.iinfo(keys.dtype).max, keys.dtype))
        self._places = np.append(order, ABSENT).astype(np.int32)

    def places(self, keys: Array) -> Ints:
        found = self._keys.searchsorted(keys)
        return np.where(self._keys.take(found) == keys, self._places.take(found), ABSENT)


def hashes(names: Sequence[str]) -> Array:
    """They differ between processes, and are never stored. Among a million names, one in 10**13
    others is taken for one of them."""
    return np.fromiter(map(hash, names), np.int64, len(names))


def with_absent(values: Sequence[float] | Floats) -> Floats:
    """With the zero that ABSENT picks."""
    return np.append(np.asarray(values, float), 0)


def rounded(effects: Array) -> list[float]:
    return list((effects.astype(float).round(_DECIMALS) + 0.0).tolist())


def that_matter(variances: Array, total: float, most: int) -> Ints:
    """The entries to keep, given what each adds to a score's `total` variance."""
    order = np.argsort(variances)
    weak = np.count_nonzero(variances[order].cumsum() <= _NEGLIGIBLE * total)
    return np.sort(order[max(int(weak), len(order) - most) :])


class Strong(Strict):
    """A word, a level or an entry, for `/effects`."""

    label: str
    rows: int | float | None = Field(description="In training")
    effect: float = Field(description="On its column's score, which is on the scale of the logit")


def strongest(effects: Floats) -> list[int]:
    """Those that raise the risk most, from the top, and then those that lower it most."""
    order = np.argsort(-effects, kind="stable")
    raising, lowering = order[:_SHOWN], order[-_SHOWN:]
    return [*raising[effects[raising] > 0].tolist(), *lowering[effects[lowering] < 0].tolist()]
