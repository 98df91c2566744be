"""The service's engine with no server, by scikit-learn's conventions."""

from collections.abc import Sequence
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import orjson

from logitd.core.arrays import Array, Floats
from logitd.core.data.spelling import class_key
from logitd.core.data.table import Coded
from logitd.core.errors import listed
from logitd.core.model.document import Model as Document
from logitd.core.model.effects import effects_of
from logitd.core.model.migration import opened
from logitd.core.model.predict import Prediction, heading_of, predict
from logitd.core.options import PredictOptions
from logitd.core.solvers.likelihood import probability
from logitd.exports.dialects import DIALECTS, DialectName
from logitd.exports.prediction_table import prediction_table
from logitd.exports.scorecard import Scale, scorecard_of
from logitd.exports.sql import sql_of
from logitd.library.answers import LIMITS, doubts_of, trained
from logitd.library.conventions import (
    Estimator,
    NotFittedError,
    as_labels,
    classes_in,
    plain_values,
)
from logitd.library.engine import engine
from logitd.library.errors import RefusedError, warn
from logitd.library.frames import (
    Data,
    as_matrix,
    as_names,
    as_table,
    has_names,
    is_sparse,
    like,
    scorecard_frame,
    with_role_columns,
)
from logitd.library.per_input import importances, slopes
from logitd.library.results import Model, Result
from logitd.readers.assembly import scoring_data, training_data
from logitd.readers.columnar import MATRIX, arrow_frame
from logitd.readers.frame import Frame
from logitd.readers.options import FileOptions, ScoringOptions, TrainingOptions

_NOT_OPTIONS = ("description", "threads")
_NOT_PARAMETERS = {"y", "target", *FileOptions.model_fields} - {"decimal"}
_PARAMETERS = (
    *(n for n in TrainingOptions.model_fields if n not in _NOT_PARAMETERS),
    *_NOT_OPTIONS,
)


