"""A model's next version without a refit: other thresholds, a new certificate, a recalibration."""

import numpy as np

from logitd.core.data.partitions import InMemory
from logitd.core.data.provenance import DataRecord
from logitd.core.data.rows import Rows
from logitd.core.data.splits import calibration_split
from logitd.core.data.table import Dataset, Table
from logitd.core.errors import InputError
from logitd.core.evaluation.baseline import baseline_of
from logitd.core.evaluation.metrics import label_metrics, metrics_of
from logitd.core.evaluation.plot_data import Histogram, scores_of
from logitd.core.features.predictor import Scored
from logitd.core.model.document import Model
from logitd.core.model.predict import labelled_rows, score, tally_of
from logitd.core.model.recalibration import Line, fit_line, recalibrated
from logitd.core.options import Band, ByError, ReviseOptions
from logitd.core.schema import Notice
from logitd.core.thresholds.bands import band_notices, fixed_band
from logitd.core.thresholds.calibration import (
    evidence_columns,
    joined_evidence,
    refuse_dependent_rows,
)
from logitd.core.thresholds.certificate import Certificate, certify

# The rest of the rows only choose two parameters, and the order of the tests.
_CALIBRATION_SHARE = 0.7
# Fewer events than this leave a recalibration loose (Vergouwe and others, 2005).
_FEW_EVENTS = 100
# These speak of thresholds or of an earlier revision, and are made anew.
_OUTDATED = {
    "low_coverage",
    "event_rate_outside_band",
    "positive_not_certified",
    "negative_not_certified",
    "certificate_dropped",
    "metrics_estimated",
}

_DROPPED = Notice(
    code="certificate_dropped",
    message="the parent's certificate does not cover these scores or thresholds. "
    "`max_error` on fresh rows gives a new one",
)


@np.errstate(all="ignore")
def revise(
    parent: Model, data: Dataset | None, options: ReviseOptions, source: DataRecord | None = None
) -> Model:
    """`data` are fresh rows, and `source` is their record."""
    wish, model, notices = options.thresholds, parent, list[Notice]()
    rows = _rows(parent, data, options, source)
    learning = testing = rows
    if rows and isinstance(wish, ByError):
        learning, testing = _split(rows, wish, options)
    if data and learning and options.recalibrate:
        scored = score(parent.scoring, data, None)
        line = fit_line(learning, scored, with_slope=options.recalibrate == "slope")
        hashes = parent.report.recalibrated_on + ([source.sha256] if source else [])
        model = recalibrated(parent, line).noting(recalibrated_on=hashes)
        notices.append(_recalibration_notice(line, learning))
    band, certificate = parent.scoring.thresholds, None
    if isinstance(wish, ByError):
        assert data and learning is not None and testing is not None
        band, certificate = _certified(
            score(model.scoring, data, None), learning, testing, wish, options.seed
        )
    else:
        band = band if wish is None else fixed_band(wish)
        if band == parent.scoring.thresholds and not options.recalibrate:
            certificate = parent.report.certificate
        elif parent.report.certificate:
            notices.append(_DROPPED)
    model = Model.of(model.scoring.changed(thresholds=band), model.report)
    if rows and (options.recalibrate or isinstance(wish, ByError)):
        # The model now answers for rows like these.
        baseline = baseline_of(
            InMemory([rows]), len(rows), model.scoring.predictor, 0, options.seed
        )
        model = model.noting(baseline=baseline.model_copy(update={"source": "revision"}))
    if data and rows:
        model = _measured_on(model, data, rows)
    elif band != parent.scoring.thresholds:
        model = _measured_by_histogram(model, notices)
    else:
        return model
    return model.noting(certificate=certificate, warnings=_warnings(model, certificate, notices))


def _rows(
    parent: Model, data: Dataset | None, options: ReviseOptions, source: DataRecord | None
) -> Rows[Table] | None:
    certifies = isinstance(options.thresholds, ByError)
    if data is None:
        if certifies or options.recalibrate:
            what = "max_error" if certifies else "recalibrate"
            raise InputError(f"`{what}` needs fresh rows, with their `target`", "data")
        return None
    if "y" not in data.roles:
        raise InputError("give the rows' labels in `y`, or their column in `target`", "target")
    if not (rows := labelled_rows(parent.scoring, data, options.weight_kind)):
        raise InputError("no row has a class", "target")
    if certifies and parent.report.has_learned_from(source):
        message = (
            "the model was fitted or recalibrated on these very rows, so they can certify nothing"
        )
        raise InputError(f"{message}: send fresh ones", "data")
    if certifies and parent.report.options.get("groups") and "groups" not in rows.keys:
        raise InputError(
            "the model was fitted on rows in groups: give these rows' `groups` too", "groups"
        )
    return rows


