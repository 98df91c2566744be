"""A fit together with its thresholds. /fit and every fold of /cv go through here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from logitd.core import progress
from logitd.core.arrays import Array, Floats, Mask
from logitd.core.data.dealing import Fold
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows, X, key_names
from logitd.core.data.splits import calibration_split, folds_of
from logitd.core.data.table import Table
from logitd.core.errors import InputError, blamed_on
from logitd.core.estimators.elastic_net import INNER_FOLDS
from logitd.core.estimators.fit import Fit, as_neighbour, fit
from logitd.core.estimators.linear import Neighbour
from logitd.core.features.predictor import Predictor
from logitd.core.inference.diagnostics import fit_notices
from logitd.core.limits import Limits
from logitd.core.options import Band, ByError, ElasticNet, FitOptions
from logitd.core.schema import Notice
from logitd.core.solvers.likelihood import probability
from logitd.core.thresholds.bands import fixed_band
from logitd.core.thresholds.certificate import Certificate, certify
from logitd.core.thresholds.risk_tests import Evidence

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
        yield from self.certificate.notices() if self.certificate else ()


def fit_with_thresholds(
    parts: Partitions[Rows[Table]],
    options: FitOptions,
    limits: Limits,
    neighbour: Neighbour | None = None,
) -> Thresholded:
    wish = options.thresholds
    if not isinstance(wish, ByError):
        return Thresholded(fit(parts, options, limits, neighbour), fixed_band(wish))
    refuse_dependent_rows(parts)
    share = wish.calibration_share or options.calibration_share or _CALIBRATION_SHARE
    split = calibration_split(parts, share, options.seed)
    training, calibration = parts.derive(split.training), parts.derive(split.held_out)
    with progress.stage(0, 0.2), blamed_on("with the calibration rows set aside"):
        # This model is the one served: a refit on all rows would void the certificate.
        served = fit(training, options, limits, neighbour)
    with progress.stage(0.2, 1):
        planning = _out_of_fold(training, served, options, limits)
    seen = _evidence([(served.survey.parts, served.predictor)], options).probabilities
    evidence = _evidence([(calibration, served.predictor)], options)
    band, certificate = certify(planning, evidence, wish, (np.nanmin(seen), np.nanmax(seen)))
    set_aside = parts.total(Rows.input_rows) - training.total(Rows.input_rows)
    return Thresholded(served, band, certificate, set_aside)


def refuse_dependent_rows(parts: Partitions[Rows[Table]]) -> None:
    """The certificate counts rows, or groups of them, as independent draws."""

    def uncountable(rows: Rows[Table]) -> int:
        return rows.weight_kind == "sampling" or bool((rows.counts % 1).any())

    if parts.total(uncountable):
        message = "`max_error` needs weights that count rows: whole numbers, of the kind frequency"
        raise InputError(message, "weights")
    if parts.total(lambda rows: rows.counts.sum()) >= 2**53:
        raise InputError("the weights count too many rows to certify `max_error` on", "weights")
    keys = key_names(parts)
    if "cluster" in keys and ("groups" not in keys or _splits_a_cluster(parts)):
        message = "clustered rows are not independent: to certify `max_error`"
        raise InputError(f"{message}, give `groups` that keep each cluster whole", "groups")


def _splits_a_cluster(parts: Partitions[Rows[Table]]) -> bool:
    pairs = parts.gather(lambda rows: np.column_stack([rows.keys["cluster"], rows.keys["groups"]]))
    return len(np.unique(pairs, axis=0)) > len(np.unique(pairs[:, 0]))


def evidence_columns(rows: Rows[X], logits: Floats, withheld: Mask | None) -> tuple[Array, ...]:
    """A withheld row gets no label at any cut."""
    chances = probability(logits)
    if withheld is not None:
        chances[withheld] = np.nan
    return chances, rows.sign > 0, rows.counts, rows.keys.get("groups", np.empty(0))


def joined_evidence(pieces: list[tuple[Array, ...]], seed: int) -> Evidence:
    chances, positive, counts, groups = map(np.concatenate, zip(*pieces, strict=True))
    if not len(groups):
        return Evidence(chances, positive, counts)
    ids, numbers = np.unique(groups, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(ids))
    return Evidence(chances, positive, counts, shuffled[numbers])


def _evidence(
    scored: list[tuple[Partitions[Rows[Table]], Predictor]], options: FitOptions
) -> Evidence:
    """Each set of rows, as its predictor scores it."""

    def columns(predictor: Predictor, rows: Rows[Table]) -> tuple[Array, ...]:
        found = predictor.score(rows.x, rows.offset, options.outside)
        return evidence_columns(rows, found.logits, found.withheld)

    pieces = [each for parts, by in scored for each in parts.each(partial(columns, by))]
    return joined_evidence(pieces, options.seed)


def _out_of_fold(
    training: Partitions[Rows[Table]], served: Fit, options: FitOptions, limits: Limits
) -> Evidence:
    if isinstance(options.penalty, ElasticNet):
        penalty = options.penalty.model_copy(update={"strength": served.estimate.strength})
        options = options.model_copy(update={"penalty": penalty})

    def held_out(fold: Fold) -> tuple[Partitions[Rows[Table]], Predictor]:
        return training.derive(fold.held_out), fit(
            training.derive(fold.training), options, limits, as_neighbour(served)
        ).predictor

    try:
        folds = folds_of(training, INNER_FOLDS, options.seed, stratify=True)
        return _evidence(progress.each(folds, held_out), options)
    except InputError:
        # Too few rows for folds. These scores only order the tests, so any from the training
        # rows keep the guarantee.
        return _evidence([(training, served.predictor)], options)
