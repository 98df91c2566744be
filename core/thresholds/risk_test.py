"""The one test that an error rate is below its target: for rows, counts, subjects and weights.

A labelled row gains `target` times its weight if it is right, and loses 1 - `target` times its
weight if it is wrong. So the rate is below the target just if the expected gain is above zero.
For a share of a class, such as the events missed, each of its rows gains until it is labelled.
A subject's rows are netted first, since subjects are the independent draws.

The sum of the gains, and that of the losses, are each taken for a gamma variable of the same mean
and variance, and one loss that was not seen is added (Fay and Feuer, 1997). Their ratio has a beta
distribution. Where all gains are of one size and all losses of another, this is Clopper and
Pearson's exact test: for independent rows, for counts, and for weights that go by the class alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.dependence import numbered_subjects
from logitd.core.data.rows import Features, Rows
from logitd.core.data.table import CostColumns
from logitd.core.solvers.likelihood import probability
from logitd.core.thresholds.rates import Rate

_TINY = 1e-300


class Balance(NamedTuple):
    """The draws' gains and losses at each cut."""

    gains: Floats
    losses: Floats
    #: The sums of their squares.
    gain_squares: Floats
    loss_squares: Floats
    #: The size of a gain, and of a loss, that could have been missed.
    unseen_gain: Floats | float
    unseen_loss: Floats | float

    @property
    def gain_size(self) -> Floats:
        return np.where(self.gains > 0, self.gain_squares / (self.gains + _TINY), self.unseen_gain)

    @property
    def loss_size(self) -> Floats:
        return (self.loss_squares + self.unseen_loss**2) / (self.losses + self.unseen_loss)

    def p_value(self) -> Floats:
        """The chance of so good a balance, if the error rate is at its target."""
        from scipy.special import betaincc  # Slow to load, and only certificates need it.

        gain, loss = self.gain_size, self.loss_size
        draws = (self.losses + self.unseen_loss) / loss, np.maximum(self.gains / gain, _TINY)
        return np.asarray(np.where(self.gains > 0, betaincc(*draws, gain / (gain + loss)), 1))

    def reversed(self) -> Balance:
        """For the test that the rate is above its target."""
        gains, losses, gain_squares, loss_squares, unseen_gain, unseen_loss = self
        return Balance(losses, gains, loss_squares, gain_squares, unseen_loss, unseen_gain)

    def expecting(self, gains: Floats, losses: Floats) -> Balance:
        """With other sums, of draws of the same sizes."""
        squares = gains * self.gain_size, losses * self.loss_size
        return Balance(gains, losses, *squares, self.unseen_gain, self.unseen_loss)


@dataclass(frozen=True)
class Evidence:
    """Scored rows whose class is known."""

    #: NaN for a row that gets no label, whatever the cut.
    probabilities: Floats
    #: 1 or -1. With 0, the outcome is not known and the row counts as wrong under either label.
    sign: Floats
    weights: Floats
    #: How many observations each row is. A row with a sampling weight is one.
    counts: Floats
    #: Numbered from 0. None where no subject comes twice.
    subjects: Ints | None = None
    costs: CostColumns = field(default_factory=dict)
    #: Whether each weight is one over a known chance of being drawn.
    is_drawn: bool = False

    @classmethod
    def of[X: Features](cls, scored: Sequence[tuple[Rows[X], Floats, Mask | None]]) -> Self:
        """From sets of rows, each with its logits and which of them are withheld."""

        def chances(logits: Floats, withheld: Mask | None) -> Floats:
            return probability(logits if withheld is None else np.where(withheld, np.nan, logits))

        columns = [
            (chances(logits, withheld), rows.sign, rows.repeats, rows.counts)
            for rows, logits, withheld in scored
        ]
        probabilities, sign, weights, counts = map(np.concatenate, zip(*columns, strict=True))
        keys = [rows.subjects for rows, *_ in scored if rows.subjects is not None]
        subjects = numbered_subjects(np.concatenate(keys) if keys else None, counts)
        costs = {
            name: np.concatenate([rows.costs[name] for rows, *_ in scored])
            for name in scored[0][0].costs
        }
        return cls(probabilities, sign, weights, counts, subjects, costs)