class Classifier(Estimator):
    """Each parameter is the field of `/fit` that has its name, and None is that field's default.

    `weights`, `trials`, `offset`, `groups` and `time` name columns here; `fit` takes their values.
    `threads` is by default the number of cores, and never changes a result.
    """

    # With metadata routing, `groups` that keep a split whole reach the fit too.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(self, **params: Any) -> None:
        self.set_params(**dict.fromkeys(_PARAMETERS) | params)

    # scikit-learn, and an editor's help, read the parameters from here.
    __init__.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)]
        + [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in _PARAMETERS]
    )

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def fit(
        self,
        X: Data,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        trials: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """`y` holds the two classes, or is the name of their column in `X`."""
        if y is None:
            raise RefusedError("Classifier requires y to be passed, but the target y is None")
        roles = {
            "y": as_labels(y),
            "weights": sample_weight,
            "offset": offset,
            "trials": trials,
            "groups": groups,
            "time": time,
        }
        given = {
            name: value for name, value in self.get_params().items() if name not in _NOT_OPTIONS
        }
        rows = as_table(X, self.feature_names)
        if is_sparse(X):
            given |= {"vectors": rows.column_names, "feature_names": None}
        table, fields = with_role_columns(
            rows, given | {name: value for name, value in roles.items() if value is not None}
        )
        if "weights" not in fields:
            fields.pop("weight_kind", None)  # It is set once, and not every fit has weights.
        with engine(self.threads):
            options = TrainingOptions.model_validate(plain_values(fields))
            frame = arrow_frame(table, options.feature_names, ())
            document, notices = trained(training_data(frame, options, LIMITS), options)
        kept = options.model_dump(mode="json", exclude_unset=True, serialize_as_any=True)
        self._document = document.noting(options=kept, description=self.description)
        added = table.column_names[rows.num_columns :] + [y] * isinstance(y, str)
        self._columns = [name for name in frame.names if name not in added]
        self._is_by_name = has_names(X)
        self.classes_ = classes_in(
            table.column(options.target),
            document.scoring.classes,
            has_trials=options.trials is not None,
        )
        warn(each.model_dump() for each in [*notices, *document.report.warnings])
        return self

    def decide(self, X: Data, **fields: Any) -> Data:
        """The frame that `Client.predict` gives, with `label`: positive, negative or undecided.

        It takes the fields of `/predict`, such as `explain`, `interval`, `keep` and `offset`.
        """
        keep = fields.pop("keep", None) or []
        with engine(self.threads):
            frame, options, prediction = self._predicted(X, fields)
            table = prediction_table(prediction, frame, as_names(keep))
        heading = heading_of(
            self._document.constants(), self._document.scoring.scorer, options, prediction
        )
        return like(X, table, orjson.loads(orjson.dumps(heading, vars)))

    def predict_proba(self, X: Data, **fields: Any) -> Floats:
        """A column for each of `classes_`. A row that can't be scored has NaN, with a warning."""
        return probability(self.decision_function(X, **fields)[:, None] * [-1, 1])

    def decision_function(self, X: Data, **fields: Any) -> Floats:
        """The logit of `classes_[1]`."""
        with engine(self.threads):
            prediction = self._predicted(X, fields)[2]
        warn(doubts_of(prediction))
        return self._sign * prediction.seen.logits

    def predict(self, X: Data, **fields: Any) -> Array:
        """The likelier class, as scikit-learn expects. `decide` can leave a row to a person."""
        with engine(self.threads):
            prediction = self._predicted(X, fields)[2]
        if prediction.unscored:
            message = next(doubts_of(prediction))["message"]
            raise RefusedError(
                f"{message}. Use decide(), or fit with missing='impute' or shapes='auto'"
            )
        warn(doubts_of(prediction))
        return np.asarray(self.classes_[(self._sign * prediction.seen.logits > 0).astype(int)])

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`."""
        truth, classes = np.ravel(y), self._fitted().scoring.classes
        if classes.are_merged:
            truth = (classes.signs(Coded.of(truth.tolist())) + 1) / 2
        return float(np.average(self.predict(X) == truth, weights=sample_weight))

    def summary(self) -> Model:
        """What `/fit` would reply. It prints as R's summary does."""
        identity = dict.fromkeys(["model_id", "name", "version"])
        return Model(identity | self._fitted().summary.model_dump(mode="json"))

    def effects(self) -> Result:
        return Result(effects_of(self._fitted()).model_dump(mode="json"))

    def sql(self, dialect: DialectName, table: str, keep: Sequence[str] = ()) -> str:
        if dialect not in DIALECTS:
            raise RefusedError(f"the dialects are {listed(DIALECTS)}")
        with engine(1):
            return sql_of(self._fitted().scoring, dialect, table, as_names(keep))

    def scorecard(self, **scale: float) -> Data:
        """As `Client.scorecard`."""
        with engine(1):
            return scorecard_frame(scorecard_of(self._fitted(), Scale(**scale)))

    def export(self) -> bytes:
        """The JSON document that the service stores. It holds no rows, and no pickle."""
        return self._fitted().model_dump_json().encode()

    @classmethod
    def from_export(cls, content: bytes | str) -> Self:
        with engine(1):
            document = opened(orjson.loads(content), LIMITS)
        options, classes = document.report.options, document.scoring.classes
        # A list of row values was recorded as a mere mark.
        model = cls(description=document.report.description)
        model.set_params(
            **{
                name: options[name]
                for name in model.get_params()
                if options.get(name) not in (None, ["…"])
            }
        )
        model._document, model._columns, model._is_by_name = (
            document,
            document.scoring.scorer.matrices[-1],
            True,
        )
        model.classes_ = np.sort([0, 1] if classes.are_merged else np.array(classes.labels))
        return model

    @property
    def n_features_in_(self) -> int:
        self._fitted()
        return self._fitted().scoring.reading.widths.get(MATRIX) or len(self._columns)

    @property
    def feature_names_in_(self) -> Array:
        if not (self._fitted() and self._is_by_name):
            raise AttributeError("the model was fitted on an array")
        return np.array(self._columns, object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: None) -> None:
        """SHAP takes the names away from its copy of a model."""
        if names is not None:
            raise AttributeError("the names are those of the fit, and can only be set to None")
        self._is_by_name = False

    @property
    def coef_(self) -> Floats:
        """A slope for each input, for `classes_[1]`, where that is the whole model."""
        return self._sign * slopes(self._fitted().scoring, self._columns)[None]

    @property
    def feature_importances_(self) -> Floats:
        return importances(self._fitted(), self._columns)

    @property
    def intercept_(self) -> Floats:
        scoring = self._fitted().scoring
        return self._sign * scoring.coefficients()[:1] * scoring.layout.intercept

    @property
    def _sign(self) -> int:
        """1 if the event is `classes_[1]`."""
        classes = self._fitted().scoring.classes
        if classes.are_merged:
            return 1
        return int(classes.sign_by_key()[class_key(self.classes_.tolist()[1])])

    def _fitted(self) -> Document:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("this Classifier is not fitted yet: call fit first")
        return self._document

    def _predicted(
        self, X: Data, fields: dict[str, Any]
    ) -> tuple[Frame, PredictOptions, Prediction]:
        scoring = self._fitted().scoring.scorer
        if not has_names(X):
            X = self._as_in_training(X)
            is_known = not is_sparse(X) or (X.ndim == 2 and MATRIX in scoring.reading.widths)
            if is_known and X.shape[1] != self.n_features_in_:
                raise RefusedError(
                    f"X has {X.shape[1]} features, but Classifier is expecting "
                    f"{self.n_features_in_} features as input"
                )
        table = as_table(X, self._columns)
        if (
            has_names(X)
            and not self._is_by_name
            and table.num_columns == len(self._columns)
            and not set(self._columns) <= set(table.column_names)
        ):
            table = table.rename_columns(self._columns)
        table, fields = with_role_columns(table, fields)
        options = ScoringOptions.model_validate(plain_values(fields))
        frame = arrow_frame(table, self._columns, ())
        data = scoring_data(frame, scoring, options, LIMITS)
        return frame, options, predict(scoring, data, options, self._document.usual_shares)

    def _as_in_training(self, X: Data) -> Data:
        """A matrix, sparse if the model takes one."""
        if self._document.scoring.layout.inputs.kinds != {MATRIX: "vectors"}:
            return as_matrix(X.toarray() if is_sparse(X) else X)
        from scipy.sparse import csr_array  # Slow to load.

        return X if is_sparse(X) else csr_array(as_matrix(X))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: vars(self).get(name) for name in _PARAMETERS}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise RefusedError(f"Classifier has no parameter {listed(sorted(unknown))}")
        self.__dict__.update(params)
        return self

    def __repr__(self) -> str:
        given = (
            f"{name}={value!r}" for name, value in self.get_params().items() if value is not None
        )
        return f"Classifier({', '.join(given)})"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the document, which every later release opens."""
        return vars(self) | ({"_document": self.export()} if self.__sklearn_is_fitted__() else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_document" in state:
            self._document = opened(orjson.loads(state["_document"]))

    def __sklearn_is_fitted__(self) -> bool:
        return "_document" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.string = tags.input_tags.sparse = True
        tags.input_tags.allow_nan = bool(self.shapes) or self.missing == "impute"
        return tags
