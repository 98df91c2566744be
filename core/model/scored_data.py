"""New rows as a stored model scores them."""

from functools import cached_property

import numpy as np

from logitd.core.arrays import Array, Mask
from logitd.core.data.dependence import are_independent, effective_rows, numbered_subjects
from logitd.core.data.fingerprint import fingerprint
from logitd.core.data.partitions import InMemory
from logitd.core.data.provenance import DataRecord, ModelRecord
from logitd.core.data.table import Coded, Dataset
from logitd.core.data.weights import Weighting, check_weights
from logitd.core.errors import InputError
from logitd.core.evaluation.drift import Drift, drift_of, with_bins
from logitd.core.evaluation.metrics import LabelCounts, label_counts
from logitd.core.evaluation.slots import Seen, SlotCounter
from logitd.core.evaluation.validation import (
    ValidationMetrics,
    validation_metrics,
)
from logitd.core.model.document import Model
from logitd.core.model.outcomes import Outcomes
from logitd.core.model.predict import score
from logitd.core.options import LabellingOptions
from logitd.core.solvers.likelihood import probability
from logitd.core.thresholds.recheck import CertificateCheck, recheck


class ScoredData:
    """A model's scores for some rows, and what can be said of any subset of them."""

    @np.errstate(all="ignore")
    def __init__(
        self, model: Model, record: ModelRecord, data: Dataset, options: LabellingOptions
    ) -> None:
        self.model, self.record, self.data = model, record, data
        scoring = model.scoring.scorer
        self.rule = scoring.rule.overridden(options.thresholds)
        self.scored = score(scoring, data, options.outside)
        self.labels = self.rule.labels(
            probability(self.scored.logits), self.scored.withheld, data.costs
        )
        self.is_as_certified = self.rule == scoring.rule and options.outside in (
            None,
            scoring.outside,
        )
        self.outcomes = None
        if "y" in data.roles:
            usual = model.usual_shares if self.is_as_certified else None
            kind = options.weight_kind
            self.outcomes = Outcomes.of(scoring, data, kind, self.scored, self.rule, usual)
        counted = data.numbers("trials" if "trials" in data.roles else "weights")
        self.weights = np.ones(len(self.labels)) if counted is None else np.nan_to_num(counted)
        if "y" not in data.roles and "trials" in data.roles:
            raise InputError(
                "`trials` needs `target`; without one, give them as `weights`", "trials"
            )
        kind = options.weight_kind or data.weight_kind
        self._kind = Weighting.of(data.roles, check_weights(data), kind).kind

    def label_counts(self, wanted: Mask) -> LabelCounts:
        return label_counts(np.bincount(self.labels[wanted], self.weights[wanted], 3).tolist())

    def metrics(
        self, outcomes: Outcomes | None, *, chose_them: bool = True
    ) -> ValidationMetrics | None:
        """`chose_them` is whether any selection of the rows goes by this model's labels."""
        if not (outcomes and outcomes.known):
            return None
        total, independent = outcomes.tally(self.scored, self.rule), are_independent(outcomes.known)
        metrics = validation_metrics(total, total.ranking(), independent=independent)
        return outcomes.supported(metrics, self.labels if chose_them else None)

    def certificate_check(
        self, outcomes: Outcomes | None, source: DataRecord | None, checks: int = 1
    ) -> CertificateCheck | None:
        """So many `checks` share the chance of a mistake."""
        certificate = self.model.report.certificate
        if not (certificate and self.is_as_certified and outcomes and outcomes.known):
            return None
        obstacle, rows = None, outcomes.testable
        if self.has_seen(source):
            obstacle = "the model was fitted or certified on these very rows, so they test nothing"
        elif self.data.lacks_subjects:
            obstacle = "the certificate is for rows in groups: give `groups` to test it"
        return recheck(
            certificate,
            outcomes.evidence(rows, self.scored),
            self.labels[rows.positions],
            obstacle,
            has_all_labels=outcomes.has_all_labels,
            checks=checks,
        )

    def are_independent(self) -> bool:
        groups = self.data.roles.get("groups")
        counts = self.weights if self._kind else np.ones(len(self.labels))
        subjects = numbered_subjects(groups.codes if isinstance(groups, Coded) else None, counts)
        return subjects is None and self._kind != "sampling" and not self.data.lacks_subjects

    def has_seen(self, source: DataRecord | None) -> bool:
        if self.outcomes is None or self.data.was_certified_on:
            return self.data.was_certified_on
        return self.model.report.has_seen(self._fingerprint, source)

    @cached_property
    def _fingerprint(self) -> str:
        assert self.outcomes is not None
        return fingerprint(InMemory([self.outcomes.known]))

    @cached_property
    def _slots(self) -> tuple[SlotCounter, Array]:
        assert self.model.report.baseline is not None
        counter = self.model.report.baseline.counter(self.model.scoring.layout.inputs)
        return counter, counter.slots(Seen.of(self.scored))

    def drift(self, wanted: Mask, *, detailed: bool = False) -> Drift:
        if (baseline := self.model.report.baseline) is None:
            return Drift(rows=None)
        (counter, slots), weights = self._slots, self.weights[wanted]
        withheld, groups = self.scored.withheld, self.data.roles.get("groups")
        counts = counter.tallied(
            slots[:, wanted],
            None if withheld is None else withheld[wanted],
            weights if self._kind else None,
        )
        subjects = groups.codes[wanted] if isinstance(groups, Coded) else None
        size = effective_rows(weights, subjects, are_counts=self._kind != "sampling")
        drift = drift_of(baseline, counts, size)
        return (
            with_bins(drift, baseline, counts, self.model.scoring.layout.inputs)
            if detailed
            else drift
        )
