"""How a model's training rows lay, which is what drift is measured against."""

from contextlib import suppress
from typing import Any, Literal

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, Ints
from logitd.core.data.dependence import effective_rows
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import NO_FEATURES, Rows, joined_rows
from logitd.core.data.table import Table
from logitd.core.errors import InputError
from logitd.core.evaluation.slots import (
    BIN_SLOTS,
    GAP_SLOT,
    UNKNOWN_SLOT,
    Seen,
    SlotCounter,
    rounded_logits,
)
from logitd.core.features.bins import ROWS_FOR_EDGES, Bins, LevelGroups, Ranges, decile_ranges
from logitd.core.features.edges import DECILES, between_lumps, choose_edges, in_order, near_deciles
from logitd.core.features.inputs import Inputs
from logitd.core.features.layout import Encoding
from logitd.core.features.predictor import Predictor
from logitd.core.schema import Tolerant, Weight

# A sample of so many cells tells a share as closely as an alarm needs it.
_COUNTED_CELLS, _LEAST_ROWS = 400_000, 5_000
# With fewer rows for each parameter, a model scores its training rows unlike any others.
ROWS_PER_PARAMETER = 10

BaselineSource = Literal["training", "revision"]


class Distribution(Tolerant):
    bins: Bins
    counts: list[Weight] = Field(max_length=BIN_SLOTS)
    gaps: Weight
    unknown: Weight
    singles: list[Weight] = Field(
        default_factory=list,
        max_length=BIN_SLOTS,
        description="In each bin, the rows that are alone in their level",
    )


class Baseline(Tolerant):
    """Counts alone, and never rows."""

    source: BaselineSource = "training"
    rows: Weight = Field(description="How many independent rows the counts are worth")
    columns: list[Distribution] = Field(description="The numbers, and then the categories")
    score: Distribution = Field(description="Of the logit")
    tests_score: bool = Field(description="Whether new rows should score as these did")

    @property
    def distributions(self) -> list[Distribution]:
        return [*self.columns, self.score]

    def counts(self) -> Floats:
        return np.array(
            [
                [*each.counts, *[0] * (BIN_SLOTS - len(each.counts)), each.gaps, each.unknown]
                for each in self.distributions
            ]
        )

    def counter(self, inputs: Inputs) -> SlotCounter:
        return SlotCounter([each.bins for each in self.distributions], inputs)

    def recalibrated(self, intercept: float, slope: float, *, has_offset: bool) -> Baseline:
        """The same rows, under a line that moves their logits. It does not scale an offset."""
        bins = self.score.bins
        assert isinstance(bins, Ranges)
        moved = bins.changed(edges=[intercept + slope * edge for edge in bins.edges])
        is_known = slope == 1 or not has_offset
        return self.changed(
            score=self.score.changed(bins=moved), tests_score=self.tests_score and is_known
        )

    def check(self, inputs: Inputs) -> None:
        """Refuse one from outside that could not count this model's rows."""
        wanted = [
            *((name, Ranges) for name in inputs.numbers),
            *((name, LevelGroups) for name in inputs.categories),
            (self.score.bins.column, Ranges),
        ]
        found = [(each.bins.column, type(each.bins)) for each in self.distributions]
        with suppress(KeyError):
            if found == wanted and all(_fits(each, inputs) for each in self.distributions):
                return
        raise InputError("the baseline doesn't match the inputs", "report", "baseline")


def _size(bins: Bins, inputs: Inputs) -> int:
    return len(bins.edges) + 1 if isinstance(bins, Ranges) else bins.size(inputs)


def _fits(distribution: Distribution, inputs: Inputs) -> bool:
    most = DECILES if isinstance(distribution.bins, Ranges) else BIN_SLOTS
    return len(distribution.counts) == _size(distribution.bins, inputs) <= most


