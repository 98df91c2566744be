"""Seeded inputs, and logitd's core as the benchmarks call it."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from logitd.core.arrays import Floats
from logitd.core.data.outcome import training_rows
from logitd.core.data.reading import TrainingData
from logitd.core.data.table import Dataset, Table
from logitd.core.estimators.linear import fit_linear
from logitd.core.features.model_frame import model_frame
from logitd.core.inference.covariance import covariance_of, standard_errors
from logitd.core.limits import Limits
from logitd.core.options import FitOptions
from logitd.core.solvers.likelihood import probability


@dataclass
class Data:
    X: Floats
    y: Floats

    def __post_init__(self) -> None:
        self.names = [f"x{i + 1}" for i in range(self.X.shape[1])]
        self._probe = self.X[:: max(len(self.X) // 200, 1)]

    def __str__(self) -> str:
        return f"{size(len(self.X))}×{self.X.shape[1]}"

    def logits(self, intercept: Any, slopes: Any) -> Floats:
        """Some rows' logits: an answer that can be compared whatever the units."""
        return np.asarray(self._probe @ np.ravel(slopes) + np.ravel(intercept)[0])

    def dataset(self) -> Dataset:
        return Dataset(Table.of(self.names, self.X), {"y": self.y})

    def frame(self) -> Any:
        return pd.DataFrame(self.X, columns=self.names).assign(y=self.y.astype(int))

    def fitted(self, **options: Any) -> Floats:
        coefficients = core_fit(self.dataset(), FitOptions(**options))
        return self.logits(coefficients[0], coefficients[1:])


def size(rows: int) -> str:
    return f"{rows / 1e6:g}M" if rows >= 1e6 else f"{rows / 1e3:g}k" if rows >= 1e3 else str(rows)


def correlated(rows: int, columns: int, intercept: float = -0.7, part: int = 0) -> Data:
    """Correlated columns, in units that span five orders of magnitude and are not centred."""
    model, draws = np.random.default_rng([1, columns]), np.random.default_rng([2, rows, part])
    latent = draws.standard_normal((rows, columns))
    latent[:, 1:] += 0.6 * latent[:, :-1]
    latent += 0.6 * draws.standard_normal((rows, 1))
    logit = latent @ model.normal(0, 1.2 / columns**0.5, columns) + intercept
    latent += model.uniform(-5, 5, columns)
    latent *= 10 ** model.uniform(-2, 3, columns)
    return Data(latent, (draws.random(rows) < probability(logit)).astype(float))


def categorical(rows: int, numbers: int, levels: list[int]) -> Any:
    """A data frame with unevenly common levels, and the outcome in `y`."""
    random, base = np.random.default_rng([3, rows]), correlated(rows, numbers)
    frame, logit = base.frame(), base.y - 1.3
    for i, count in enumerate(levels):
        shares = 1 / np.arange(3, count + 3)
        codes = random.choice(count, rows, p=shares / shares.sum())
        frame[f"c{i}"] = pd.Categorical.from_codes(codes, [f"v{k:03}" for k in range(count)])
        logit = logit + random.normal(0, 0.3, count)[codes]
    return frame.assign(y=(random.random(rows) < probability(logit)).astype(int))


def census() -> Any:
    """As many rows, numbers and levels as the Adult census table has."""
    return categorical(32_500, 6, [9, 16, 7, 15, 6, 5, 2, 42])


def core_fit(data: Dataset, options: FitOptions) -> Floats:
    """From labels to coefficients and standard errors, with the checks of rank and separation."""
    parts = training_rows(TrainingData(data.partitioned()), options).parts
    result = fit_linear(model_frame(parts, options, Limits()))
    assert result.estimate.converged
    if (covariance := covariance_of(result)) is not None:
        standard_errors(covariance, result.estimate.scaling)
    return result.predictor.scaling.unscaled(result.predictor.coef)[result.layout.columns]


def arrow_stream(frame: Any) -> bytes:
    table, sink = pa.Table.from_pandas(frame, preserve_index=False), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema.remove_metadata()) as writer:
        writer.write_table(table)
    return sink.getvalue()
