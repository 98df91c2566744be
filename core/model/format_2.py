"""Bring a model of format 2 up to format 3, which compares numbers in single precision."""

from typing import Any

import numpy as np

from logitd.core.data.reading import RoleColumn
from logitd.core.data.rounding import both_precisions, needs_all_digits
from logitd.core.evaluation.baseline import ROWS_PER_PARAMETER
from logitd.core.features.bins import Bins, Ranges
from logitd.core.features.inputs import Inputs
from logitd.core.features.terms import Shape
from logitd.core.model.document import Model
from logitd.core.model.report import Report

# On fewer rows, the intervals that format 2 has for learned shapes cover too seldom.
_ROWS_FOR_INTERVALS = 3_000


def from_format_2(old: Model) -> Model:
    """`old` has format 2's values in today's fields."""
    ranges = _RangeUpgrade(old.scoring.layout.inputs)
    scoring = old.scoring.changed(
        terms=[
            term.changed(sides=list(map(ranges, term.sides))) if isinstance(term, Shape) else term
            for term in old.scoring.terms
        ],
        reading=old.scoring.reading.changed(groups=_groups(old.report)),
    )
    # A bin's name holds its edges.
    renamed = dict(zip(old.scoring.layout.names, scoring.layout.names, strict=True))
    coefficients = {renamed.get(name, name): each for name, each in old.report.coefficients.items()}
    return Model.of(scoring, old.report).noting(
        coefficients=coefficients, **_report_changes(old.report, ranges)
    )


def _groups(report: Report) -> RoleColumn | None:
    """Format 2 has them only among the request's options."""
    covariance = report.options.get("covariance")
    cluster = (
        covariance["cluster"] if isinstance(covariance, dict) and "cluster" in covariance else None
    )
    given = report.options.get("groups") or cluster or report.options.get("cluster")
    return RoleColumn(column=given if isinstance(given, str) else None) if given else None


def _report_changes(report: Report, ranges: _RangeUpgrade) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if report.statistics.rows < _ROWS_FOR_INTERVALS:
        changes["bins"] = [each.changed(errors=None) for each in report.bins]
    if (certificate := report.certificate) and (certificate.largest_group or 1) > 1:
        changes["certificate"] = certificate.changed(method="betting")
    if baseline := report.baseline:
        # Format 2 never tested a penalised model's score.
        parameters = sum(map(bool, report.coefficients.values()))
        is_testable = report.penalty and report.statistics.rows >= ROWS_PER_PARAMETER * parameters
        changes["baseline"] = baseline.changed(
            columns=[each.changed(bins=ranges(each.bins)) for each in baseline.columns],
            tests_score=baseline.tests_score or bool(is_testable),
        )
    return changes


class _RangeUpgrade:
    """Keeps each value that a model was trained on in the bin that it was trained in."""

    def __init__(self, inputs: Inputs) -> None:
        self._ranges = {name: each.range for name, each in inputs.numbers.items() if each.range}
        self._has_singles = any(_is_single(end) for ends in self._ranges.values() for end in ends)

    def __call__(self, bins: Bins) -> Bins:
        if not isinstance(bins, Ranges) or not (ends := self._ranges.get(bins.column)):
            return bins
        if needs_all_digits(*ends):
            return bins.changed(all_digits=True)
        if not self._has_singles or any(both_precisions(end)[0] != end for end in ends):
            return bins
        # It was trained in single precision, where 0.7 is 0.699999988 and lay below an edge of 0.7.
        following = [*bins.edges[1:], np.inf]
        return bins.changed(
            edges=[_raised(*each) for each in zip(bins.edges, following, strict=False)]
        )


def _is_single(number: float) -> bool:
    single, short = both_precisions(number)
    return number == single != short


def _raised(edge: float, following: float) -> float:
    single = both_precisions(edge)[0]
    if single >= edge:
        return edge
    raised = float(str(np.nextafter(np.float32(single), np.float32(np.inf))))
    return raised if raised < following else edge
