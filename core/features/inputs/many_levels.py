"""Categories of very many levels. They give one pre-validated score, and each level's rows.

One fit has an effect for every level, and for each combination of levels of two categories of
which one is large. The score is their sum. With a score for each category, a pair of shapes
could tell a row's fold from them, and from that its outcome.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Self, cast

import numpy as np
from pydantic import Field, model_validator

from logitd.core.arrays import Array, Floats, Ints
from logitd.core.data.spelling import level_key
from logitd.core.data.table import GAP, Coded, Doubt, Table
from logitd.core.errors import quoted
from logitd.core.features.inputs.base import GAP_REASON, CellKind, Derivation, Input, Training
from logitd.core.features.inputs.category import MISSING, merged_spellings
from logitd.core.features.inputs.levels_fit import fit_levels, rows_of_others
from logitd.core.features.vocabulary import (
    ABSENT,
    Effect,
    Index,
    Strong,
    hashes,
    rounded,
    strongest,
    with_absent,
)
from logitd.core.limits import Limits
from logitd.core.schema import Strict, Whole

#: From so many levels on, a category is large.
MANY = 100
# So many rows that are alone in their level show what to expect of a level that is new.
_LONE_ROWS = 200


class Levels(Strict):
    """A large category; or a small one, which is here only for its combinations."""

    column: str
    levels: list[str]
    effects: list[Effect] = Field([], description="Empty for a small one, as `rows` is")
    rows: list[Whole] = Field([])
    usual: Effect = Field(0, description="Its part of the score, on average over training rows")
    rows_range: tuple[Whole, Whole] = Field((0, 0), description="Of the training rows' other rows")
    takes_unseen: bool = False

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if len(self.effects) != len(self.rows) or len(self.rows) not in (0, len(self.levels)):
            raise ValueError("the levels don't match their effects or rows")
        return self

    def loose_codes(self) -> dict[str, int]:
        """By key, for the levels that are alone with theirs and differ from it."""
        keys = list(map(level_key, self.levels))
        alike = Counter(keys)
        pairs = enumerate(zip(keys, self.levels, strict=True))
        return {key: at for at, (key, level) in pairs if key != level and alike[key] == 1}


class Combinations(Strict):
    members: tuple[Whole, Whole] = Field(description="Their places among the categories")
    cells: list[Whole] = Field(
        description="The first's code times the second's levels, plus its code"
    )
    effects: list[Effect]


class _Lookup(NamedTuple):
    exact: Index
    loose: Index
    loose_codes: Array
    effects: Floats
    rows: Floats

    @classmethod
    def of(cls, member: Levels) -> _Lookup:
        loose = member.loose_codes()
        codes = np.array([*loose.values(), ABSENT], np.int32)
        rows = with_absent(member.rows).clip(*member.rows_range)
        return cls(
            Index(hashes(member.levels)),
            Index(hashes(list(loose))),
            codes,
            with_absent(member.effects),
            rows,
        )

    def codes(self, column: Coded) -> Ints:
        """Letter case counts only if it must."""
        present, back = np.arange(GAP, len(column.levels)), column.codes - GAP
        if len(column.levels) > len(column):
            present, back = np.unique(column.codes, return_inverse=True)
        levels = [MISSING if at == GAP else str(column.levels[at]) for at in present.tolist()]
        found = self.exact.places(hashes(levels))
        if (is_other := found.take(back) == ABSENT).any():
            others = np.unique(back[is_other])
            keys = hashes([level_key(levels[at]) for at in others.tolist()])
            loose = self.loose_codes[self.loose.places(keys)]
            found[others] = np.where(loose == ABSENT, self.exact.places(keys), loose)
        return found.take(back)


class _Tables(NamedTuple):
    lookups: list[_Lookup]
    #: For each pair: its members, where its cells begin, and its second member's levels.
    members: Ints
    starts: Ints
    strides: Ints
    cells: Index
    effects: Floats
    #: Each member's share of each pair.
    shares: Floats


class ManyLevelsInput(Input):
    kind: Literal["many_levels"] = "many_levels"
    members: list[Levels] = Field(min_length=1)
    large: int = Field(ge=1, description="So many of the members come first, and are large")
    combinations: list[Combinations]
    cells: ClassVar[CellKind] = "levels"

    @model_validator(mode="after")
    def _fits(self) -> Self:
        fits = all(
            min(each.members) < self.large
            and max(each.members) < len(self.members)
            and len(each.cells) == len(each.effects)
            for each in self.combinations
        )
        if (
            not fits
            or self.large > len(self.members)
            or not all(e.rows for e in self.large_members)
        ):
            raise ValueError("the combinations don't match the categories")
        return self

    @classmethod
    def learn(cls, training: Training) -> Iterator[Self]:
        if not (large := _large_categories(training)):
            return
        rows, table = training.folded, training.parts.each(lambda rows: rows.x)[0]
        names = [*large, *(name for name in table.levels if name not in large)]
        columns = [_in_own_codes(name, training) for name in names]
        fit = fit_levels(columns, len(large), rows)
        members, features = [], {_score_name(large): fit.scores}
        for at, (name, column) in enumerate(zip(names, columns, strict=True)):
            member = Levels.model_construct(column=name, levels=list(map(str, column.levels)))
            if at < len(large):
                counts, others = rows_of_others(column, rows)
                member = member.updated(
                    effects=rounded(fit.effects[at]),
                    rows=counts.tolist(),
                    rows_range=(int(others.min()), int(others.max())),
                    takes_unseen=bool(np.count_nonzero(others == 0) >= _LONE_ROWS),
                )
                features[rows_name(name)] = others.astype(float)
            members.append(member)
        training.own_features[large[0]] = rows.handed_out(features)
        combinations = [
            Combinations.model_construct(
                members=pair, cells=cells.tolist(), effects=rounded(effects)
            )
            for pair, cells, effects in fit.pairs
            if len(cells)
        ]
        found = cls.model_construct(
            name=large[0], members=members, large=len(large), combinations=combinations
        )
        # The first partition's rows show each category's usual part closely enough.
        usual = rounded(found._parts(table.take(slice(10_000)))[0].mean(axis=1))
        members[: len(large)] = (
            each.updated(usual=own) for each, own in zip(members, usual, strict=False)
        )
        yield cast(Self, found)

    @property
    def large_members(self) -> list[Levels]:
        return self.members[: self.large]

    @property
    def columns(self) -> list[str]:
        return [each.column for each in self.large_members]

    @property
    def derived(self) -> Mapping[str, Sequence[str]]:
        rows = {rows_name(name): [name] for name in self.columns}
        return {_score_name(self.columns): self.columns} | rows

    @property
    def reads(self) -> list[str]:
        return [each.column for each in self.members]

    @property
    def scores(self) -> Collection[str]:
        return [_score_name(self.columns)]

    @property
    def drift_edges(self) -> dict[str, list[float]]:
        """A later row finds one row more in its level, so a large level could cross a decile."""
        return {rows_name(name): [1, 3, 10] for name in self.columns}

    @property
    def level_rows(self) -> dict[str, str]:
        return {name: rows_name(name) for name in self.columns if name in self.scores}

    def pair_shares(self) -> Floats:
        """Of each pair's effect, for each large category: a half, or all beside a small one."""
        has = np.array(
            [[at in each.members for each in self.combinations] for at in range(self.large)]
        )
        return np.asarray(has / has.sum(axis=0), float)

    @cached_property
    def _tables(self) -> _Tables:
        members = np.array([each.members for each in self.combinations], np.intp).reshape(-1, 2).T
        sizes = np.array([len(each.levels) for each in self.members])[members]
        starts = np.cumsum([0, *sizes.prod(axis=0)])[:-1]
        cells = [
            start + np.array(e.cells, np.int64)
            for start, e in zip(starts, self.combinations, strict=True)
        ]
        return _Tables(
            list(map(_Lookup.of, self.members)),
            members,
            starts[:, None],
            sizes[1][:, None],
            Index(np.concatenate([np.empty(0, np.int64), *cells])),
            with_absent([effect for each in self.combinations for effect in each.effects]),
            self.pair_shares(),
        )

    def compact(self) -> Self:
        _ = self._tables
        members = [each.changed(levels=[], effects=[], rows=[]) for each in self.members]
        return self.updated(members=members, combinations=[])

    def check(self, limits: Limits) -> None:
        for each in self.members:
            limits.check_scored_levels(each.column, len(each.levels))
            limits.check_lengths([each.column, *each.levels], f"a level of {quoted(each.column)}")

    def _parts(self, table: Table) -> tuple[Floats, Ints]:
        """Each large category's part of each row's score, and every member's codes."""
        tables, columns = self._tables, (_coded(table, each.column) for each in self.members)
        codes = np.array([own.codes(e) for own, e in zip(tables.lookups, columns, strict=True)])
        first, second = codes[tables.members]
        cells = tables.starts + first * tables.strides + second
        cells[np.minimum(first, second) == ABSENT] = ABSENT
        own = [
            each.effects[of] for each, of in zip(tables.lookups, codes[: self.large], strict=False)
        ]
        return own + tables.shares @ tables.effects[tables.cells.places(cells)], codes

    def derive(self, table: Table) -> Derivation:
        parts, codes = self._parts(table)
        features, doubts = {_score_name(self.columns): parts.sum(axis=0)}, []
        for member, lookup, own in zip(
            self.members, self._tables.lookups, codes[: self.large], strict=False
        ):
            features[rows_name(member.column)] = lookup.rows[own]
            if (is_new := own == ABSENT).any():
                doubts.append(_doubt(member, _coded(table, member.column), is_new))
        return Derivation(features, [each for each in doubts if len(each.rows)])

    def attributed(self, table: Table, moves: Mapping[str, Floats]) -> Iterator[tuple[str, Floats]]:
        """The score's contribution goes to the categories that pushed the score that way."""
        move, usual = (
            moves[_score_name(self.columns)],
            [each.usual for each in self.large_members],
        )
        pushes = (self._parts(table)[0] - np.array(usual)[:, None]) * np.sign(move)
        pushes = np.maximum(pushes, 0) + 1e-9
        for name, share in zip(self.columns, pushes / pushes.sum(axis=0), strict=True):
            yield name, share * move + moves[rows_name(name)]

    def strongest(self) -> Iterator[tuple[str, str, list[Strong]]]:
        for each in self.large_members:
            yield (
                each.column,
                "levels",
                [
                    Strong(
                        label=each.levels[at], rows=each.rows[at], effect=round(each.effects[at], 3)
                    )
                    for at in strongest(np.array(each.effects))
                ],
            )