def _split(
    rows: Rows[Table], wish: ByError, options: ReviseOptions
) -> tuple[Rows[Table], Rows[Table]]:
    """A row that shaped the scores, or the order of the tests, must not be tested on."""
    parts = InMemory([rows])
    refuse_dependent_rows(parts)
    share = wish.calibration_share or options.calibration_share or _CALIBRATION_SHARE
    split = calibration_split(parts, share, options.seed)
    learning, testing = split.training(rows), split.held_out(rows)
    if not learning or not testing:
        raise InputError("the rows are too few to split, and so to certify `max_error` on", "data")
    return learning, testing


def _certified(
    scored: Scored, planning: Rows[Table], testing: Rows[Table], wish: ByError, seed: int
) -> tuple[Band, Certificate]:
    plan, evidence = (
        joined_evidence([evidence_columns(rows, *scored.at(rows.positions))], seed)
        for rows in (planning, testing)
    )
    if not len(known := plan.probabilities[~np.isnan(plan.probabilities)]):
        raise InputError(
            "the model labels too few of these rows to certify on: /evaluate says why",
            "data",
        )
    return certify(plan, evidence, wish, (known.min(), known.max()))


def _recalibration_notice(line: Line, rows: Rows[Table]) -> Notice:
    message = (
        f"the logit is now {line.intercept:.4g} + {line.slope:.4g} times the parent's, "
        f"as fitted on {rows.counts.sum():,.0f} rows, so the fit's standard errors no longer apply"
    )
    if (rarer := np.bincount(rows.sign > 0, rows.counts, 2).min()) < _FEW_EVENTS:
        message += f". Only {rarer:,.0f} of them have the rarer class, so this line is loose"
    return Notice(code="recalibrated", message=message)


def _measured_on(model: Model, data: Dataset, rows: Rows[Table]) -> Model:
    scoring = model.scoring
    total = tally_of(rows, score(scoring, data, None), scoring.thresholds)
    ranking = total.ranking()
    return model.noting(
        metrics=metrics_of(total, ranking),
        scores=scores_of(ranking),
        measured_on="revision",
    )


def _measured_by_histogram(model: Model, notices: list[Notice]) -> Model:
    """A model keeps no rows. Its histogram gives their labels exactly for a cut on an edge."""
    report, band = model.report, model.scoring.thresholds
    bins = (
        report.scores.by_probability
        if report.scores
        else Histogram(edges=[0, 1], negative=[0], positive=[0])
    )
    cuts = [band.down or 0, 1 if band.up is None else band.up, 1]
    below = np.array(
        [
            np.interp(cuts, bins.edges, np.cumsum([0, *each]))
            for each in (bins.negative, bins.positive)
        ]
    )
    counts = np.diff(below, prepend=0)
    for own, old in zip(
        counts, (report.metrics.confusion.negative, report.metrics.confusion.positive), strict=True
    ):
        own[1] += max(
            old.negative + old.undecided + old.positive - own.sum(), 0
        )  # The unscored rows.
    if report.measured_on != "training" or not np.isin(np.round(cuts, 12), bins.edges).all():
        message = "`metrics` at these thresholds are estimated from a histogram of the scores"
        notices.append(Notice(code="metrics_estimated", message=message))
    return model.noting(metrics=report.metrics.model_copy(update=label_metrics(counts.round(6))))


def _warnings(model: Model, certificate: Certificate | None, notices: list[Notice]) -> list[Notice]:
    metrics, earlier = model.report.metrics, model.report.warnings
    negatives, events = (
        sum(dict(each).values())
        for each in (metrics.confusion.negative, metrics.confusion.positive)
    )
    return [
        *(each for each in earlier if each.code not in _OUTDATED | {new.code for new in notices}),
        *notices,
        *(certificate.notices() if certificate else ()),
        *band_notices(
            model.scoring.thresholds, metrics.coverage, events / ((negatives + events) or 1)
        ),
    ]
