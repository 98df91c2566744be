"""Other libraries' plain fits. Each takes a tolerance, and gives `Data.logits`."""

from functools import partial
from typing import Any

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression

from benchmarks.data import Data
from benchmarks.harness import Tunable
from logitd.core.arrays import Floats


def fitted(data: Data, estimator: Any, scale: bool = False) -> Floats:
    if not scale:
        estimator.fit(data.X, data.y)
        return data.logits(estimator.intercept_, estimator.coef_)
    mean = data.X.mean(axis=0)
    scaled = data.X - mean
    deviation = np.sqrt(np.einsum("ij,ij->j", scaled, scaled) / len(scaled))
    scaled /= deviation
    slopes = np.ravel(estimator.fit(scaled, data.y).coef_) / deviation
    return data.logits(estimator.intercept_ - mean @ slopes, slopes)


def scikit(solver: str, tolerance: float, **options: Any) -> Any:
    return LogisticRegression(
        solver=solver, tol=tolerance, max_iter=5_000, **({"alpha": 0} | options)
    )


def glum(tolerance: float, **options: Any) -> Any:
    return GeneralizedLinearRegressor(
        family="binomial", gradient_tol=tolerance, **({"alpha": 0} | options)
    )


def scikit_fits(data: Data) -> dict[str, Tunable]:
    return {
        "scikit-learn newton-cholesky": lambda tol: fitted(data, scikit("newton-cholesky", tol)),
        "scikit-learn lbfgs": lambda tol: fitted(data, scikit("lbfgs", tol), scale=True),
    }


def _statsmodels(data: Data, design: Floats, tolerance: float) -> Floats:
    found = sm.Logit(data.y, design, check_rank=False).fit(disp=False, tol=tolerance).params
    return data.logits(found[0], found[1:])


def plain_fits(data: Data) -> dict[str, Tunable]:
    return scikit_fits(data) | {
        "glum": lambda tol: fitted(data, glum(tol)),
        "statsmodels": partial(_statsmodels, data, sm.add_constant(data.X)),
    }