def baseline_of(
    parts: Partitions[Rows[Table]],
    total: int,
    predictor: Predictor[Encoding],
    parameters: float,
    seed: int,
) -> Baseline:
    """Of all `total` rows that were offered, since new ones come with their gaps too."""
    inputs = predictor.layout.inputs
    chance = max(_COUNTED_CELLS // len(inputs.names), _LEAST_ROWS) / total

    def sampled(rows: Rows[Table]) -> tuple[Rows[Any], Seen]:
        if chance < 1:
            random = np.random.default_rng([seed, rows.start])
            drawn = random.choice(len(rows), random.binomial(len(rows), chance), replace=False)
            rows = rows.take(np.sort(drawn))
        return rows.with_features(NO_FEATURES), Seen.of(predictor.score(rows.x, rows.offset))

    pieces, batches = zip(*parts.each(sampled), strict=True)
    sample, seen = joined_rows(pieces, NO_FEATURES), Seen.joined(batches)
    sets = _bins_for(seen, sample.repeats, inputs)
    counts = SlotCounter(sets, inputs).count(seen, sample.weights)
    are_counts = pieces[0].has_counts and chance >= 1
    singles = [
        _scored_singles(bins, seen, sample.repeats, inputs) for bins in sets[: len(inputs.numbers)]
    ] + [
        _singles(bins, codes, sample.repeats, are_counts=are_counts)
        for bins, codes in zip(sets[len(inputs.numbers) :], seen.codes, strict=False)
    ]
    *columns, score = (
        Distribution(
            bins=bins,
            counts=own[: _size(bins, inputs)],
            gaps=own[GAP_SLOT],
            unknown=own[UNKNOWN_SLOT],
            singles=alone,
        )
        for bins, own, alone in zip(sets, counts.tolist(), [*singles, []], strict=True)
    )
    return Baseline(
        rows=effective_rows(sample.repeats, sample.subjects, are_counts=are_counts),
        columns=columns,
        score=score,
        tests_score=(sample.repeats.sum() if are_counts else total)
        >= ROWS_PER_PARAMETER * parameters,
    )


def _bins_for(seen: Seen, weights: Floats, inputs: Inputs) -> list[Bins]:
    stride = 1 + len(weights) // ROWS_FOR_EDGES
    columns = np.vstack([seen.numbers[::stride].T, rounded_logits(seen.logits[::stride])])
    *ordered, logits = in_order(columns)
    unwatched = {name for each in inputs.deriving for name in each.unwatched}
    ranges = {each.column: each for each in decile_ranges(list(inputs.numbers.values()), ordered)}
    ranges |= {name: Ranges(column=name, edges=[]) for name in unwatched & ranges.keys()}
    scores = [name for each in inputs.deriving for name in each.scores]
    stretches = [between_lumps(ordered[inputs.position[name]]) for name in scores]
    *edges, last = choose_edges([*stretches, (between_lumps if scores else near_deciles)(logits)])
    chosen = dict(zip(scores, edges, strict=True))
    chosen |= {name: own for each in inputs.deriving for name, own in each.drift_edges.items()}
    ranges |= {name: Ranges(column=name, edges=own) for name, own in chosen.items()}
    sets: list[Bins] = list(ranges.values())
    for (name, category), codes in zip(inputs.categories.items(), seen.codes, strict=True):
        groups = [0] * len(category.levels) if name in unwatched else None
        if len(category.levels) > BIN_SLOTS and not groups:
            # Runs of levels in their own order. The commonest ones would partly be so by luck.
            rows = np.bincount(np.maximum(codes, 0), weights, len(category.levels))
            runs = np.minimum(BIN_SLOTS * (rows.cumsum() - rows / 2) // rows.sum(), BIN_SLOTS - 1)
            groups = np.unique(runs, return_inverse=True)[1].tolist()
        sets.append(LevelGroups(column=name, groups=groups))
    return [*sets, Ranges(column="score", edges=last)]


def _scored_singles(bins: Bins, seen: Seen, weights: Floats, inputs: Inputs) -> list[float]:
    """The rows that are alone in their level of a large category, by the bins of its score."""
    for each in inputs.deriving:
        if counted := each.level_rows.get(bins.column):
            is_alone = seen.numbers[:, inputs.position[counted]] == 0
            scores = seen.numbers[is_alone, inputs.position[bins.column]]
            return list(np.bincount(bins.bins_of(scores), weights[is_alone]).tolist())
    return []


def _singles(bins: Bins, codes: Ints, weights: Floats, *, are_counts: bool) -> list[float]:
    """About as many new rows will have a level that training lacked (Good and Turing)."""
    sizes = np.bincount(codes + 1, weights if are_counts else None)
    alone = np.flatnonzero((sizes == 1)[codes + 1] & (codes >= 0))
    return list(np.bincount(bins.bins_of(codes[alone].astype(float)), weights[alone]).tolist())
