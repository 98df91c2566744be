"""A model's next version without a refit: other thresholds, a new certificate, a recalibration."""

import math
from dataclasses import dataclass

import numpy as np

from logitd.core.data.fingerprint import fingerprint
from logitd.core.data.partitions import InMemory
from logitd.core.data.provenance import DataRecord
from logitd.core.data.rows import Rows
from logitd.core.data.splits import calibration_split
from logitd.core.data.table import Dataset, Table
from logitd.core.errors import InputError
from logitd.core.evaluation.baseline import baseline_of
from logitd.core.evaluation.metrics import label_metrics, metrics_of
from logitd.core.evaluation.plot_data import scores_of
from logitd.core.features.predictor import Scored
from logitd.core.model.document import Model
from logitd.core.model.outcomes import Outcomes
from logitd.core.model.predict import score
from logitd.core.model.recalibration import Line, fit_line, recalibrated
from logitd.core.options import ReviseOptions
from logitd.core.schema import Notice
from logitd.core.solvers.likelihood import probability
from logitd.core.threshold_options import Band, ByError
from logitd.core.thresholds.bands import band_notices, fixed_band, label_codes
from logitd.core.thresholds.calibration import refuse_uncertifiable
from logitd.core.thresholds.certificate import Certificate, certify
from logitd.core.thresholds.risk_test import Evidence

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
    "outcomes_selected",
    "groups_missing",
    "weights_found",
    "not_promoted",
}

_DROPPED = Notice(
    code="certificate_dropped",
    message="the parent's certificate does not cover these scores or thresholds. "
    "`max_error` on fresh rows gives a new one",
)


@dataclass(frozen=True)
class _NewRows:
    """The rows of a revision, as its parent scores them."""

    data: Dataset
    source: DataRecord | None
    scored: Scored
    outcomes: Outcomes
    fingerprint: str


@np.errstate(all="ignore")
def revise(
    parent: Model, data: Dataset | None, options: ReviseOptions, source: DataRecord | None = None
) -> Model:
    """`data` are fresh rows, and `source` is their record."""
    wish, model, notices = options.thresholds, parent, list[Notice]()
    if new := _new_rows(parent, data, options, source):
        notices += [*new.data.notices, *new.outcomes.notices()]
        learning = testing = new.outcomes.testable
        if isinstance(wish, ByError):
            learning, testing = _split(learning, wish, options)
        if options.recalibrate:
            known = learning.where(learning.sign != 0)
            line = fit_line(known, new.scored, with_slope=options.recalibrate == "slope")
            model = _having_learned(recalibrated(parent, line), new)
            notices.append(_recalibration_notice(line, known))
    band, certificate = parent.scoring.thresholds, None
    if isinstance(wish, ByError):
        assert new is not None
        band, certificate = _certified(model, new, learning, testing, wish)
        model = model.noting(certified_rows=new.fingerprint)
    else:
        band = band if wish is None else fixed_band(wish)
        if band == parent.scoring.thresholds and not options.recalibrate:
            certificate = parent.report.certificate
        elif parent.report.certificate:
            notices.append(_DROPPED)
    model = Model.of(model.scoring.changed(thresholds=band), model.report)
    if new and (options.recalibrate or isinstance(wish, ByError)):
        model = _answering_for(model, new.outcomes, options.seed)
    if new:
        model = _measured_on(model, new)
    elif band != parent.scoring.thresholds:
        model = _measured_by_histogram(model, notices)
    else:
        kept = [each for each in model.report.warnings if each.code != "not_promoted"]
        return model.noting(warnings=kept)
    return model.noting(certificate=certificate, warnings=_warnings(model, certificate, notices))


def _new_rows(
    parent: Model, data: Dataset | None, options: ReviseOptions, source: DataRecord | None
) -> _NewRows | None:
    certifies, scoring = isinstance(options.thresholds, ByError), parent.scoring.scorer
    if data is None:
        if certifies or options.recalibrate:
            what = "max_error" if certifies else "recalibrate"
            raise InputError(f"`{what}` needs fresh rows, with their `target`", "data")
        return None
    if "y" not in data.roles:
        raise InputError("give the rows' labels in `y`, or their column in `target`", "target")
    kind, scored = options.weight_kind, score(scoring, data, None)
    if "weights" in data.roles and not (certifies or options.recalibrate):
        kind = kind or "sampling"  # The rows are only measured, which either kind does alike.
    outcomes = Outcomes.of(scoring, data, kind, scored, scoring.thresholds, parent.usual_shares)
    if not outcomes.known:
        raise InputError("no row has a class", "target")
    new = _NewRows(data, source, scored, outcomes, fingerprint(InMemory([outcomes.known])))
    if certifies and parent.report.has_learned_from(new.fingerprint, source):
        message = (
            "the model was fitted or recalibrated on these very rows, so they can certify nothing"
        )
        raise InputError(f"{message}: send fresh ones", "data")
    if certifies and data.lacks_subjects:
        message = "the model was fitted on rows in groups: give these rows' `groups` too"
        raise InputError(f"{message}, or set it to false if no subject comes twice", "groups")
    return new