def rows_name(column: str) -> str:
    return f"{column}[rows]"


def _score_name(columns: list[str]) -> str:
    return (
        " + ".join(columns)
        if len(columns) <= 3
        else f"levels of {columns[0]} and {len(columns) - 1} more"
    )


def _coded(table: Table, name: str) -> Coded:
    column = table.column(name)
    assert isinstance(column, Coded)
    return column


def _doubt(member: Levels, column: Coded, is_new: Array) -> Doubt:
    def reason(row: int) -> str:
        code = column.codes[row]
        return GAP_REASON if code == GAP else f"unseen level {quoted(column.levels[code])}"

    rows = np.flatnonzero(is_new & (column.codes == GAP) if member.takes_unseen else is_new)
    return Doubt(member.column, rows, reason, is_scorable=True)


def _large_categories(training: Training) -> list[str]:
    """A scorecard and a listed pair need a table of levels, so those stay while they can."""
    parts, shapes, limits = training.parts, training.options.shape_options, training.limits
    if shapes is None or not parts.in_memory:
        return []
    table, large = parts.each(lambda rows: rows.x)[0], []
    for at, (name, levels) in enumerate(table.levels.items()):
        if len(levels) >= MANY:
            codes = parts.gather(lambda rows, at=at: rows.x.codes[at])  # type: ignore[misc]
            count = int(np.count_nonzero(np.bincount(codes - GAP)[1:]))
            limits.check_scored_levels(name, count)
            named = [*training.options.paired_columns(), *table.orders, *training.options.order]
            is_tabled = shapes.max_bins or shapes.max_columns or name in named
            is_refused = training.options.missing == "error" and (codes == GAP).any()
            large += [name] * (
                count > (limits.max_levels if is_tabled else MANY - 1) and not is_refused
            )
    return large


def _in_own_codes(name: str, training: Training) -> Coded:
    """With only the levels that these rows have, and gaps as one more."""
    codes = training.parts.gather(lambda rows: _coded(rows.x, name).codes) - GAP
    found = [MISSING, *training.parts.each(lambda rows: rows.x.levels[name])[0]]
    present = np.flatnonzero(counts := np.bincount(codes)).tolist()
    levels = [found[at] for at in present]
    if name not in training.options.categorical:
        rows = Counter(dict(zip(levels, counts[present].tolist(), strict=True)))
        # A small category says so itself.
        kept = merged_spellings(name, rows, training.notices if len(levels) >= MANY else [])
        if len(kept) < len(levels):
            spelling = {level_key(level): level for level in kept}
            levels = [spelling[level_key(level)] for level in levels]
    own, lookup = Coded.of(levels), np.zeros(len(found), np.intp)
    lookup[present] = own.codes
    return Coded(lookup[codes], own.levels)
