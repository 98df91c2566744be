"""What scikit-learn expects of a classifier."""

import warnings
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from logitd.core.arrays import Array
from logitd.core.data.outcome import Classes
from logitd.core.data.spelling import class_key
from logitd.library.frames import as_json

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.exceptions import DataConversionWarning, NotFittedError
except ImportError:
    _BASES: tuple[type, ...] = ()
    DataConversionWarning, NotFittedError = UserWarning, AttributeError
else:
    _BASES = (ClassifierMixin, BaseEstimator)

__all__ = ["Estimator", "NotFittedError", "as_labels", "classes_in", "plain_values"]


class Estimator(*_BASES):  # type: ignore[misc]
    """One of scikit-learn's classifiers, where that is installed."""


def as_labels(y: Any) -> Any:
    """A column's name, or one value for each row."""
    if not isinstance(y, str) and not hasattr(y, "__len__"):
        y = np.asarray(y)
    if isinstance(y, str) or np.shape(y)[1:] != (1,):
        return y
    message = "A column-vector y was passed when a 1d array was expected"
    warnings.warn(message, DataConversionWarning, stacklevel=3)
    return np.ravel(y)


def classes_in(y: pa.ChunkedArray, classes: Classes, *, has_trials: bool) -> Array:
    """The model's two classes in sort order, in the type that `y` has them in.

    Where a class is no one value of `y`, they are 0 and 1.
    """
    if has_trials or classes.are_merged:
        return np.array([0, 1])
    if pa.types.is_dictionary(y.type):
        y = y.cast(y.type.value_type)
    # The first rows usually hold both.
    for part in (y[:1_000], y):
        spelling = {class_key(each): each for each in part.unique().drop_null().to_pylist()}
        if None not in (found := [spelling.get(class_key(each)) for each in classes.labels]):
            break
    return np.sort(np.array(found))


def plain_values(fields: dict[str, Any]) -> Any:
    """A grid of parameters holds NumPy's numbers, and a list of columns may be pandas' own."""
    return orjson.loads(as_json(fields))
