"""The core's fit and cross-validation, in one process."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import peers
from benchmarks.data import Data, categorical, census, core_fit, correlated, size
from benchmarks.harness import Tunable, header, on_best_settings, race
from logitd.core.arrays import Floats
from logitd.core.data.reading import TrainingData
from logitd.core.data.table import Dataset, Table
from logitd.core.evaluation.crossval import CrossValidation, cross_validate
from logitd.core.limits import Limits
from logitd.core.options import CvOptions, FitOptions


def _fit(data: Data, note: str = "") -> None:
    race(f"Fit, {data}{note}", data.fitted, on_best_settings(peers.plain_fits(data), data.fitted()))


def _cv(data: Data) -> None:
    def ours(predictions: bool = False) -> CrossValidation:
        return cross_validate(
            TrainingData(data.dataset().partitioned()), CvOptions(predictions=predictions), Limits()
        )

    result = ours(predictions=True)
    folds = PredefinedSplit(result.fold_ids)

    def theirs(solver: str, tolerance: float) -> Floats:
        model = make_pipeline(
            *[StandardScaler()] * (solver == "lbfgs"), peers.scikit(solver, tolerance)
        )
        chances = cross_val_predict(model, data.X, data.y, cv=folds, method="predict_proba")[:, 1]
        for metric in (metrics.roc_auc_score, metrics.log_loss, metrics.brier_score_loss):
            metric(data.y, chances)
        metrics.confusion_matrix(data.y, np.digitize(chances, [0.1, 0.9]))
        return np.asarray(chances)

    tunable: dict[str, Tunable] = {
        f"scikit-learn {s}": partial(theirs, s) for s in ("newton-cholesky", "lbfgs")
    }
    race(f"5-fold CV, {data}", ours, on_best_settings(tunable, np.array(result.probabilities)), 3)


def _categories(frame: Any, note: str) -> None:
    features, y = frame.drop(columns="y"), frame["y"].to_numpy(float)
    texts = features.select_dtypes("category")

    def ours() -> Floats:
        codes = np.array([texts[name].cat.codes for name in texts], np.intp)
        levels = {name: list(texts[name].cat.categories) for name in texts}
        table = Table(list(features), features.select_dtypes("number").to_numpy(), codes, levels)
        return core_fit(Dataset(table, {"y": y}), FitOptions())

    def glum(tolerance: float) -> Floats:
        model = peers.glum(tolerance, drop_first=True).fit(features, y)
        return np.append(model.intercept_, model.coef_)

    race(f"Fit, {size(len(frame))} rows, {note}", ours, on_best_settings({"glum": glum}, ours()), 5)


def run() -> None:
    header()
    for shape in (
        (100, 4),
        (1_000, 10),
        (100_000, 20),
        (1_000_000, 20),
        (100_000, 100),
        (20_000, 500),
    ):
        _fit(correlated(*shape))
    _fit(correlated(500_000, 12, intercept=-7), ", rare events")
    data = correlated(300_000, 30)
    order = np.lexsort((data.X[:, 0], data.y))
    _fit(Data(data.X[order], data.y[order]), ", sorted rows")
    for rows in (100_000, 1_000_000):
        _cv(correlated(rows, 20))
    _categories(census(), "6 numbers and 8 categories")
    _categories(categorical(1_000_000, 5, [500]), "5 numbers and 500 levels")
