"""Firth's estimate and the penalties, in one process."""

import shutil
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from firthmodels import FirthLogisticRegression
from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

from benchmarks import peers
from benchmarks.data import Data, correlated
from benchmarks.harness import (
    Tunable,
    agree,
    duration,
    header,
    medians,
    on_best_settings,
    race,
    row,
    timed,
    verdict,
)
from logitd.core.arrays import Floats
from logitd.core.data.reading import TrainingData
from logitd.core.evaluation.crossval import cross_validate
from logitd.core.limits import Limits
from logitd.core.model.train import train
from logitd.core.options import CvOptions, FitOptions

_STRENGTH = 0.002
_GLMNET = """
suppressMessages(library(glmnet))
table <- matrix(readBin("{path}", "double", {cells}), nrow = {rows}, byrow = TRUE)
x <- table[, -(1:2)]; y <- table[, 1]; folds <- table[, 2] + 1
for (type in c("Newton", "modified.Newton")) {{
  seconds <- system.time(
    fit <- cv.glmnet(x, y, family = "binomial", foldid = folds, type.logistic = type)
  )
  cat(seconds[["elapsed"]], min(fit$cvm) / 2, "\\n")
}}
"""


def _firth(data: Data) -> None:
    ours = partial(data.fitted, penalty="firth")
    race(f"Firth, {data}", ours, {"its own plain fit": data.fitted})

    def theirs(backend: str, tolerance: float) -> Floats:
        return peers.fitted(
            data, FirthLogisticRegression(backend=backend, gtol=tolerance, xtol=tolerance)
        )

    backends: dict[str, Tunable] = {
        f"firthmodels {b}": partial(theirs, b) for b in ("numba", "numpy")
    }
    race(f"Firth, {data}", ours, on_best_settings(backends, ours()))


def _penalty(data: Data, l1_ratio: int) -> None:
    def scikit(solver: str, tolerance: float) -> object:
        return peers.scikit(solver, tolerance, alpha=_STRENGTH * len(data.y), l1_ratio=l1_ratio)

    def skglm(tolerance: float) -> object:
        solver = solvers.ProxNewton(tol=tolerance, max_iter=100)
        return GeneralizedLinearEstimator(
            datafits.Logistic(), penalties.L1_plus_L2(_STRENGTH, l1_ratio), solver
        )

    makers = {"glum": partial(peers.glum, alpha=_STRENGTH, l1_ratio=l1_ratio), "skglm": skglm} | {
        f"scikit-learn {solver}": partial(scikit, solver)
        for solver in (["saga"] if l1_ratio else ["newton-cholesky", "lbfgs"])
    }
    tunable: dict[str, Tunable] = {
        name: partial(lambda make, tol: peers.fitted(data, make(tol), scale=True), make)
        for name, make in makers.items()
    }
    ours = partial(data.fitted, penalty={"strength": _STRENGTH, "l1_ratio": l1_ratio})
    race(f"{'Lasso' if l1_ratio else 'Ridge'}, {data}", ours, on_best_settings(tunable, ours()))


def _path(data: Data) -> None:
    title = f"Lasso path with 5-fold CV, {data}"
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(glmnet)"], capture_output=True).returncode
    ):
        return row(title, "", "skipped: needs R with glmnet", "")
    options = FitOptions.model_validate({"penalty": {"strength": "cv", "l1_ratio": 1}})
    ours = partial(train, TrainingData(data.dataset().partitioned()), options, Limits())
    penalty = ours().summary.penalty
    assert penalty and penalty.path
    # The same seed gives /cv the folds that the path used.
    folds = cross_validate(
        TrainingData(data.dataset().partitioned()), CvOptions(predictions=True), Limits()
    ).fold_ids
    own, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        table, path = np.column_stack([data.y, np.array(folds), data.X]), Path(folder, "table")
        table.tofile(path)
        script = _GLMNET.format(path=path, cells=table.size, rows=len(table))
        for _ in range(3):
            own.append(timed(ours))
            results = np.loadtxt(
                subprocess.check_output(["Rscript", "-e", script], text=True).splitlines()
            )
            agree(min(penalty.path.log_loss), results[:, 1], 1e-4)
            theirs.append(results[:, 0].min())
    seconds, peer = statistics.median(own), statistics.median(theirs)
    return verdict(title, duration(seconds), f"cv.glmnet: {duration(peer)}", peer / seconds)


def _profile() -> None:
    options = FitOptions(ci="profile")
    narrow, wide = (correlated(20_000, columns) for columns in (10, 100))
    fits = {
        str(data): partial(train, TrainingData(data.dataset().partitioned()), options, Limits())
        for data in (narrow, wide)
    }
    short, long = medians(fits, 3).values()
    row(
        f"Profile intervals, {wide}",
        duration(long),
        f"{narrow}: {duration(short)}",
        f"{long / short:.1f}x the time",
    )


def run() -> None:
    header()
    data = correlated(100_000, 20)
    _firth(data)
    for each in (data, correlated(50_000, 200)):
        _penalty(each, l1_ratio=1)
        _penalty(each, l1_ratio=0)
    _path(data)
    _profile()
