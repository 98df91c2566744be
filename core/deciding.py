"""A fit together with its band. /fit and every fold of /cv go through here."""

from dataclasses import dataclass

import numpy as np

from core import progress
from core.arrays import Floats
from core.bands import fixed_band
from core.certificate import Certificate, Scored, certify
from core.errors import InputError, blamed_on
from core.estimators.elastic_net import INNER_FOLDS
from core.fitting import Fit, fit
from core.likelihood import probability
from core.limits import Limits
from core.options import Band, ByError, ElasticNet, FitOptions
from core.parts import Parts
from core.rows import Sample
from core.splits import Fold, calibration_split, folds_of, key_names, one_of_each_group

_CALIBRATION_SHARE = 0.3


@dataclass(slots=True)
class Decider:
    fit: Fit
    band: Band
    certificate: Certificate | None = None
    #: Rows kept from the fit, to certify on.
    set_aside: int = 0


def learn_to_decide(samples: Parts[Sample], options: FitOptions, limits: Limits) -> Decider:
    wish = options.thresholds
    if not isinstance(wish, ByError):
        return Decider(fit(samples, options, limits), fixed_band(wish))
    _refuse_dependent_rows(samples)
    share = wish.calibration_share or options.calibration_share or _CALIBRATION_SHARE
    split = calibration_split(samples, share, options.seed)
    training, calibration = samples.derive(split.training), samples.derive(split.held_out)
    with progress.stage(0, 0.2), blamed_on("with the calibration rows set aside"):
        # This model is the one served: a refit on all rows would void the certificate.
        served = fit(training, options, limits)
    with progress.stage(0.2, 1):
        planning = _out_of_fold(training, served, options, limits)
    band, certificate = certify(planning, _scored(calibration, served, options.seed), wish)
    return Decider(served, band, certificate, calibration.total(len))


def _refuse_dependent_rows(samples: Parts[Sample]) -> None:
    """The certificate counts rows as independent draws."""
    if samples.total(lambda sample: int(sample.weights is not None)):
        raise InputError(
            "`max_error` can't be certified with weights: send each row once", "weights"
        )
    if key_names(samples) & {"cluster", "groups"} == {"cluster"}:
        message = (
            "clustered rows are not independent: to certify `max_error`, give them as `groups` too"
        )
        raise InputError(message, "groups")


def _scored(samples: Parts[Sample], model: Fit, seed: int) -> Scored:
    """With `groups`, only one row of each counts."""

    def probabilities(sample: Sample) -> Floats:
        return probability(model.predictor.score(sample.x, sample.offset)[0])

    scored = Scored(samples.gather(probabilities), samples.gather(lambda sample: sample.sign > 0))
    if "groups" not in key_names(samples):
        return scored
    chosen = one_of_each_group(samples.gather(lambda sample: sample.keys["groups"]), seed)
    return Scored(scored.probabilities[chosen], scored.positive[chosen])


def _out_of_fold(
    training: Parts[Sample], served: Fit, options: FitOptions, limits: Limits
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
