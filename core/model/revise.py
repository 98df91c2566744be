"""A model's next version without a refit: other thresholds, a new certificate, a recalibration."""

import math
from dataclasses import dataclass, replace

import numpy as np

from logitd.core.data.fingerprint import fingerprint
from logitd.core.data.partitions import InMemory
from logitd.core.data.provenance import DataRecord
from logitd.core.data.rows import Rows
from logitd.core.data.splits import calibration_split
from logitd.core.data.table import Dataset, Table
from logitd.core.errors import InputError
from logitd.core.evaluation.baseline import baseline_of
from logitd.core.features.predictor import Scored
from logitd.core.model.document import Model
from logitd.core.model.measuring import measured_by_histogram, measured_on
from logitd.core.model.outcomes import Outcomes
from logitd.core.model.predict import score
from logitd.core.model.recalibration import Line, fit_line, recalibrated
from logitd.core.options import ReviseOptions
from logitd.core.schema import Notice
from logitd.core.solvers.likelihood import probability
from logitd.core.threshold_options import Band, ByCosts, ByError, Costs, capacity_in
from logitd.core.thresholds.bands import band_notices
from logitd.core.thresholds.calibration import refuse_uncertifiable
from logitd.core.thresholds.capacity import within_capacity
from logitd.core.thresholds.certificate import Certificate, certify
from logitd.core.thresholds.rule import Rule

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
    "target_is_loose",
    "over_capacity",
    "since_change",
    "decisions_left_out",
    # These tell how the training file was read.
    "columns_left_out",
    "title_skipped",
    "totals_skipped",
    "empty_rows",
    "encoding_guessed",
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
    if options.recalibrate and options.thresholds is None:
        options = options.updated(thresholds=_same_capacity(parent))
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
    rule, certificate = parent.scoring.rule, None
    if isinstance(wish, ByError):
        assert new is not None
        band, certificate = _certified(model, new, learning, testing, wish)
        rule, model = Rule(band), model.noting(certified_rows=new.fingerprint)
    else:
        rule = rule if wish is None else _rule_for(wish, model, new, notices)
        if rule.band == parent.scoring.thresholds and not options.recalibrate:
            certificate = parent.report.certificate
        elif parent.report.certificate:
            notices.append(_DROPPED)
    model = Model.of(model.scoring.changed(thresholds=rule.band, costs=rule.costs), model.report)
    if wish is not None:
        model = model.noting(max_undecided=capacity_in(wish))
    if new and (options.recalibrate or isinstance(wish, ByError)):
        model = _answering_for(model, new.outcomes, options.seed)
    if new and new.outcomes.known:
        model = measured_on(model, new.data, new.outcomes)
    elif rule != parent.scoring.rule:
        model = measured_by_histogram(model, notices)
    else:
        kept = [each for each in model.report.warnings if each.code != "not_promoted"]
        return model.noting(warnings=kept)
    return model.noting(certificate=certificate, warnings=_warnings(model, certificate, notices))


def _same_capacity(parent: Model) -> ByCosts | None:
    """The parent's own band would leave another share of recalibrated scores to people."""
    if (capacity := parent.report.max_undecided) is None:
        return None
    costs = parent.scoring.costs
    own = costs and Costs(**costs.model_dump(exclude={"least_saving"}))
    return ByCosts(costs=own, max_undecided=capacity)


def _rule_for(
    wish: Band | ByCosts, model: Model, new: _NewRows | None, notices: list[Notice]
) -> Rule:
    if isinstance(wish, Band) or wish.max_undecided is None:
        return Rule.of(wish)
    assert new is not None
    if not new.outcomes.has_all_labels:
        message = (
            "`max_undecided` needs the rows of every label: send all, with or without outcomes"
        )
        raise InputError(message, "data")
    rows, scored = new.outcomes.sent, score(model.scoring.scorer, new.data, None)
    rule, found = within_capacity(wish, new.outcomes.evidence(rows, scored))
    notices += found
    return rule


def _new_rows(
    parent: Model, data: Dataset | None, options: ReviseOptions, source: DataRecord | None
) -> _NewRows | None:
    certifies, scoring = isinstance(options.thresholds, ByError), parent.scoring.scorer
    learns = certifies or options.recalibrate
    only_counts = capacity_in(options.thresholds) is not None and not learns
    if data is None:
        if only_counts:
            raise InputError("`max_undecided` needs rows, with or without their outcomes", "data")
        if learns:
            what = "max_error" if certifies else "recalibrate"
            raise InputError(f"`{what}` needs fresh rows, with their `target`", "data")
        return None
    if "y" not in data.roles:
        if not only_counts:
            raise InputError("give the rows' labels in `y`, or their column in `target`", "target")
        data = replace(data, roles={**data.roles, "y": np.full(len(data.table), np.nan)})
    kind, scored = options.weight_kind, score(scoring, data, None)
    if "weights" in data.roles and not learns:
        kind = kind or "sampling"  # The rows are only measured, which either kind does alike.
    outcomes = Outcomes.of(scoring, data, kind, scored, scoring.rule, parent.usual_shares)
    if not (outcomes.sent if only_counts else outcomes.known):
        raise InputError("no row has a class, and a weight above zero", "target")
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
    return model.having_learned(new.source).noting(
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
    plan, evidence = (new.outcomes.evidence(rows, scored) for rows in (planning, testing))
    if not (is_scored := ~np.isnan(plan.probabilities)).any():
        raise InputError(
            "the model labels too few of these rows to certify on: /evaluate says why",
            "data",
        )
    chances = plan.probabilities[is_scored]
    if (selection := new.outcomes.selection) and selection.scarce:
        # No cut may reach into a label of the parent's whose rows were left out.
        logits, withheld = new.scored.at(planning.positions)
        labels = model.scoring.rule.labels(probability(logits), withheld, planning.costs)[is_scored]
        down = chances[labels < min(selection.scarce)].max(initial=0)
        up = chances[labels > max(selection.scarce)].min(initial=1)
        if model.scoring.thresholds is None:
            message = "each row's own costs chose which of these were sent, so they certify no band"
            raise InputError(f"{message}: send the rows of every label", "data")
        wish = wish.changed(
            down=min(float(down), 1 if wish.down is None else wish.down),
            up=max(float(up), wish.up or 0),
        )
    band, certificate = certify(plan, evidence, wish, (chances.min(), chances.max()))
    return band, certificate.of_selected_rows() if selection else certificate


def _answering_for(model: Model, outcomes: Outcomes, seed: int) -> Model:
    """Drift is now measured from these rows, unless only some labels' rows were sent."""
    if not outcomes.has_all_labels:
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


def _warnings(model: Model, certificate: Certificate | None, notices: list[Notice]) -> list[Notice]:
    metrics, earlier = model.report.metrics, model.report.warnings
    negatives, events = (
        sum(dict(each).values())
        for each in (metrics.confusion.negative, metrics.confusion.positive)
    )
    # Without scores, the metrics are of no fair sample.
    event_rate = events / (negatives + events) if model.report.scores and events else math.nan
    return [
        *(each for each in earlier if each.code not in _OUTDATED | {new.code for new in notices}),
        *notices,
        *(certificate.notices() if certificate else ()),
        *band_notices(model.scoring.thresholds, metrics.coverage, event_rate),
    ]
