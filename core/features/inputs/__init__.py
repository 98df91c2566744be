"""The kinds of input. A new kind is one class, and an entry here."""

from typing import Annotated

from pydantic import Field

from logitd.core.features.inputs.base import CellKind, Input
from logitd.core.features.inputs.category import MISSING, UNKNOWN, CategoryInput
from logitd.core.features.inputs.dates import DatesInput
from logitd.core.features.inputs.many_levels import ManyLevelsInput
from logitd.core.features.inputs.number import NumberInput
from logitd.core.features.inputs.reading import Inputs, Values
from logitd.core.features.inputs.text import TextInput
from logitd.core.features.inputs.vectors import VectorInput

__all__ = [
    "MISSING",
    "UNKNOWN",
    "CategoryInput",
    "CellKind",
    "Input",
    "Inputs",
    "NumberInput",
    "Values",
]

#: These are learned first, from the caller's columns, and derive features from them.
DERIVING_KINDS: tuple[type[Input], ...] = (TextInput, DatesInput, VectorInput, ManyLevelsInput)
#: These are learned next, from the derived features and the columns that remain.
FEATURE_KINDS = (NumberInput, CategoryInput)
AnyInput = Annotated[
    NumberInput | CategoryInput | TextInput | DatesInput | VectorInput | ManyLevelsInput,
    Field(discriminator="kind"),
]
