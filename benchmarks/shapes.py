"""Learned shapes, against boosting, mgcv and scorecards: held-out loss, and the time of one fit."""

import math
import os
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from optbinning import BinningProcess
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from statsmodels.datasets import anes96, fair, randhie

from benchmarks.data import size
from benchmarks.harness import duration, header, row, timed, verdict
from logitd.core.arrays import Floats
from logitd.core.data.reading import TrainingData
from logitd.core.data.table import Dataset, Table
from logitd.core.limits import Limits
from logitd.core.model.train import train
from logitd.core.options import FitOptions
from logitd.core.solvers.likelihood import probability

#: Fits on the training rows, and returns what scores new ones.
Learner = Callable[[Floats, Floats], Callable[[Floats], Floats]]
_LIGHTGBM = {"objective": "binary", "num_leaves": 15, "learning_rate": 0.05, "verbose": -1}
_BAM = """
suppressMessages(library(mgcv)); d <- read.csv("{path}"); test <- d$test == 1
terms <- sapply(setdiff(names(d), c("y", "test")), function(name) {{
  k <- min(10, length(unique(d[[name]][!test])))
  if (k < 4) name else sprintf("s(%s, k = %d, bs = 'cr')", name, k)
}})
formula <- reformulate(terms, "y")
fit <- function() bam(formula, binomial, d[!test, ], discrete = TRUE, nthreads = {threads})
seconds <- min(replicate(2, system.time(model <<- fit())[["elapsed"]]))
cat(seconds, predict(model, d[test, ], type = "response"), sep = "\n")
"""


def generated(rows: int, columns: int = 20) -> tuple[Floats, Floats]:
    """Curves, a step, slopes, pairs and useless columns. Two columns are skewed."""
    random = np.random.default_rng([4, columns])
    X = random.standard_normal((rows, columns))
    X[:, 1] = 0.6 * X[:, 0] + 0.8 * X[:, 1]
    logit = np.sin(2 * X[:, 0]) + 0.4 * X[:, 1] ** 2 + (X[:, 2] > 0.5) + 0.3 * X[:, 3:8].sum(axis=1)
    logit += 0.5 * X[:, 4] * X[:, 5] + (X[:, 6] > 0) * (X[:, 7] > 1) - 1.5
    X[:, 2:4] = np.exp(X[:, 2:4])
    return X, (random.random(rows) < probability(logit)).astype(float)


def _tables() -> Iterator[tuple[str, Floats, Floats]]:
    yield "generated", *generated(30_000)
    yield "generated", *generated(4_000, 10)
    cancer = datasets.load_breast_cancer()
    yield "breast cancer", cancer.data, cancer.target
    for name, source, outcome in (
        ("affairs", fair, "affairs"),
        ("doctor visits", randhie, "mdvis"),
        ("votes", anes96, "vote"),
    ):
        table = source.load_pandas().data
        yield (
            name,
            table.drop(columns=outcome).to_numpy(float),
            (table[outcome] > 0).to_numpy(float),
        )


def _logitd(X: Floats, y: Floats, **shapes: Any) -> Callable[[Floats], Floats]:
    names = [f"x{i}" for i in range(X.shape[1])]
    data = TrainingData(Dataset(Table.of(names, X), {"y": y.astype(float)}).partitioned())
    predictor = train(
        data, FitOptions.model_validate({"shapes": shapes}), Limits()
    ).scoring.predictor
    return lambda new: probability(predictor.score(Table.of(names, new), None).logits)


def _lightgbm(X: Floats, y: Floats) -> Callable[[Floats], Floats]:
    stop = lightgbm.early_stopping(50, verbose=False)
    losses = lightgbm.cv(_LIGHTGBM, lightgbm.Dataset(X, y), 3_000, nfold=5, callbacks=[stop])
    model = lightgbm.train(
        _LIGHTGBM, lightgbm.Dataset(X, y), np.size(np.asarray(losses["valid binary_logloss-mean"]))
    )
    return lambda new: np.asarray(model.predict(new))


def _ebm(X: Floats, y: Floats) -> Callable[[Floats], Floats]:
    # Its default leaves one core idle, which here would be half of them.
    model = ExplainableBoostingClassifier(n_jobs=-1).fit(X, y)
    return lambda new: np.asarray(model.predict_proba(new)[:, 1])


