"""The share of rows decided under a certificate, beside MAPIE's risk control on the same draws."""

from typing import NamedTuple

import numpy as np
from mapie.risk_control import BinaryClassificationController, FWERFixedSequenceTesting

from benchmarks.data import Data
from benchmarks.harness import header, verdict
from logitd.core.arrays import Floats, Mask
from logitd.core.data.outcome import training_rows
from logitd.core.data.reading import TrainingData
from logitd.core.data.splits import calibration_split
from logitd.core.data.table import Table
from logitd.core.limits import Limits
from logitd.core.options import FitOptions
from logitd.core.solvers.likelihood import probability
from logitd.core.thresholds.bands import LABELS
from logitd.core.thresholds.calibration import fit_with_thresholds

_DRAWS, _ROWS, _CONFIDENCE = 40, 4_000, 0.9
_GRIDS = {
    "default grid": np.linspace(0, 0.99, 100),
    "20 cuts": np.linspace(0.5, 0.975, 20),
    "10 cuts": np.linspace(0.5, 0.95, 10),
}
_RECALL_GRIDS = {
    "default grid": _GRIDS["default grid"],
    "100 cuts on the log scale": np.geomspace(1e-4, 0.5, 100),
    "20 cuts on the log scale": np.geomspace(1e-4, 0.5, 20),
}
_METHODS = ("bonferroni_holm", "fixed_sequence", "five starts", "split_fixed_sequence")


class _Risk(NamedTuple):
    name: str
    target: float
    confidence: float


def _population(rows: int, seed: int, strength: float, intercept: float) -> Data:
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, 10))
    chances = probability(X.sum(axis=1) * strength / 10**0.5 + intercept)
    return Data(X, (random.random(rows) < chances).astype(float))


def _mapie_cut(
    chances: Floats, y: Floats, aside: Mask, risk: _Risk, grid: Floats, method: str
) -> float:
    """A cut for the label positive. The other is the same with the classes swapped."""
    controller = BinaryClassificationController(
        lambda scores: np.column_stack([1 - np.ravel(scores), np.ravel(scores)]),
        risk.name,
        1 - risk.target,
        risk.confidence,
        list_predict_params=grid,
        fwer_method=FWERFixedSequenceTesting(5) if method == "five starts" else method,
    )
    if method == "split_fixed_sequence":
        controller.learn_fixed_sequence_order(chances[~aside, None], y[~aside])
    try:
        best = controller.calibrate(chances[aside, None], y[aside]).best_predict_param
    except ValueError:  # Fixed sequences refuse a risk that is not monotone.
        return np.inf
    return np.inf if best is None else float(best)


def _compare(title: str, strength: float, intercept: float, rows: int, **targets: float) -> None:
    everyone = _population(50_000, 0, strength, intercept)
    wish = {"max_error": targets, "confidence": _CONFIDENCE}
    options = FitOptions.model_validate({"thresholds": wish, "calibration_share": 0.5})
    ours: list[float] = []
    theirs: dict[str, list[float]] = {}
    for seed in range(1, _DRAWS + 1):
        data = _population(rows, seed, strength, intercept)
        samples = training_rows(TrainingData(data.dataset().partitioned()), options).parts
        thresholded = fit_with_thresholds(samples, options, Limits())
        held_out = samples.derive(calibration_split(samples, 0.5, options.seed).held_out)
        aside = np.isin(np.arange(rows), held_out.gather(lambda rows: rows.positions))
        seen, future = (
            probability(thresholded.fit.predictor.score(Table.of(data.names, each.X), None).logits)
            for each in (data, everyone)
        )
        labels = thresholded.rule.labels(future, None, {})
        ours.append(float(np.mean(labels != LABELS.index("undecided"))))
        for name, grid in (_RECALL_GRIDS if "missed" in targets else _GRIDS).items():
            for method in _METHODS:
                up, down = _mapie_band(seen, data.y, aside, targets, grid, method)
                share = float(np.mean((future >= up) | (future <= down)))
                theirs.setdefault(f"{method}, {name}", []).append(share)
    shares = {name: float(np.mean(found)) for name, found in theirs.items()}
    own, title = float(np.mean(ours)), f"Logit {intercept:g} ± {strength:g}, {title}"
    best, default = max(shares, key=shares.__getitem__), next(iter(shares))
    for path, set_up, share in ((title, best, shares[best]), ("", "its defaults", shares[default])):
        against = f"MAPIE ({set_up}): {share:.1%}"
        verdict(path, f"{own:.1%}", against, own / share if share else np.inf)


def _mapie_band(
    chances: Floats, y: Floats, aside: Mask, targets: dict[str, float], grid: Floats, method: str
) -> tuple[float, float]:
    if "missed" in targets:
        recall = _Risk("recall", targets["missed"], _CONFIDENCE)
        cut = _mapie_cut(chances, y, aside, recall, grid, method)
        return np.inf, cut if cut < np.inf else -np.inf
    up, down = (_Risk("precision", target, (1 + _CONFIDENCE) / 2) for target in targets.values())
    return (
        _mapie_cut(chances, y, aside, up, grid, method),
        1 - _mapie_cut(1 - chances, 1 - y, aside, down, grid, method),
    )


def run() -> None:
    header()
    for strength, intercept, up, down in (
        (1.6, -1.2, 0.2, 0.05),
        (2.5, -1.5, 0.1, 0.05),
        (2, 0, 0.05, 0.05),
    ):
        title = f"targets {up:.0%} and {down:.0%}"
        _compare(title, strength, intercept, _ROWS, among_positive=up, among_negative=down)
    _compare("2% missed", 1.6, -1.2, _ROWS, missed=0.02)
    _compare("5% missed, 40k rows", 2, -7, 10 * _ROWS, missed=0.05)
