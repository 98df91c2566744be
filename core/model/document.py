"""A trained model: an immutable, versioned JSON document that holds no training rows."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats
from logitd.core.data.outcome import Classes
from logitd.core.data.provenance import DataRecord
from logitd.core.errors import InputError
from logitd.core.evaluation.selection import usual_shares
from logitd.core.limits import Limits
from logitd.core.model.report import Findings, Report
from logitd.core.model.scoring import Scoring
from logitd.core.schema import Strict, Tolerant
from logitd.core.threshold_options import Band
from logitd.core.thresholds.rule import AppliedCosts

FORMAT = 3


class _Heading(Strict):
    features: list[str]
    classes: Classes
    thresholds: Band | None = Field(description="Null where a cost is a column")
    costs: AppliedCosts | None = None
    groups: str | None = Field(None, description="The column that was taken for the subjects")


class Summary(Findings, _Heading):
    """What a caller is told of a model."""


class Model(Tolerant):
    format: Literal[3]
    scoring: Scoring
    checksum: str = Field(description="Of `scoring`, which the report and certificate describe")
    report: Report

    @classmethod
    def of(cls, scoring: Scoring, report: Report) -> Self:
        return cls(format=3, scoring=scoring, checksum=scoring.checksum(), report=report)

    @property
    def summary(self) -> Summary:
        return Summary.model_construct(
            features=self.scoring.layout.inputs.columns,
            classes=self.scoring.classes,
            thresholds=self.scoring.thresholds,
            costs=self.scoring.costs,
            groups=self.scoring.reading.group_column,
            **{name: getattr(self.report, name) for name in Findings.model_fields},
        )

    @property
    def usual_shares(self) -> Floats:
        return usual_shares(self.report.metrics, self.scoring.thresholds)

    def constants(self) -> dict[str, Any]:
        """The fields that each of its predictions repeats."""
        fields = {"classes", "thresholds", "certificate", *["costs"] * bool(self.scoring.costs)}
        return self.summary.model_dump(include=fields)

    def noting(self, **fields: object) -> Self:
        """With these fields of its report set."""
        return self.updated(report=self.report.updated(**fields))

    def having_learned(self, data: DataRecord | None) -> Self:
        if not (data and data.decisions):
            return self
        return self.noting(learned_decisions=[*self.report.learned_decisions, data.decisions])

    def check(self, limits: Limits) -> None:
        """Refuse a document from outside that would not score as its report says."""
        self.scoring.check(limits)
        if self.checksum != self.scoring.checksum():
            message = "`scoring` was changed after its export, so the report would not describe it"
            raise InputError(f"{message}. Import it unchanged, or fit it again", "checksum")
        layout, stated = self.scoring.layout, self.report.coefficients
        if self.report.baseline:
            self.report.baseline.check(layout.inputs)
        if stated.keys() != set(layout.names) or not np.allclose(
            [stated[name] or 0 for name in layout.names],
            self.scoring.coefficients(),
            rtol=1e-9,
            atol=1e-300,
        ):
            raise InputError("the reported coefficients are not those that would score", "report")
