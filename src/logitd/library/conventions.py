"""What scikit-learn expects of a classifier. It loads only when it asks for the tags."""

import sys
import warnings
from typing import Any, cast

import numpy as np
import orjson
import pyarrow as pa

from logitd.core.arrays import Array
from logitd.core.data.outcome import Classes
from logitd.core.data.spelling import class_key
from logitd.library.frames import as_json

ONLY_BINARY = "Only binary classification is supported: not one class, more, or continuous values"


def tags(*, scores_gaps: bool) -> Any:
    from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

    return Tags(
        estimator_type="classifier",
        target_tags=TargetTags(required=True),
        classifier_tags=ClassifierTags(multi_class=False),
        input_tags=InputTags(allow_nan=scores_gaps, string=True, sparse=True),
    )


def _exception(name: str, otherwise: type[Any]) -> type[Any]:
    """Only a program that has loaded scikit-learn can catch one of its exceptions."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, otherwise)


def not_fitted() -> Exception:
    return cast(
        Exception,
        _exception("NotFittedError", AttributeError)(
            "this Classifier is not fitted yet: call fit first"
        ),
    )


def as_labels(y: Any) -> Any:
    """A column's name, or one value for each row."""
    if not isinstance(y, str) and not hasattr(y, "__len__"):
        y = np.asarray(y)
    if isinstance(y, str) or np.shape(y)[1:] != (1,):
        return y
    message = "A column-vector y was passed when a 1d array was expected"
    warnings.warn(message, _exception("DataConversionWarning", UserWarning), stacklevel=3)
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
