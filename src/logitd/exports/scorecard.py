"""A model that is made of bins, as whole points. More points mean a lower risk of the event."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import product
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats
from logitd.core.data.spelling import plain
from logitd.core.errors import InputError, listed
from logitd.core.features.bins import Bins, LevelGroups
from logitd.core.features.inputs import Inputs, NumberInput
from logitd.core.model.document import Model
from logitd.core.model.effects import Effect, effects_of
from logitd.core.schema import Strict
from logitd.core.solvers.likelihood import SATURATED, log_odds


class Scale(Strict):
    points: Annotated[float, Field(ge=-1e9, le=1e9)] = Field(600, description="The score at `odds`")
    odds: Annotated[float, Field(ge=1e-9, le=1e9)] = Field(
        50, description="Against the event, to 1"
    )
    pdo: Annotated[float, Field(ge=1e-3, le=1e6)] = Field(
        20, description="The points that double the odds"
    )

    @property
    def factor(self) -> float:
        return self.pdo / math.log(2)

    def score(self, logit: float) -> float:
        return self.points - self.factor * (logit + math.log(self.odds))


class ScoreBin(Strict):
    labels: list[str] = Field(description="One for each of the table's inputs")
    points: int
    rows: int | float | None
    event_rate: float | None


class ScoreTable(Strict):
    inputs: list[str]
    sides: list[Bins]
    bins: list[ScoreBin] = Field(description="The last input varies fastest")


class ScoreThresholds(Strict):
    positive_at_most: float | None = Field(description="Null where no row is positive")
    negative_above: float | None = Field(description="Null where no row is negative")


class Valid(Strict):
    low: float
    high: float
    only_ends: bool = Field(description="Whether no value between them is valid")
    special: list[float] = Field(description="Valid too, wherever they lie")

    @property
    def text(self) -> str:
        low, high, *special = (f"{plain(each)}" for each in (self.low, self.high, *self.special))
        return " or ".join([*([low, high] if self.only_ends else [f"{low} to {high}"]), *special])


class Scorecard(Strict):
    scale: Scale
    base_points: int
    tables: list[ScoreTable]
    valid: dict[str, Valid] = Field(description="By number. A row with another value is withheld")
    thresholds: ScoreThresholds | None = Field(description="Null where a cost is a column")
    rounding: float = Field(
        description="The most by which a row's points differ from its exact score"
    )
    points_per_offset: float | None = Field(description="Where the model has an offset")


def _scored_columns(model: Model) -> list[str]:
    """Those whose bins are of a score that only the model can work out."""
    deriving = model.scoring.layout.inputs.deriving
    return [name for each in deriving if each.scores for name in each.columns]


def is_made_of_bins(model: Model) -> bool:
    terms = model.scoring.terms
    return not _scored_columns(model) and all(
        term.is_factor and len(set(term.columns)) == len(term.columns) <= 2 for term in terms
    )


def scorecard_of(model: Model, scale: Scale) -> Scorecard:
    if scored := _scored_columns(model):
        message = f"a scorecard can't hold the words, entries or many levels of {listed(scored)}"
        raise InputError(f"{message}: `exclude` it, or for a category set `max_bins`", "model_id")
    if not is_made_of_bins(model):
        message = "a scorecard needs a model that is made of bins: fit it with `shapes`"
        raise InputError(message + ', such as {"max_bins": 6, "pairs": 0}', "model_id")
    effects, band = effects_of(model), model.scoring.thresholds
    base, inputs = scale.score(effects.baseline), model.scoring.layout.inputs
    exact = [
        np.array([-scale.factor * each.effect for each in effect.bins])
        for effect in effects.effects
    ]
    rounding = abs(base - round(base)) + sum(np.abs(own - own.round()).max() for own in exact)
    return Scorecard(
        scale=scale,
        base_points=round(base),
        tables=[
            _table(effect, own, inputs) for effect, own in zip(effects.effects, exact, strict=True)
        ],
        valid={name: _valid(own) for name, own in inputs.numbers.items()}
        if model.scoring.outside == "withhold"
        else {},
        thresholds=ScoreThresholds(
            positive_at_most=_cut(scale, band.up), negative_above=_cut(scale, band.down)
        )
        if band
        else None,
        rounding=math.ceil(100 * rounding) / 100,
        points_per_offset=-scale.factor if model.scoring.reading.offset else None,
    )


def _valid(number: NumberInput) -> Valid:
    """Its ends are rounded inward, but never past a value that training had."""
    (low, high), seen = number.supported, number.range or number.supported
    return Valid(
        low=min(float(Context(4, ROUND_CEILING).create_decimal(repr(low))), seen[0]),
        high=max(float(Context(4, ROUND_FLOOR).create_decimal(repr(high))), seen[1]),
        only_ends=number.has_two_values,
        special=number.special,
    )


def _table(effect: Effect, points: Floats, inputs: Inputs) -> ScoreTable:
    """A group's label names all its levels, since the card is used without the model."""
    sides = (
        [" | ".join(levels) for levels in side.members(inputs)]
        if isinstance(side, LevelGroups)
        else side.labels(inputs)
        for side in effect.sides
    )
    bins = [
        ScoreBin(labels=list(labels), points=round(own), rows=each.rows, event_rate=each.event_rate)
        for labels, own, each in zip(product(*sides), points.tolist(), effect.bins, strict=True)
    ]
    return ScoreTable(inputs=effect.inputs, sides=effect.sides, bins=bins)


def _cut(scale: Scale, threshold: float | None) -> float | None:
    if threshold is None:
        return None
    return scale.score(
        SATURATED * (2 * threshold - 1) if threshold in (0, 1) else log_odds(threshold)
    )


def scorecard_rows(card: Scorecard) -> list[dict[str, Any]]:
    """The card as one table: its base, its bins, and then the figures that go with them."""

    def row(
        kind: str, points: float | None, names: Sequence[str] = (), found: ScoreBin | None = None
    ) -> dict[str, Any]:
        inputs, labels = ([*each, None, None] for each in (names, found.labels if found else ()))
        return {
            "kind": kind,
            "input": inputs[0],
            "bin": labels[0],
            "second_input": inputs[1],
            "second_bin": labels[1],
            "points": points,
            "rows": found and found.rows,
            "event_rate": found and found.event_rate,
        }

    figures = dict(card.thresholds or ()) | {
        "rounding": card.rounding,
        "points_per_offset": card.points_per_offset,
    }
    return [
        row("base", card.base_points),
        *(
            row("bin", each.points, table.inputs, each)
            for table in card.tables
            for each in table.bins
        ),
        *(row("valid", None, [name]) | {"bin": own.text} for name, own in card.valid.items()),
        *(row(kind, value) for kind, value in figures.items() if value is not None),
    ]
