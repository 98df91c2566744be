"""Free text. Its features are a pre-validated score, and its number of words.

The score sums an effect for each word and each pair of neighbours that the text has, over the
root of its number of words. A word that the model lacks has the effects of its groups of letters.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, cast

import numpy as np
from pydantic import Field, model_validator

from logitd.core.arrays import Array, Floats, Ints
from logitd.core.data.bags import Bags
from logitd.core.data.table import Doubt, Table
from logitd.core.data.words import LONGEST_GROUP, LetterGroups, group_keys
from logitd.core.features.inputs.base import (
    LONGEST_SHOWN,
    CellKind,
    Derivation,
    Input,
    Training,
    Word,
)
from logitd.core.features.inputs.text_fit import MOST_KEPT, distinct_in_rows, fit_text
from logitd.core.features.vocabulary import (
    ABSENT,
    Effect,
    Index,
    Strong,
    hashes,
    strongest,
    with_absent,
)
from logitd.core.schema import Whole

# A text is withheld if the model knows half as much of it as of all but this share of its own.
_LEAST_KNOWN_ROWS, _ROWS_TO_MEASURE = 0.005, 1_000
_KNOWN_BOUNDS = 0.05, 0.35
_WORDS_SHOWN = 5
_Place = Annotated[int, Field(ge=0, lt=MOST_KEPT)]


class _Tables(NamedTuple):
    words: Index
    effects: Floats
    pairs: Index
    pair_effects: Floats
    groups: Index
    group_effects: Floats


class _Parts(NamedTuple):
    """What makes up some texts' scores: each row's distinct words, and its known pairs."""

    rows: Ints
    #: Indices into the bags' names.
    words: Ints
    effects: Floats
    #: The share of each word that the model knows.
    known: Floats
    pair_rows: Ints
    pair_words: tuple[Ints, Ints]
    pair_effects: Floats


class TextInput(Input):
    kind: Literal["text"] = "text"
    words_known: list[str] = Field(max_length=MOST_KEPT)
    effects: list[Effect] = Field(description="Of each word, with those of its groups of letters")
    rows: list[Whole]
    pairs: list[tuple[_Place, _Place, Effect, Whole]] = Field(
        max_length=MOST_KEPT, description="The places of its two words, its effect and its rows"
    )
    groups: dict[Annotated[str, Field(max_length=LONGEST_GROUP)], Effect] = Field(
        max_length=MOST_KEPT
    )
    usual_words: float = Field(ge=1)
    least_known: float = Field(0, description="A text is withheld if less of it is known")
    cells: ClassVar[CellKind] = "text"

    @model_validator(mode="after")
    def _fits(self) -> Self:
        last = max((max(each[:2]) for each in self.pairs), default=-1)
        if not last < len(self.words_known) == len(self.effects) == len(self.rows):
            raise ValueError("the words don't match their effects, rows or pairs")
        return self

    @classmethod
    def learn(cls, training: Training) -> Iterator[Self]:
        for name in dict.fromkeys(training.options.text):
            rows, bags = training.folded, training.gathered(name)
            assert isinstance(bags, Bags)
            fields, scores = fit_text(bags, rows)
            found = cls.model_construct(name=name, **fields)
            sample = bags[:: 1 + len(bags) // _ROWS_TO_MEASURE]
            known = found._scored(sample)[1]
            least = np.clip(np.quantile(known, _LEAST_KNOWN_ROWS) / 2, *_KNOWN_BOUNDS)
            features = zip(found.derived, (scores, bags.sizes.astype(float)), strict=True)
            training.own_features[name] = rows.handed_out(dict(features))
            yield cast(Self, found.updated(least_known=round(float(least), 3)))

    @property
    def derived(self) -> Mapping[str, Sequence[str]]:
        return {self.name: [self.name], f"{self.name}[words]": [self.name]}

    @property
    def scores(self) -> Collection[str]:
        return [self.name]

    @cached_property
    def _tables(self) -> _Tables:
        pairs = np.array(self.pairs, float).reshape(-1, 4).T
        return _Tables(
            Index(hashes(self.words_known)),
            with_absent(self.effects),
            Index((pairs[0] * MOST_KEPT + pairs[1]).astype(np.int64)),
            with_absent(pairs[2]),
            Index(group_keys(list(self.groups))),
            with_absent(list(self.groups.values())),
        )

    def compact(self) -> Self:
        _ = self._tables
        return self.updated(words_known=[], effects=[], rows=[], pairs=[], groups={})

    def _parts(self, bags: Bags) -> _Parts:
        tables, owners = self._tables, bags.owners()
        places = tables.words.places(hashes(bags.names))
        effects, known = tables.effects.take(places), np.ones(len(places))
        if len(others := (places == ABSENT).nonzero()[0]):
            groups = LetterGroups.of([bags.names[at] for at in others.tolist()])
            found = tables.groups.places(groups.keys)
            counts, hits, effects[others] = (
                np.bincount(groups.words, each, len(others))
                for each in (None, found != ABSENT, tables.group_effects.take(found))
            )
            # Short groups are common to all languages of one script, so a half counts for little.
            known[others] = (hits / counts) ** 2
        rows, words = distinct_in_rows(owners, bags.entries)
        own = places.take(bags.entries)
        pairs = tables.pairs.places(own[:-1] * np.int64(MOST_KEPT) + own[1:])
        at = ((pairs != ABSENT) & (own[1:] != ABSENT) & (owners[:-1] == owners[1:])).nonzero()[0]
        at = at[np.unique(owners[at] * MOST_KEPT + pairs[at], return_index=True)[1]]
        neighbours = bags.entries[at], bags.entries[at + 1]
        pair_effects = tables.pair_effects.take(pairs[at])
        return _Parts(
            rows, words, effects[words], known[words], owners[at], neighbours, pair_effects
        )

    def _scored(self, bags: Bags) -> tuple[Floats, Floats]:
        """Each text's score, and the share of its letters that lie in known words."""
        bags = bags.trimmed()
        parts, size = self._parts(bags), len(bags)
        sums = np.bincount(parts.rows, parts.effects, size)
        sums = sums + np.bincount(parts.pair_rows, parts.pair_effects, size)
        letters = np.fromiter(map(len, bags.names), float, len(bags.names))[parts.words]
        known, total = (
            np.bincount(parts.rows, e, size) + 1e-9 for e in (letters * parts.known, letters)
        )
        return sums / np.sqrt(np.maximum(bags.sizes, 1)), known / total

    def derive(self, table: Table) -> Derivation:
        bags = _bags(table, self.name)
        scores, known = self._scored(bags)
        features = dict(zip(self.derived, (scores, bags.sizes.astype(float)), strict=True))
        if not len(rows := (known < self.least_known).nonzero()[0]):
            return Derivation(features)
        reason = "training had almost none of this text's words"
        return Derivation(features, [Doubt(self.name, rows, lambda _: reason, is_scorable=True)])

    def strongest(self) -> Iterator[tuple[str, str, list[Strong]]]:
        words, scale = self.words_known, self.usual_words**-0.5
        entries: list[tuple[Any, ...]] = list(zip(words, self.effects, self.rows, strict=True))
        entries += [(f"{words[one]} {words[other]}", *own) for one, other, *own in self.pairs]
        chosen = (entries[at] for at in strongest(np.array([each[1] for each in entries])))
        found = [Strong(label=w, rows=rows, effect=round(e * scale, 3)) for w, e, rows in chosen]
        yield self.name, "words", found

    def shown(self, table: Table, column: str, rows: Ints) -> Sequence[str | None]:
        texts: Array | None = _bags(table, column).texts
        return [None if texts is None else texts[row][:LONGEST_SHOWN] for row in rows.tolist()]

    def words(self, table: Table, rows: Ints, moves: Floats) -> list[list[Word]]:
        """A pair's effect is shared between its two words."""
        bags = _bags(table, self.name)[rows].trimmed()
        parts = self._parts(bags)
        keys, sums = parts.rows * len(bags.names) + parts.words, parts.effects
        for words in parts.pair_words:
            places = keys.searchsorted(parts.pair_rows * len(bags.names) + words)
            sums = sums + np.bincount(places, parts.pair_effects / 2, len(keys))
        sums = sums / np.sqrt(bags.sizes[parts.rows])
        pushes = sums * np.sign(moves)[parts.rows]
        order = np.lexsort((-pushes, parts.rows))
        ranks = np.arange(len(order)) - parts.rows.searchsorted(parts.rows)
        found: list[list[Word]] = [[] for _ in rows]
        for at in order[(ranks < _WORDS_SHOWN) & (pushes[order] > 0)].tolist():
            word = Word(word=bags.names[parts.words[at]], contribution=float(sums[at]))
            found[parts.rows[at]].append(word)
        return found


def _bags(table: Table, name: str) -> Bags:
    bags = table.others[name]
    assert isinstance(bags, Bags)
    return bags