@dataclass
class _Trial:
    """One table, with a quarter of its rows held out."""

    X: Floats
    y: Floats

    def __post_init__(self) -> None:
        self.test = np.random.default_rng(0).permutation(len(self.y)) % 4 == 0

    def of(self, learner: Learner, repeats: int = 1) -> tuple[float, Floats]:
        """The best time, and the held-out probabilities."""
        X, y, models = self.X[~self.test], self.y[~self.test], []
        seconds = min(timed(lambda: models.append(learner(X, y))) for _ in range(repeats))
        return seconds, models[0](self.X[self.test])

    def loss(self, chances: Floats) -> float:
        return float(log_loss(self.y[self.test], chances))

    def of_bam(self) -> tuple[float, Floats]:
        with tempfile.TemporaryDirectory() as folder:
            table = (
                pd.DataFrame(self.X).add_prefix("x").assign(y=self.y, test=self.test.astype(int))
            )
            table.to_csv(path := Path(folder, "table.csv"), index=False)
            commands = (
                ["Rscript", "-e", _BAM.format(path=path, threads=threads)]
                for threads in {1, os.cpu_count()}
            )
            runs = [
                np.array(subprocess.check_output(each, stderr=subprocess.DEVNULL).split(), float)
                for each in commands
            ]
        return min(float(run[0]) for run in runs), runs[0][1:]

    def scorecard_aucs(self) -> list[float]:
        """At most 6 bins, monotone the way that each column leans, and no pairs."""
        names = [f"x{i}" for i in range(self.X.shape[1])]

        def optbinning(X: Floats, y: Floats) -> Callable[[Floats], Floats]:
            bins = BinningProcess(
                names,
                max_n_bins=6,
                binning_fit_params={name: {"monotonic_trend": "auto_asc_desc"} for name in names},
                selection_criteria={"iv": {"strategy": "highest", "top": 10}},
            )
            model = LogisticRegression(max_iter=1_000).fit(bins.fit_transform(X, y), y)
            return lambda new: np.asarray(model.predict_proba(bins.transform(new))[:, 1])

        ours = partial(_logitd, max_bins=6, monotone="auto", max_columns=10)
        return [roc_auc_score(self.y[self.test], self.of(each)[1]) for each in (ours, optbinning)]


def _tables_against_peers() -> None:
    header("Table", "logitd", "Against", "Their time over ours", "Our loss over theirs")
    ratios: dict[str, list[tuple[float, float]]] = defaultdict(list)
    aucs = []
    for name, X, y in _tables():
        trial = _Trial(X, y)
        ours = trial.of(_logitd, 3)
        races = {"EBM": (ours, trial.of(_ebm)), "LightGBM": (ours, trial.of(_lightgbm, 2))}
        # bam takes minutes where columns are many and rows few.
        if shutil.which("Rscript") and len(X) > 50 * X.shape[1]:
            races["bam, and no pairs"] = trial.of(partial(_logitd, pairs=0), 3), trial.of_bam()
        for peer, (own, theirs) in races.items():
            ratios[peer].append(
                found := (theirs[0] / own[0], trial.loss(own[1]) / trial.loss(theirs[1]))
            )
            row(
                f"{name}, {size(len(X))}×{X.shape[1]}",
                duration(own[0]),
                f"{peer}: {duration(theirs[0])}",
                f"{found[0]:.1f}x",
                f"{found[1]:.3f}",
            )
        aucs.append(trial.scorecard_aucs())
    for peer, pairs in ratios.items():
        speed, loss = map(geometric_mean, zip(*pairs, strict=True))
        row("Geometric mean", "", peer, f"{speed:.1f}x", f"{loss:.3f}")
    print(
        "\nScorecard's mean held-out AUC: logitd {:.4f}, optbinning {:.4f}\n".format(
            *np.mean(aucs, axis=0)
        )
    )


def _large() -> None:
    X, y = generated(1_200_000)
    known, classes, new, outcomes = X[:1_000_000], y[:1_000_000], X[1_000_000:], y[1_000_000:]
    models = []
    tenth = timed(partial(_logitd, X[:100_000], y[:100_000]))
    seconds = timed(lambda: models.append(_logitd(known, classes)))
    loss, started = log_loss(outcomes, models[0](new)), time.perf_counter()
    booster = lightgbm.Booster(_LIGHTGBM | {"learning_rate": 0.1}, lightgbm.Dataset(known, classes))
    spent, best = time.perf_counter() - started, math.inf
    # More rounds, until it is as good or stops improving. Only the training is timed.
    while best > loss:
        spent += timed(lambda: [booster.update() for _ in range(100)])
        if (found := log_loss(outcomes, booster.predict(new))) >= best:
            break
        best = found
    header()
    verdict(
        f"Fit, 1M×20, loss {loss:.4f}",
        duration(seconds),
        f"LightGBM, loss {best:.4f}: {duration(spent)}",
        spent / seconds,
    )
    row(
        "Ten times the rows",
        duration(seconds),
        f"100k×20: {duration(tenth)}",
        f"{seconds / tenth:.1f}x the time",
    )
    tracemalloc.start()
    _logitd(known, classes)
    peak = tracemalloc.get_traced_memory()[1] + known.nbytes
    tracemalloc.stop()
    row(
        "Peak memory with the data, 1M×20",
        f"{peak / 1e6:.0f} MB",
        f"the data: {known.nbytes / 1e6:.0f} MB",
        f"{peak / known.nbytes:.2f}x",
    )


def run() -> None:
    _tables_against_peers()
    _large()
