import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from scipy.special import expit

from logitd.core.data.reading import TrainingData
from logitd.core.data.roles import ROLES
from logitd.core.data.table import Coded, Dataset, Table
from logitd.core.evaluation.crossval import cross_validate
from logitd.core.limits import Limits
from logitd.core.model.predict import predict
from logitd.core.model.train import train
from logitd.core.options import CvOptions, FitOptions, PredictOptions
from logitd.core.thresholds.bands import LABELS


def dataset(X, y=None, **roles):
    """`X` is a matrix, or columns by name, of which those with text are categories."""
    roles = {
        name: np.asarray(values, float)
        for name, values in (roles | {"y": y}).items()
        if values is not None
    }
    if not isinstance(X, dict):
        X = np.asarray(X, float)
        return Dataset(Table.of([f"x{i + 1}" for i in range(X.shape[1])], X), roles)
    texts = {
        name: Coded.of(np.asarray(cells, object))
        for name, cells in X.items()
        if any(isinstance(cell, str) for cell in cells)
    }
    rows = len(next(iter(X.values())))
    numbers = np.array([cells for name, cells in X.items() if name not in texts], float)
    return Dataset(Table.of(list(X), numbers.reshape(-1, rows).T, texts), roles)


def _run(work, schema, X, y, options):
    roles = {role: options.pop(role) for role in ROLES if role in options}
    return work(TrainingData(dataset(X, y, **roles).partitioned()), schema(**options), Limits())


def fit(X, y, **options):
    return _run(train, FitOptions, X, y, options)


def cv(X, y, **options):
    return _run(cross_validate, CvOptions, X, y, options)


def prediction(model, X, y=None, **options):
    roles = {role: options.pop(role) for role in ROLES if role in options}
    return predict(
        model.scoring.scorer, dataset(X, y, **roles), PredictOptions(**options), model.usual_shares
    )


def probabilities(model, X, **options):
    return prediction(model, X, **options).probabilities


def labels(model, X, **options):
    return [LABELS[code] for code in prediction(model, X, **options).labels]


def message(result, code):
    return " ".join(
        n.message for n in getattr(result, "summary", result).warnings if n.code == code
    )


def coefficients(model):
    return np.array(list(model.summary.coefficients.values()), float)


def errors(model):
    return np.array([each.std_error for each in model.summary.inference.values()])


def codes(result):
    return {notice.code for notice in getattr(result, "summary", result).warnings}


def simulate(rows, columns, seed=0, strength=1.0, intercept=-0.5):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns)) + 0.5 * random.standard_normal((rows, 1))
    logit = intercept + strength * X @ random.standard_normal(columns) / columns**0.5
    return X, (random.random(rows) < expit(logit)).astype(float)


@st.composite
def problems(draw):
    """Small problems, of which about half are separated."""
    rows, columns = draw(st.integers(20, 80)), draw(st.integers(1, 5))
    X, y = simulate(rows, columns, draw(st.integers(0, 10**6)), draw(st.sampled_from([1, 4, 30])))
    assume(5 <= y.sum() <= rows - 5)
    return X, y


penalties = st.sampled_from(
    ["auto", "firth", {"strength": 0.02}, {"strength": 0.01, "l1_ratio": 1}]
)