def _having_learned(model: Model, new: _NewRows) -> Model:
    files = [new.source.sha256] if new.source else []
    return model.noting(
        recalibrated_on=model.report.recalibrated_on + files,
        learned_rows=[*model.report.learned_rows, new.fingerprint],
    )


def _split(
    rows: Rows[Table], wish: ByError, options: ReviseOptions
) -> tuple[Rows[Table], Rows[Table]]:
    """A row that shaped the scores, or the order of the tests, must not be tested on."""
    parts = InMemory([rows])
    refuse_uncertifiable(parts)
    share = wish.calibration_share or options.calibration_share or _CALIBRATION_SHARE
    split = calibration_split(parts, share, options.seed)
    learning, testing = split.training(rows), split.held_out(rows)
    if not learning or not testing:
        raise InputError("the rows are too few to split, and so to certify `max_error` on", "data")
    return learning, testing


def _certified(
    model: Model, new: _NewRows, planning: Rows[Table], testing: Rows[Table], wish: ByError
) -> tuple[Band, Certificate]:
    scored = score(model.scoring.scorer, new.data, None)
    plan, evidence = (
        Evidence.of([(rows, *scored.at(rows.positions))]) for rows in (planning, testing)
    )
    if not (is_scored := ~np.isnan(plan.probabilities)).any():
        raise InputError(
            "the model labels too few of these rows to certify on: /evaluate says why",
            "data",
        )
    chances = plan.probabilities[is_scored]
    if (selection := new.outcomes.selection) and selection.scarce:
        # No cut may reach into a label of the parent's whose rows were left out.
        logits, withheld = new.scored.at(planning.positions)
        labels = label_codes(model.scoring.thresholds, probability(logits), withheld)[is_scored]
        down = chances[labels < min(selection.scarce)].max(initial=0)
        up = chances[labels > max(selection.scarce)].min(initial=1)
        wish = wish.changed(
            down=min(float(down), 1 if wish.down is None else wish.down),
            up=max(float(up), wish.up or 0),
        )
    return certify(plan, evidence, wish, (chances.min(), chances.max()))


def _answering_for(model: Model, outcomes: Outcomes, seed: int) -> Model:
    """Drift is now measured from these rows, unless only some labels' rows were sent."""
    if outcomes.selection and outcomes.selection.scarce:
        return model
    rows = outcomes.sent
    baseline = baseline_of(InMemory([rows]), len(rows), model.scoring.predictor, 0, seed)
    return model.noting(baseline=baseline.changed(source="revision"))


def _recalibration_notice(line: Line, rows: Rows[Table]) -> Notice:
    message = (
        f"the logit is now {line.intercept:.4g} + {line.slope:.4g} times the parent's, "
        f"as fitted on {rows.counts.sum():,.0f} rows, so the fit's standard errors no longer apply"
    )
    if (rarer := np.bincount(rows.sign > 0, rows.counts, 2).min()) < _FEW_EVENTS:
        message += f". Only {rarer:,.0f} of them have the rarer class, so this line is loose"
    return Notice(code="recalibrated", message=message)


def _measured_on(model: Model, new: _NewRows) -> Model:
    scored, band, outcomes = (
        score(model.scoring.scorer, new.data, None),
        model.scoring.thresholds,
        new.outcomes,
    )
    total = outcomes.tally(scored, band)
    ranking, labels = (
        total.ranking(),
        label_codes(band, probability(scored.logits), scored.withheld),
    )
    is_thinned = outcomes.selection and outcomes.selection.scarce
    return model.noting(
        metrics=outcomes.supported(metrics_of(total, ranking), None if is_thinned else labels),
        scores=None if outcomes.selection else scores_of(ranking),
        measured_on="revision",
    )


def _measured_by_histogram(model: Model, notices: list[Notice]) -> Model:
    """A model keeps no rows. Its histogram gives their labels exactly for a cut on an edge."""
    report, band = model.report, model.scoring.thresholds
    if report.scores is None:
        return model.noting(metrics=report.metrics.changed(**label_metrics(np.zeros((2, 3)))))
    bins = report.scores.by_probability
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
    return model.noting(metrics=report.metrics.updated(**label_metrics(counts.round(6))))


def _warnings(model: Model, certificate: Certificate | None, notices: list[Notice]) -> list[Notice]:
    metrics, earlier = model.report.metrics, model.report.warnings
    negatives, events = (
        sum(dict(each).values())
        for each in (metrics.confusion.negative, metrics.confusion.positive)
    )
    # Without scores, the metrics are of no fair sample.
    event_rate = events / (negatives + events) if model.report.scores else math.nan
    return [
        *(each for each in earlier if each.code not in _OUTDATED | {new.code for new in notices}),
        *notices,
        *(certificate.notices() if certificate else ()),
        *band_notices(model.scoring.thresholds, metrics.coverage, event_rate),
    ]
