"""A fit together with its thresholds. /fit and every fold of /cv go through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from logitd.core import progress
from logitd.core.arrays import Floats, Mask
from logitd.core.data.dealing import Fold, drawn_share
from logitd.core.data.outcome import Pending
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import Rows, key_names
from logitd.core.data.splits import INNER_FOLDS, calibration_split, folds_of
from logitd.core.data.table import Table
from logitd.core.errors import InputError, blamed_on
from logitd.core.estimators.fit import AnyFit, fit
from logitd.core.estimators.linear import Neighbour, neighbour_of
from logitd.core.features.layout import Encoding
from logitd.core.features.predictor import Predictor
from logitd.core.inference.diagnostics import fit_notices
from logitd.core.limits import Limits
from logitd.core.options import ElasticNet, FitOptions
from logitd.core.schema import Notice
from logitd.core.threshold_options import ByCosts, ByError
from logitd.core.thresholds.capacity import within_capacity
from logitd.core.thresholds.certificate import Certificate, certify
from logitd.core.thresholds.risk_test import Evidence
from logitd.core.thresholds.rule import Rule
from logitd.core.thresholds.share import chosen_share


@dataclass(slots=True)
class Thresholded:
    fit: AnyFit
    rule: Rule
    certificate: Certificate | None = None
    #: Rows kept from the fit, to certify on.
    set_aside: int = 0
    capacity_notices: Sequence[Notice] = ()

    def notices(self) -> Iterator[Notice]:
        yield from fit_notices(self.fit)
        yield from self.certificate.notices() if self.certificate else ()
        yield from self.capacity_notices


def fit_with_thresholds(
    parts: Partitions[Rows[Table]],
    options: FitOptions,
    limits: Limits,
    neighbour: Neighbour | None = None,
    pending: Pending | None = None,
) -> Thresholded:
    """`pending` rows use up a capacity, and count as wrong wherever a certificate labels them."""
    wish = options.thresholds
    if isinstance(wish, ByCosts) and wish.max_undecided is not None:
        return _staffed(wish, parts, options, limits, neighbour, pending)
    if not isinstance(wish, ByError):
        return Thresholded(fit(parts, options, limits, neighbour), Rule.of(wish))
    refuse_uncertifiable(parts)
    share = wish.calibration_share or options.calibration_share or chosen_share(parts, options)
    split = calibration_split(parts, share, options.seed)
    training, calibration = parts.derive(split.training), parts.derive(split.held_out)
    with progress.stage(0, 0.2), blamed_on("with the calibration rows set aside"):
        # This model is the one served: a refit on all rows would void the certificate.
        served = fit(training, options, limits, neighbour)
    with progress.stage(0.2, 1):
        planning = _evidence(_out_of_fold(training, served, options, limits), options)
    seen = _evidence([(served.frame.parts, served.predictor)], options).probabilities
    tested = [calibration]
    if pending:
        tested.append(
            pending.parts.derive(drawn_share(pending.parts, share, options.seed).held_out)
        )
    evidence = _evidence([(each, served.predictor) for each in tested], options)
    evidence = replace(evidence, is_drawn=pending is not None)
    band, certificate = certify(planning, evidence, wish, (np.nanmin(seen), np.nanmax(seen)))
    set_aside = parts.total(Rows.input_rows) - training.total(Rows.input_rows)
    return Thresholded(served, Rule(band), certificate, set_aside)


def _staffed(
    wish: ByCosts,
    parts: Partitions[Rows[Table]],
    options: FitOptions,
    limits: Limits,
    neighbour: Neighbour | None,
    pending: Pending | None,
) -> Thresholded:
    with progress.stage(0, 0.2):
        served = fit(parts, options, limits, neighbour)
    others = [(pending.parts, served.predictor)] if pending else []
    with progress.stage(0.2, 1):
        new = _evidence([*_out_of_fold(parts, served, options, limits), *others], options)
    own = None
    # The served model scores its own rows' words and levels far more boldly than new ones.
    if not served.frame.inputs.deriving:
        own = _evidence([(parts, served.predictor), *others], options)
    rule, notices = within_capacity(wish, new, own)
    return Thresholded(served, rule, capacity_notices=notices)


def refuse_uncertifiable(parts: Partitions[Rows[Table]]) -> None:
    """The certificate counts rows, or subjects, as independent draws."""
    if parts.total(lambda rows: int((rows.counts % 1).any())):
        message = "a count of rows is a whole number: to certify `max_error`, set `weight_kind` to"
        raise InputError(f'{message} "sampling" if these weights stand for a population', "weights")
    if parts.total(lambda rows: rows.counts.sum()) >= 2**53:
        raise InputError("the weights count too many rows to certify `max_error` on", "weights")
    if key_names(parts) >= {"cluster", "groups"} and _splits_a_cluster(parts):
        message = "clustered rows are not independent: to certify `max_error`"
        raise InputError(f"{message}, give `groups` that keep each cluster whole", "groups")


def _splits_a_cluster(parts: Partitions[Rows[Table]]) -> bool:
    clusters = parts.gather(lambda rows: rows.keys["cluster"])
    groups = parts.gather(lambda rows: rows.keys["groups"])
    _, first, own = np.unique(clusters, return_index=True, return_inverse=True)
    return bool((groups != groups[first][own]).any())


def _evidence(
    scored: list[tuple[Partitions[Rows[Table]], Predictor[Encoding]]], options: FitOptions
) -> Evidence:
    """Each set of rows, as its predictor scores it."""

    def score(
        predictor: Predictor[Encoding], rows: Rows[Table]
    ) -> tuple[Rows[Table], Floats, Mask | None]:
        found = predictor.score(rows.x, rows.offset, options.outside)
        return rows, found.logits, found.withheld

    return Evidence.of([each for parts, by in scored for each in parts.each(partial(score, by))])


def _out_of_fold(
    training: Partitions[Rows[Table]], served: AnyFit, options: FitOptions, limits: Limits
) -> list[tuple[Partitions[Rows[Table]], Predictor[Encoding]]]:
    if isinstance(options.penalty, ElasticNet):
        penalty = options.penalty.updated(strength=served.estimate.strength)
        options = options.updated(penalty=penalty)

    def held_out(fold: Fold) -> tuple[Partitions[Rows[Table]], Predictor[Encoding]]:
        return training.derive(fold.held_out), fit(
            training.derive(fold.training), options, limits, neighbour_of(served)
        ).predictor

    try:
        folds = folds_of(training, INNER_FOLDS, options.seed, stratify=True)
        return progress.each(folds, held_out)
    except InputError:
        # Too few rows for folds. A certificate's tests are only ordered by these scores, so any
        # from the training rows keep its guarantee.
        return [(training, served.predictor)]
