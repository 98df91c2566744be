"""The kinds of term. A new kind is one class, and an entry here."""

from typing import Annotated

from pydantic import Field

from logitd.core.features.terms.base import Fitted, Term
from logitd.core.features.terms.category import Category
from logitd.core.features.terms.interaction import Crossing, Product
from logitd.core.features.terms.number import GapFlag, Slope
from logitd.core.features.terms.shape import Shape
from logitd.core.features.terms.spline import Spline

__all__ = [
    "Category",
    "Crossing",
    "Fitted",
    "GapFlag",
    "Product",
    "Shape",
    "Slope",
    "Spline",
    "Term",
]

#: In the order in which they are learned: each sees the terms of those before it.
KINDS: tuple[type[Term], ...] = (Spline, Slope, Category, GapFlag, Product, Crossing, Shape)
AnyTerm = Annotated[
    Spline | Slope | Category | GapFlag | Product | Crossing | Shape, Field(discriminator="kind")
]
