"""Where each term lies in the design matrix."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, compress
from typing import Any

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.errors import InputError, quoted
from logitd.core.features.design import Design
from logitd.core.features.inputs import Inputs, Values
from logitd.core.features.model_frame import ModelFrame
from logitd.core.features.terms import KINDS, Term
from logitd.core.features.terms.base import Encoder
from logitd.core.limits import Limits

INTERCEPT = "(intercept)"
_LETTERS_PER_COLUMN = 200


class _Spans(Sequence[slice]):
    """Neighbouring slices, held as their ends alone."""

    def __init__(self, spans: Sequence[slice]) -> None:
        self._ends = (*(each.start for each in spans), *(each.stop for each in spans[-1:]))

    def __len__(self) -> int:
        return max(len(self._ends) - 1, 0)

    def __getitem__(self, at: Any) -> Any:
        return slice(self._ends[:-1][at], self._ends[1:][at])


class Encoding:
    """The part of a layout that turns rows into a design."""

    inputs: Inputs
    #: The terms that can find a row in doubt.
    doubting: list[Term]
    #: Each factor's columns.
    factors: Sequence[slice]
    width: int
    #: How many columns come before the factors'.
    head: int
    #: How many numbers the design stores for each row.
    row_cells: int
    _dense: Encoder
    _coded: Encoder
    _unscaled: tuple[Floats, Floats]
    _starts: Ints

    def encode(self, values: Values) -> Design:
        index = self._coded(values) + self._starts if len(self._starts) else values.codes[:0]
        return Design(self._dense(values), *self._unscaled, index, self.factors)


class Layout(Encoding):
    """The intercept comes first, then the dense terms, then the factors, each kind together.

    A factor begins with a column that has no coefficient. No stored number depends on this order.
    """

    def __init__(self, inputs: Inputs, terms: Sequence[Term], intercept: bool) -> None:
        self.inputs, self.terms, self.intercept = inputs, terms, intercept
        #: The columns of each term's coefficients.
        self.spans = [slice(0)] * len(terms)
        self.factors = self._factors = list[slice]()
        self.doubting = [term for term in terms if term.has_doubts]
        self.width = 1
        self._dense = _joined(self._place(is_factor=False), axis=1)
        self.head = self.width
        self._coded = _joined(self._place(is_factor=True), axis=0)
        self.row_cells = self.head - 1 + len(self.factors)
        listed = compress(self.spans, (term.is_listed for term in terms))
        #: The column of each of `names`.
        self.columns = np.array(
            [0] * intercept + [c for span in listed for c in range(span.start, span.stop)], np.intp
        )
        self._unscaled = np.zeros(self.head - 1), np.ones(self.head - 1)
        self._starts = np.array([factor.start for factor in self.factors], np.intp)[:, None]

    def _place(self, is_factor: bool) -> list[Encoder]:
        by_kind: dict[type[Term], list[int]] = defaultdict(list)
        for i, term in enumerate(self.terms):
            if term.is_factor == is_factor:
                by_kind[type(term)].append(i)
        for i in chain.from_iterable(by_kind.values()):
            start = self.width
            self.width += is_factor + self.terms[i].width(self.inputs)
            self.spans[i] = slice(start + is_factor, self.width)
            if is_factor:
                self._factors.append(slice(start, self.width))
        return [
            kind.encoder([self.terms[i] for i in found], self.inputs)
            for kind, found in by_kind.items()
        ]

    def __reduce__(self) -> tuple[type[Layout], tuple[Inputs, Sequence[Term], bool]]:
        """A layout travels to workers, and its encoders are closures, which can't."""
        return Layout, (self.inputs, self.terms, self.intercept)

    @cached_property
    def names(self) -> list[str]:
        """The coefficients' names."""
        names = [INTERCEPT] * self.intercept + [
            k for t in self.terms if t.is_listed for k in t.names(self.inputs)
        ]
        if len(set(names)) < len(names):
            twice = Counter(names).most_common(1)[0][0]
            raise InputError(f"two coefficients would be named {quoted(twice)}: rename a column")
        return names

    def names_of(self, columns: Ints) -> list[str]:
        return list(compress(self.names, np.isin(self.columns, columns)))

    def compact(self) -> Encoding:
        """With as few Python objects as can still encode rows."""
        result = Encoding()
        vars(result).update({name: getattr(self, name) for name in Encoding.__annotations__})
        result.inputs, result.factors = self.inputs.compact(), _Spans(self.factors)
        return result


def _joined(encoders: list[Encoder], axis: int) -> Encoder:
    """A lone encoder's result is not copied."""
    if not encoders:
        return lambda values: values.numbers[:, :0]
    if len(encoders) == 1:
        return encoders[0]
    return lambda values: np.concatenate([encode(values) for encode in encoders], axis)


def checked_layout(
    inputs: Inputs, terms: Sequence[Term], limits: Limits, *, intercept: bool
) -> Layout:
    """Refuses terms that are too many, before anything is built for them."""
    limits.check_columns(sum(term.width(inputs) for term in terms if not term.is_tabulated))
    limits.check_bins(sum(term.width(inputs) for term in terms if term.is_tabulated))
    for each in inputs.all:
        each.check(limits)
    longest = {name: max(map(len, each.levels)) for name, each in inputs.categories.items()}
    letters = sum(
        term.width(inputs) * sum(len(name) + longest.get(name, 0) for name in term.columns)
        for term in terms
        if len(term.columns) > 1 and term.is_listed
    )
    # An interaction repeats each level's name for every level that it is crossed with.
    if letters > _LETTERS_PER_COLUMN * limits.max_columns:
        message = (
            f"the interactions' coefficients would have names of {letters:,} characters in all"
        )
        raise InputError(f"{message}: shorten the levels, or cross fewer", "interactions")
    layout = Layout(inputs, terms, intercept)
    _ = layout.names  # Two of one name are refused.
    return layout


def learn_layout(frame: ModelFrame) -> Layout:
    limits = frame.limits
    terms: list[Term] = []
    for kind in KINDS:
        terms += list(kind.learn(frame, terms))
    # Users see each column's terms in the table's order, and then the interactions as given.
    options = frame.options
    order = [*([name] for name in frame.inputs.names), *options.interactions]
    rank = {tuple(columns): i for i, columns in enumerate(order)}
    terms.sort(key=lambda term: rank[tuple(term.columns)])
    layout = checked_layout(frame.inputs, terms, limits, intercept=options.intercept)
    if frame.parts.in_memory:
        limits.check_cells(frame.summary.rows, layout.row_cells)
    return layout
