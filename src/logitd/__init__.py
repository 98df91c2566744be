"""Logistic regression with three-way labels: positive, negative or undecided.

What this module exports is public. The packages below it are not, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from logitd.library.errors import (
    AccessError,
    DataWarning,
    Error,
    NotFoundError,
    RefusedError,
    UnavailableError,
)

if TYPE_CHECKING:
    from logitd.library.classifier import Classifier
    from logitd.library.client import Client
    from logitd.library.results import Model, Result

__all__ = [
    "AccessError",
    "Classifier",
    "Client",
    "DataWarning",
    "Error",
    "Model",
    "NotFoundError",
    "RefusedError",
    "Result",
    "UnavailableError",
    "__version__",
]
__version__ = "3.0.0"
# These load NumPy and more, so they wait until they are asked for.
_MODULES = {"Classifier": "classifier", "Client": "client", "Model": "results", "Result": "results"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'logitd' has no attribute {name!r}")
    return getattr(import_module(f"logitd.library.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
