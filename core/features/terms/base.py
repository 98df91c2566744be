"""What every kind of term provides: it is learned, named and encoded."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, ClassVar, Self

from pydantic import Field

from logitd.core.arrays import Array
from logitd.core.data.table import Doubt
from logitd.core.features.inputs import Inputs, Values
from logitd.core.features.model_frame import ModelFrame
from logitd.core.schema import Strict

Encoder = Callable[[Values], Array]


class Term(Strict, ABC):
    """Coefficients that belong together. The logit is the intercept plus each term's contribution.

    A term is stored with its model, so its fields are all that it learned.
    """

    #: A dense term is encoded as one column for each coefficient. A factor is encoded as one code
    #: for each row: k for its k-th coefficient, and 0 for none.
    is_factor: ClassVar[bool] = False
    #: A table of effects is only looked up, so it may be far larger than a term with a covariance.
    is_tabulated: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def learn(cls, frame: ModelFrame, earlier: Sequence[Term]) -> Iterator[Self]:
        """The terms of this kind that the training rows and the options call for."""

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """The inputs that it depends on."""

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def is_listed(self) -> bool:
        """Whether its coefficients are among those that a reply names."""
        return True

    @abstractmethod
    def names(self, inputs: Inputs) -> list[str]:
        """Its coefficients' names. Raises KeyError if an input is absent or of another kind."""

    def width(self, inputs: Inputs) -> int:
        """How many coefficients it has. Limits are checked on this, so it must be cheap."""
        return len(self.names(inputs))

    @classmethod
    @abstractmethod
    def encoder(cls, terms: Sequence[Self], inputs: Inputs) -> Encoder:
        """Encodes all terms of this kind. A server keeps the result, so it should be small."""

    @property
    def has_doubts(self) -> bool:
        """Whether `doubts` can find any."""
        return False

    def doubts(self, inputs: Inputs, values: Values) -> list[Doubt]:
        """The rows that training says nothing about, although it knows each of their values."""
        return []


class ColumnTerm(Term):
    """A term of one input."""

    column: str

    @property
    def columns(self) -> list[str]:
        return [self.column]


class Fitted(Strict):
    """A term's numbers. A dense term's coefficients are those of `(column - centre) / scale`."""

    coefficients: list[float]
    centre: list[float] = Field([])
    scale: list[Annotated[float, Field(gt=0)]] = Field([])
    mean: float = Field(description="What the term adds to the logit of an average training row")
