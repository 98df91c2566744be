"""The share of rows decided under a certificate, beside MAPIE's risk control on the same draws."""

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
from logitd.core.thresholds.calibration import fit_with_thresholds

_DRAWS, _ROWS, _CONFIDENCE = 40, 4_000, 0.9
_GRIDS = {
    "default grid": np.linspace(0, 0.99, 100),
    "20 cuts": np.linspace(0.5, 0.975, 20),
    "10 cuts": np.linspace(0.5, 0.95, 10),
}
_METHODS = ("bonferroni_holm", "fixed_sequence", "five starts", "split_fixed_sequence")


def _population(rows: int, seed: int, strength: float, intercept: float) -> Data:
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, 10))
    chances = probability(X.sum(axis=1) * strength / 10**0.5 + intercept)
    return Data(X, (random.random(rows) < chances).astype(float))


def _mapie_cut(
    chances: Floats, y: Floats, aside: Mask, target: float, grid: Floats, method: str
) -> float:
    """One side, as precision. The other is the same with the classes swapped."""
    controller = BinaryClassificationController(
        lambda scores: np.column_stack([1 - np.ravel(scores), np.ravel(scores)]),
        "precision",
        1 - target,
        (1 + _CONFIDENCE) / 2,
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


def _compare(strength: float, intercept: float, positive: float, negative: float) -> None:
    everyone = _population(50_000, 0, strength, intercept)
    wish = {
        "max_error": {"among_positive": positive, "among_negative": negative},
        "confidence": _CONFIDENCE,
    }
    options = FitOptions.model_validate({"thresholds": wish, "calibration_share": 0.5})
    ours: list[float] = []
    theirs: dict[str, list[float]] = {}
    for seed in range(1, _DRAWS + 1):
        data = _population(_ROWS, seed, strength, intercept)
        samples = training_rows(TrainingData(data.dataset().partitioned()), options).parts
        thresholded = fit_with_thresholds(samples, options, Limits())
        held_out = samples.derive(calibration_split(samples, 0.5, options.seed).held_out)
        aside = np.isin(np.arange(_ROWS), held_out.gather(lambda rows: rows.positions))
        seen, future = (
            probability(thresholded.fit.predictor.score(Table.of(data.names, each.X), None).logits)
            for each in (data, everyone)
        )
        ours.append(
            float(
                np.mean(
                    (future >= (thresholded.band.up or 2)) | (future < (thresholded.band.down or 0))
                )
            )
        )
        for name, grid in _GRIDS.items():
            for method in _METHODS:
                up = _mapie_cut(seen, data.y, aside, positive, grid, method)
                down = 1 - _mapie_cut(1 - seen, 1 - data.y, aside, negative, grid, method)
                theirs.setdefault(f"{method}, {name}", []).append(
                    float(np.mean((future >= up) | (future <= down)))
                )
    shares = {name: float(np.mean(found)) for name, found in theirs.items()}
    own = float(np.mean(ours))
    title = f"Logit {intercept:g} ± {strength:g}, targets {positive:.0%} and {negative:.0%}"
    best, default = max(shares, key=shares.__getitem__), next(iter(shares))
    for path, set_up, share in ((title, best, shares[best]), ("", "its defaults", shares[default])):
        against = f"MAPIE ({set_up}): {share:.1%}"
        verdict(path, f"{own:.1%}", against, own / share if share else np.inf)


def run() -> None:
    header()
    _compare(1.6, -1.2, 0.2, 0.05)
    _compare(2.5, -1.5, 0.1, 0.05)
    _compare(2.0, 0.0, 0.05, 0.05)
