"""The options of learned shapes."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, Tag, model_validator

from logitd.core.errors import quoted
from logitd.core.option_types import Count, Names, Number, choice, name_or_object
from logitd.core.schema import Strict

MOST_PAIRS = 100
MOST_BINS = 256
ALL_COLUMNS = "*"
_LEAST_SHARE = 0.02
_Pair = Annotated[Names, Field(min_length=2, max_length=2)]
_Finite = Annotated[Number, Field(ge=-1e300, le=1e300)]


class Shapes(Strict):
    pairs: Annotated[
        Annotated[Literal["auto"], Tag("<str>")]
        | Annotated[Count, Field(le=MOST_PAIRS), Tag("<int>")]
        | Annotated[list[_Pair], Field(max_length=MOST_PAIRS), Tag("<list>")],
        choice(
            lambda value: type(value).__name__, 'give "auto", a number, or a list of pairs of names'
        ),
    ] = Field("auto", description="The most pairs of columns to add, or the pairs themselves")
    monotone: Annotated[
        Annotated[Literal["auto"], Tag("<name>")]
        | Annotated[dict[str, Literal["up", "down"]], Tag("<object>")],
        choice(name_or_object, 'give "auto", or "up" or "down" by column'),
    ] = Field({}, description="The only way that risk may move. With auto, as its event rates do")
    bins: dict[str, Annotated[list[_Finite], Field(max_length=MOST_BINS - 1)]] = Field(
        {}, description="Your own edges, by column. A bin holds its lower edge"
    )
    max_bins: Annotated[Count, Field(ge=2, le=MOST_BINS)] | None = Field(
        None, description="Merge each column's bins to at most this many"
    )
    min_share: Annotated[Number, Field(ge=0, le=0.5)] | None = Field(
        None, description=f"The least share of the rows in a bin. With `max_bins`, {_LEAST_SHARE}"
    )
    max_columns: Annotated[Count, Field(ge=1)] | None = Field(
        None, description="Keep at most this many columns. There are then no pairs, unless asked"
    )
    special: dict[str, Annotated[list[_Finite], Field(max_length=20)]] = Field(
        {}, description='Values that are codes, not amounts: by column, or "*" for all'
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, edges in self.bins.items():
            if any(low >= high for low, high in pairwise(edges)):
                raise ValueError(f"the edges of {quoted(name)} must rise")
        pairs = [frozenset(pair) for pair in self.listed_pairs]
        if len(set(pairs)) < len(pairs) or any(len(pair) < 2 for pair in pairs):
            raise ValueError("give each pair once, with two different columns")
        return self

    @property
    def listed_pairs(self) -> list[list[str]]:
        return self.pairs if isinstance(self.pairs, list) else []

    @property
    def wanted_pairs(self) -> Literal["auto"] | int | list[list[str]]:
        return 0 if self.max_columns and "pairs" not in self.model_fields_set else self.pairs

    @property
    def least_share(self) -> float:
        return _LEAST_SHARE * bool(self.max_bins) if self.min_share is None else self.min_share

    @property
    def directions(self) -> dict[str, Literal["up", "down"]]:
        return {} if self.monotone == "auto" else self.monotone

    def is_monotone(self, column: str) -> bool:
        return self.monotone == "auto" or column in self.monotone

    def numeric_columns(self) -> list[str]:
        """The columns that an option takes for numbers."""
        return [*self.bins, *(name for name in self.special if name != ALL_COLUMNS)]
