"""How a probability becomes a label: by a band, or by each row's own costs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.table import CostColumns, Doubt
from logitd.core.threshold_options import Band, ByCosts, Costs
from logitd.core.thresholds.bands import LABELS, label_codes

#: With these, the least cost is the fewest errors.
PLAIN_ERRORS = Costs(false_positive=1.0, false_negative=1.0, undecided=0.0)


class AppliedCosts(Costs):
    least_saving: float = Field(
        0, ge=0, description="Under `max_undecided`, what a person must save to be given a row"
    )


class Prices(NamedTuple):
    """The costs of some rows."""

    false_positive: Floats | float
    false_negative: Floats | float
    undecided: Floats | float

    @classmethod
    def of(cls, costs: Costs, columns: CostColumns) -> Self:
        given = (getattr(costs, name) for name in cls._fields)
        return cls(*(_usable(columns[each]) if isinstance(each, str) else each for each in given))

    def savings(self, chances: Floats) -> Floats:
        """How much less a person is expected to cost than the better label. NaN if unknown."""
        either = np.minimum((1 - chances) * self.false_positive, chances * self.false_negative)
        return np.asarray(either - self.undecided)

    def incurred(self, labels: Ints, is_event: Mask) -> Floats:
        wrong = (
            np.where(is_event, self.false_negative, 0),
            np.where(is_event, 0, self.false_positive),
        )
        return np.asarray(np.choose(labels, [wrong[0], self.undecided, wrong[1]]), float)


def _usable(costs: Floats) -> Floats:
    return np.where((costs >= 0) & (costs < np.inf), costs, np.nan)


@dataclass(frozen=True, slots=True)
class Rule:
    #: None where a cost is a column, so that each row has a band of its own.
    band: Band | None
    #: Beside a band, they only price its labels.
    costs: AppliedCosts | None = None

    @classmethod
    def of(cls, wish: Band | ByCosts, least_saving: float = 0) -> Self:
        if isinstance(wish, Band):
            return cls(wish)
        costs = AppliedCosts(**dict(wish.costs or PLAIN_ERRORS), least_saving=least_saving)
        return cls(None if costs.columns else _band_of(costs), costs if wish.costs else None)

    @property
    def columns(self) -> list[str]:
        return self.costs.columns if self.costs else []

    def overridden(self, band: Band | None) -> Rule:
        return self if band is None else Rule(band, self.costs)

    def prices(self, columns: CostColumns) -> Prices | None:
        if self.costs is None or not columns.keys() >= set(self.columns):
            return None
        return Prices.of(self.costs, columns)

    def labels(self, chances: Floats, withheld: Mask | None, columns: CostColumns) -> Ints:
        """Each row's index into LABELS. Ties fall as they do in a band."""
        if self.band is not None:
            return label_codes(self.band, chances, withheld)
        assert self.costs is not None
        prices = Prices.of(self.costs, columns)
        positive, negative = (1 - chances) * prices.false_positive, chances * prices.false_negative
        person = prices.undecided + self.costs.least_saving
        codes = np.full(len(chances), LABELS.index("undecided"))
        codes[positive <= np.minimum(negative, person)] = LABELS.index("positive")
        codes[negative < np.minimum(positive, person)] = LABELS.index("negative")
        if withheld is not None:
            codes[withheld] = LABELS.index("undecided")
        return codes

    def doubts(self, columns: CostColumns) -> Iterator[Doubt]:
        """The rows that lack a cost which their label depends on."""
        for name in self.columns if self.band is None else ():
            if len(rows := np.flatnonzero(np.isnan(_usable(columns[name])))):
                yield Doubt(name, rows, partial(_why_no_cost, columns[name]), is_scorable=True)

    def withheld(self, logits: Floats, withheld: Mask | None, columns: CostColumns) -> Mask | None:
        """`withheld`, and the scored rows that lack a cost."""
        for doubt in self.doubts(columns):
            withheld = np.zeros(len(logits), bool) if withheld is None else withheld.copy()
            withheld[doubt.rows] = ~np.isnan(logits[doubt.rows])
        return withheld


def _why_no_cost(costs: Floats, row: int) -> str:
    return f"the cost {costs[row]:g} is negative" if costs[row] < 0 else "the cost is not known"


def _band_of(costs: AppliedCosts) -> Band:
    false_positive, false_negative, undecided = map(float, Prices.of(costs, {}))
    person = undecided + costs.least_saving
    up, down = 1 - person / false_positive, person / false_negative
    if down >= up:
        up = down = 1 / (1 + false_negative / false_positive)
    # So that 1 - 0.7 is the 0.3 that a report can show.
    return Band(up=float(f"{up:.15g}"), down=float(f"{down:.15g}"))
