"""The rule that leaves no more rows to people than they can handle.

People get the rows on which they save the most. So the rule is that of least cost, with a person
made dearer by just enough (a Lagrange multiplier).
"""

from typing import NamedTuple

import numpy as np

from logitd.core.data.dependence import effective_rows
from logitd.core.features.edges import roundest
from logitd.core.schema import Notice
from logitd.core.threshold_options import ByCosts
from logitd.core.thresholds.risk_test import Evidence
from logitd.core.thresholds.rule import PLAIN_ERRORS, Prices, Rule

# The share among new rows is within the capacity with a confidence of about 90%.
_Z_90 = 1.2816


class Staffed(NamedTuple):
    rule: Rule
    notices: list[Notice]


def within_capacity(wish: ByCosts, new: Evidence, served: Evidence | None = None) -> Staffed:
    """`new` rows were scored by a fit that had not seen them.

    `served` holds the served model's own scores of them, if those differ. They show its ties, which
    the folds' fits each put in another place, and which go to people all together or not at all.
    """
    assert wish.max_undecided is not None
    capacity, costs = wish.max_undecided, wish.costs or PLAIN_ERRORS
    are_counts = np.array_equal(new.weights, new.counts)
    rows = effective_rows(new.weights, new.subjects, are_counts=are_counts)
    lacking = np.isnan(Prices.of(costs, new.costs).savings(new.probabilities))
    forced = float(np.average(lacking, weights=new.weights))
    room = capacity - _Z_90 * (capacity * (1 - capacity) / rows) ** 0.5 - forced

    def largest_decided(evidence: Evidence) -> float:
        savings = Prices.of(costs, evidence.costs).savings(evidence.probabilities)
        order = np.argsort(-savings)[: np.count_nonzero(~np.isnan(savings))]
        shares = evidence.weights[order].cumsum() / evidence.weights.sum()
        return float(savings[order][shares > room + 1e-12].max(initial=0))

    saving = max(map(largest_decided, filter(None, (new, served))))
    if saving > 0:
        saving = float(roundest(np.array([saving * (1 + 1e-9)]), np.array([saving * 1.002]))[0])
    message = (
        f"{100 * forced:.3g}% of rows are unscored or withheld, so they alone are more than the "
        f"{100 * capacity:.3g}% of `max_undecided`. Next to all other rows get a label"
    )
    notices = [Notice(code="over_capacity", message=message)] * (forced > capacity)
    return Staffed(Rule.of(wish, saving), notices)
