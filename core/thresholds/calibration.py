"""A fit together with its thresholds. /fit and every fold of /cv go through here."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from logitd.core import progress
from logitd.core.arrays import Floats
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows
from logitd.core.data.splits import Fold, calibration_split, folds_of, key_names, one_of_each_group
from logitd.core.data.table import Table
from logitd.core.errors import InputError, blamed_on
from logitd.core.estimators.elastic_net import INNER_FOLDS
from logitd.core.estimators.fit import Fit, fit
from logitd.core.inference.diagnostics import fit_notices
from logitd.core.limits import Limits
from logitd.core.options import Band, ByError, ElasticNet, FitOptions
from logitd.core.schema import Notice
from logitd.core.solvers.likelihood import probability
from logitd.core.thresholds.bands import fixed_band
from logitd.core.thresholds.certificate import Certificate, Scored, certify

_CALIBRATION_SHARE = 0.3


@dataclass(slots=True)
class Thresholded:
    fit: Fit
    band: Band
    certificate: Certificate | None = None
    #: Rows kept from the fit, to certify on.
    set_aside: int = 0

    def notices(self) -> Iterator[Notice]:
        yield from fit_notices(self.fit)
        for name in ("positive", "negative"):
            side = getattr(self.certificate, name, None)
            if side and side.target and not side.certified:
                message = f"no row will be labelled {name}: {side.reason}"
                yield Notice(code=f"{name}_not_certified", message=message)


def fit_with_thresholds(
    parts: Partitions[Rows[Table]], options: FitOptions, limits: Limits
) -> Thresholded:
    wish = options.thresholds
    if not isinstance(wish, ByError):
        return Thresholded(fit(parts, options, limits), fixed_band(wish))
    _refuse_dependent_rows(parts)
    share = wish.calibration_share or options.calibration_share or _CALIBRATION_SHARE
    split = calibration_split(parts, share, options.seed)
    training, calibration = parts.derive(split.training), parts.derive(split.held_out)
    with progress.stage(0, 0.2), blamed_on("with the calibration rows set aside"):
        # This model is the one served: a refit on all rows would void the certificate.
        served = fit(training, options, limits)
    with progress.stage(0.2, 1):
        planning = _out_of_fold(training, served, options, limits)
    band, certificate = certify(planning, _scored(calibration, served, options.seed), wish)
    return Thresholded(served, band, certificate, calibration.total(len))


def _refuse_dependent_rows(parts: Partitions[Rows[Table]]) -> None:
    """The certificate counts rows as independent draws."""
    if parts.total(lambda rows: int(rows.weights is not None)):
        raise InputError(
            "`max_error` can't be certified with weights: send each row once", "weights"
        )
    if key_names(parts) & {"cluster", "groups"} == {"cluster"}:
        message = (
            "clustered rows are not independent: to certify `max_error`, give them as `groups` too"
        )
        raise InputError(message, "groups")


def _scored(parts: Partitions[Rows[Table]], model: Fit, seed: int) -> Scored:
    """With `groups`, only one row of each counts."""

    def probabilities(rows: Rows[Table]) -> Floats:
        return probability(model.predictor.score(rows.x, rows.offset)[0])

    scored = Scored(parts.gather(probabilities), parts.gather(lambda rows: rows.sign > 0))
    if "groups" not in key_names(parts):
        return scored
    chosen = one_of_each_group(parts.gather(lambda rows: rows.keys["groups"]), seed)
    return Scored(scored.probabilities[chosen], scored.positive[chosen])


def _out_of_fold(
    training: Partitions[Rows[Table]], served: Fit, options: FitOptions, limits: Limits
) -> Scored:
    if isinstance(options.penalty, ElasticNet):
        penalty = options.penalty.model_copy(update={"strength": served.estimate.strength})
        options = options.model_copy(update={"penalty": penalty})

    def held_out(fold: Fold) -> Scored:
        model = fit(training.derive(fold.training), options, limits)
        return _scored(training.derive(fold.held_out), model, options.seed)

    try:
        folds = progress.each(
            folds_of(training, INNER_FOLDS, options.seed, stratify=True), held_out
        )
    except InputError:
        # Too few rows for folds. These scores only order the tests, so any from the training
        # rows keep the guarantee.
        return _scored(training, served, options.seed)
    return Scored(
        np.concatenate([fold.probabilities for fold in folds]),
        np.concatenate([fold.positive for fold in folds]),
    )