@dataclass(frozen=True)
class Labelling:
    """One rate, as each of a sequence of cuts gives its label to the rows of some evidence."""

    evidence: Evidence
    rate: Rate
    #: For each row, the first cut that labels it. One past the last, if none does.
    first_cut: Ints
    cuts: int

    @classmethod
    def of(cls, evidence: Evidence, rate: Rate, cuts: Floats) -> Self:
        """`cuts` come boldest last, so each labels all that those before it do."""
        chances = evidence.probabilities
        if rate.label == "positive":
            first = np.searchsorted(-cuts, -chances, side="left")
        else:
            first = np.searchsorted(cuts, chances, side="right")
        return cls(evidence, rate, first, len(cuts))

    @cached_property
    def is_wrong(self) -> Mask:
        """Whether each row is an error, once it is labelled."""
        return np.asarray(self.evidence.sign != self.rate.sign)

    @cached_property
    def _counts_before(self) -> Mask:
        """Whether each row is among those that the rate is a share of, while it has no label."""
        return np.asarray((self.evidence.sign == -self.rate.sign) & self.rate.is_of_class)

    @cached_property
    def _counts_after(self) -> Mask:
        return np.asarray(self.is_wrong | (not self.rate.is_of_class))

    def total(self, values: Floats) -> Floats:
        """At each cut, the sum over the rows that it labels."""
        return np.bincount(self.first_cut, values, self.cuts + 1).cumsum(dtype=float)[:-1]

    def errors(self, values: Floats) -> Floats:
        return self.total(values * self.is_wrong)

    def base(self, values: Floats) -> Floats:
        """At each cut, the sum over the rows that the rate is a share of."""
        before = values * self._counts_before
        return np.asarray(before.sum() + self.total(values * self._counts_after - before))

    @np.errstate(invalid="ignore")
    def error_rates(self) -> Floats:
        """NaN at a cut where it is a share of no row."""
        return self.errors(self.evidence.weights) / self.base(self.evidence.weights)

    def balance(self, target: float) -> Balance:
        evidence = self.evidence
        first = evidence.weights * target * self._counts_before
        changes = evidence.weights * (target * self._counts_after - self.is_wrong) - first
        start, before, after = self._subject_gains(first, changes)
        # A count is that many draws, each with its share of the gain.
        draws = evidence.counts if evidence.subjects is None else 1

        def sums(way: int) -> tuple[Floats, Floats]:
            at_first, old, new = (np.maximum(way * each, 0) for each in (start, before, after))
            squares = (at_first**2 / draws).sum() + self.total((new**2 - old**2) / draws)
            return (at_first.sum() + self.total(new - old)).clip(0), squares.clip(0)

        (gained, gain_squares), (lost, loss_squares) = sums(1), sums(-1)
        may_gain = self._counts_before if self.rate.is_of_class else ~self.is_wrong
        heaviest = self._heaviest()
        heaviest_gain = (
            evidence.weights.max(initial=0) * evidence.is_drawn
            if self.rate.is_of_class
            else heaviest
        )
        return Balance(
            gained,
            lost,
            gain_squares,
            loss_squares,
            unseen_gain=target * np.maximum(self._usual_draw(may_gain), heaviest_gain),
            unseen_loss=(1 - target) * np.maximum(self._usual_draw(self.is_wrong), heaviest),
        )

    def _subject_gains(self, first: Floats, changes: Floats) -> tuple[Floats, Floats, Floats]:
        """Each subject's net gain with no row labelled. Then, for each row, that of its subject
        just before the row is labelled, and just after."""
        if (subjects := self.evidence.subjects) is None:
            return first, first, first + changes
        start = np.bincount(subjects, first).astype(float)
        order = np.argsort(subjects * (self.cuts + 1) + self.first_cut)
        running, after = changes[order].cumsum(), np.empty(len(changes))
        earlier_subjects = np.append(0, np.bincount(subjects, changes).cumsum())
        after[order] = running - earlier_subjects[subjects[order]]
        after += start[subjects]
        return start, after - changes, after

    def _heaviest(self) -> Floats:
        """At each cut, the largest weight that a row which was not drawn could have had.

        Where few of a label's rows are audited, seeing no error among them shows little.
        """
        largest = np.zeros(self.cuts + 1)
        if self.evidence.is_drawn:
            np.maximum.at(largest, self.first_cut, self.evidence.weights)
        return np.maximum.accumulate(largest)[:-1]

    def _usual_draw(self, wanted: Mask) -> float:
        """The weight that a draw has in such rows, on average over those rows, labelled or not."""
        evidence = self.evidence
        weights = evidence.weights * wanted if wanted.any() else evidence.weights
        if evidence.subjects is None:
            squares = weights @ (weights / evidence.counts)
        else:
            squares = np.square(np.bincount(evidence.subjects, weights)).sum()
        return float(squares / weights.sum()) if weights.any() else 1.0
