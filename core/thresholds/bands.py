"""Three-way labels."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.schema import Notice
from logitd.core.threshold_options import Band

Label = Literal["negative", "undecided", "positive"]
LABELS: tuple[Label, ...] = ("negative", "undecided", "positive")


@lru_cache(256)
def _cuts(up: float | None, down: float | None) -> tuple[Floats, Floats]:
    """As arrays, which compare faster than Python's numbers."""
    return np.array(np.inf if up is None else up), np.array(-np.inf if down is None else down)


def label_codes(band: Band, probabilities: Floats, withheld: Mask | None = None) -> Ints:
    """Each row's index into LABELS. An unscored or withheld row is undecided."""
    up, down = _cuts(band.up, band.down)
    codes: Ints = (probabilities >= up).astype(np.intp)
    codes += (~(probabilities < down)).astype(np.intp)
    if withheld is not None:
        codes[withheld] = LABELS.index("undecided")
    return codes


def band_notices(band: Band | None, coverage: float | None, event_rate: float) -> Iterator[Notice]:
    if coverage is not None and coverage < 0.5:
        decided = f"only {100 * coverage:.2g}% of rows" if coverage else "no row"
        message = f"the thresholds decide {decided}. To decide more, allow more errors"
        yield Notice(code="low_coverage", message=message)
    if band is None or band.up == band.down:
        return
    above = band.up is not None and event_rate >= band.up
    if above or (band.down is not None and event_rate < band.down):
        message = (
            f"the event rate, {event_rate:.3g}, lies outside the undecided band: an average row is "
            f"labelled {'positive' if above else 'negative'} with no evidence of its own"
        )
        yield Notice(code="event_rate_outside_band", message=message)
