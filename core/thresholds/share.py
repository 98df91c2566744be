"""How many rows to certify on: all that the model can spare, as far as the tests can use them."""

import math

import numpy as np

from logitd.core.data.dependence import effective_rows
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows, key_names
from logitd.core.data.splits import calibration_split
from logitd.core.data.table import Table
from logitd.core.options import FitOptions

_LEAST, _MOST = 0.3, 0.8
# Events here are the rows of the rarer class. With so many for each coefficient, a linear fit's
# loss is within about 0.005 of what endless rows would give.
_EVENTS_PER_COEFFICIENT = 20
# With so many, the tests already find nearly the best cuts.
_EVENTS_TO_CERTIFY = 2_500


def chosen_share(parts: Partitions[Rows[Table]], options: FitOptions) -> float:
    """Shapes gain from every row. With `time`, the model must not be left with the stalest rows."""
    if options.shapes or "time" in key_names(parts):
        return _LEAST
    # These are learned from under any share, so no outcome that is tested on has a say in it.
    kept = parts.derive(calibration_split(parts, _MOST, options.seed).training)
    events = max(_events(kept) / (1 - _MOST), 1)
    needed = _EVENTS_PER_COEFFICIENT * _coefficients(parts.each(lambda rows: rows.x)[0], options)
    return round(max(min(1 - needed / events, _EVENTS_TO_CERTIFY / events, _MOST), _LEAST), 2)


def _events(parts: Partitions[Rows[Table]]) -> float:
    """How many independent rows the rarer class is worth."""
    sign, weights = parts.gather(lambda rows: rows.sign), parts.gather(lambda rows: rows.repeats)
    keys = [each for each in parts.each(lambda rows: rows.subjects) if each is not None]
    are_counts = parts.each(lambda rows: rows.has_counts)[0]
    return min(
        effective_rows(
            weights[own], np.concatenate(keys)[own] if keys else None, are_counts=are_counts
        )
        for own in (sign < 0, sign > 0)
    )


def _coefficients(table: Table, options: FitOptions) -> float:
    widths = {name: max(len(levels) - 1, 1) for name, levels in table.levels.items()}
    widths = dict.fromkeys(table.names, 1) | widths | options.splines
    crossed = (math.prod(widths.get(name, 1) for name in each) for each in options.interactions)
    return 1 + sum(widths.values()) + sum(crossed)
