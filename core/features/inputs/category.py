"""A category: its levels, and which spellings mean each."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from logitd.core.arrays import Mask
from logitd.core.data.spelling import GAP_WORDS, class_key, level_key, sort_order, spelled
from logitd.core.data.table import GAP, Doubt, Table
from logitd.core.errors import InputError, listed, quoted
from logitd.core.features.inputs.base import GAP_REASON, CellKind, Input, Training
from logitd.core.limits import Limits
from logitd.core.schema import Notice

MISSING = "(missing)"
#: Stands for a level's code where the model has none.
UNKNOWN = -1


class CategoryInput(Input):
    kind: Literal["category"] = "category"
    levels: list[str] = Field(min_length=1, description="The reference level comes first")
    gap_is_level: bool = False
    is_ordered: bool = Field(False, description="Whether the order of `levels` has a meaning")
    unseen: Literal["unscored", "withheld"] = "unscored"
    cells: ClassVar[CellKind] = "levels"
    is_feature: ClassVar[bool] = True

    @classmethod
    def learn(cls, training: Training) -> Iterator[Self]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for (name, level), count in training.summary.levels.items():
            counts[name][level] = count
        for name in training.summary.table.levels:
            levels = _in_order(name, counts[name], training)
            has_gaps = name in training.summary.gaps
            gap_is_level = has_gaps and training.options.gap_rule in ("impute", "bin")
            if (gap_is_level or not levels) and MISSING not in levels:
                levels.append(MISSING)
            is_ordered = name in training.summary.table.orders or name in training.options.order
            category = cls(
                name=name, levels=levels, gap_is_level=gap_is_level, is_ordered=is_ordered
            )
            if len(levels) == 1 and not training.options.shapes:
                message = f"column {quoted(name)} has the one level {quoted(levels[0])}"
                message += ", and so no effect"
                training.notices.append(Notice(code="single_level", message=message))
            reference = training.options.reference.get(name)
            yield category if reference is None else category._beginning_with(spelled(reference))

    def _beginning_with(self, level: str) -> Self:
        if (code := self.codes([level])[1]) == UNKNOWN:
            message = f"{quoted(self.name)} has no level {quoted(level)}"
            message += f"; its levels are {listed(self.levels)}"
            raise InputError(message, "reference", self.name)
        levels = self.levels
        return self.changed(levels=[levels[code], *levels[:code], *levels[code + 1 :]])

    def doubt(self, table: Table, at: int, unknown: Mask) -> Doubt:
        """It is the table's category number `at`."""
        levels, codes = table.levels[self.name], table.codes[at]

        def reason(row: int) -> str:
            return GAP_REASON if codes[row] == GAP else f"unseen level {quoted(levels[codes[row]])}"

        return Doubt(self.name, np.flatnonzero(unknown), reason, self.takes_unknown)

    def check(self, limits: Limits) -> None:
        super().check(limits)
        limits.check_levels(self.name, len(self.levels))
        limits.check_lengths(self.levels, f"a level of {quoted(self.name)}")

    @property
    def takes_unknown(self) -> bool:
        return self.unseen != "unscored"

    @property
    def ordered_levels(self) -> int:
        """How many levels come first and are in order. That of the gaps is not."""
        return (len(self.levels) - (self.levels[-1] == MISSING)) * self.is_ordered

    @cached_property
    def _codes(self) -> tuple[dict[str, int], dict[str, int]]:
        keys = list(map(self._key, self.levels))
        alike = Counter(keys)
        exact = {level: code for code, level in enumerate(self.levels)}
        return exact, {key: code for code, key in enumerate(keys) if alike[key] == 1}

    @cached_property
    def _is_boolean(self) -> bool:
        return all(level == MISSING or class_key(level) in ("0", "1") for level in self.levels)

    def _key(self, level: str) -> str:
        if not self._is_boolean:
            return level_key(level)
        return MISSING if re.match(GAP_WORDS, level) else class_key(level)

    def loose_code(self, level: str) -> int:
        """The code of the one level that is spelled like this one."""
        return self._codes[1].get(self._key(level), UNKNOWN)

    def codes(self, found: Sequence[str]) -> list[int]:
        """The code of a gap, then that of each found level. Letter case counts only if it must."""
        exact = self._codes[0]
        codes = [exact.get(MISSING, UNKNOWN) if self.gap_is_level else UNKNOWN]
        for level in found:
            codes.append(exact[level] if level in exact else self.loose_code(level))
        return codes


def _in_order(name: str, counts: Counter[str], training: Training) -> list[str]:
    is_as_typed = name in training.options.categorical
    levels = list(counts) if is_as_typed else merged_spellings(name, counts, training.notices)
    levels = [levels[i] for i in sort_order(levels)]
    if name in training.options.order:
        return _as_listed(name, levels, list(map(spelled, training.options.order[name])))
    rank = {level: i for i, level in enumerate(training.summary.table.orders.get(name, ()))}
    return sorted(levels, key=lambda each: rank.get(each, len(rank)))


def _as_listed(name: str, levels: list[str], order: list[str]) -> list[str]:
    if len(set(order)) < len(order):
        raise InputError(f"the order of {quoted(name)} has a level twice", "order", name)
    given = CategoryInput(name=name, levels=order)
    rank = dict(zip(levels, given.codes(levels)[1:], strict=True))
    if absent := [level for level in levels if rank[level] == UNKNOWN]:
        message = f"the order of {quoted(name)} lacks {listed(absent)}"
        raise InputError(f"{message}: add each level, or list it in `gaps`", "order", name)
    return sorted(levels, key=rank.__getitem__)


def merged_spellings(name: str, counts: Counter[str], notices: list[Notice]) -> list[str]:
    """The commonest of the spellings that differ only in letter case or the like."""
    kept: dict[str, str] = {}
    for level in sorted(counts, key=lambda level: (-counts[level], level)):
        kept.setdefault(level_key(level), level)
    if others := sorted(counts.keys() - kept.values()):
        message = (
            f"in {quoted(name)}, {listed(others)} counted as another spelling of a level. "
            "List the column in `categorical` to keep them apart"
        )
        notices.append(Notice(code="levels_merged", message=message))
    return list(kept.values())
