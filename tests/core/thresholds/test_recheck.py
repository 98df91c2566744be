import numpy as np
import pytest
from scipy.stats import binom

from logitd.core.thresholds.certificate import Certificate, Side
from logitd.core.thresholds.recheck import recheck
from logitd.core.thresholds.risk_test import Evidence

SIDE = Side(certified=True, target=0.1, rows=100, errors=0)
CERTIFICATE = Certificate(confidence=0.9, calibration_rows=100, positive=SIDE, negative=SIDE)


def verdict(is_wrong, groups=None, pending=0):
    sign = np.append(np.where(is_wrong, 1.0, -1.0), np.zeros(pending))
    ones = np.ones(len(sign))
    evidence = Evidence(0 * ones, sign, ones, ones, groups)
    return recheck(CERTIFICATE, evidence, np.zeros(len(sign), int)).negative.verdict


@pytest.mark.parametrize("errors", range(10, 31))
def test_either_verdict_needs_the_exact_test_at_the_sides_share_of_the_confidence(errors):
    holds, is_broken = binom.cdf(errors, 200, 0.1) <= 0.05, binom.sf(errors - 1, 200, 0.1) <= 0.05
    assert verdict(np.arange(200) < errors) == (
        "holds" if holds else "broken" if is_broken else "unclear"
    )


def test_rows_in_groups_count_for_less():
    random, groups = np.random.default_rng(0), np.arange(4_000) // 10

    def verdicts(rate):
        return [verdict((random.random(400) < rate)[groups], groups=groups) for _ in range(200)]

    at_the_target = verdicts(0.1)
    assert max(at_the_target.count("holds"), at_the_target.count("broken")) <= 10
    assert verdicts(0.03).count("holds") > 180
    assert verdicts(0.2).count("broken") > 180


def test_a_row_with_no_outcome_counts_against_either_verdict():
    few, many = np.arange(200) < 5, np.arange(200) < 40
    assert (verdict(few), verdict(few, pending=30)) == ("holds", "unclear")
    assert (verdict(many), verdict(many, pending=200)) == ("broken", "unclear")


def missed_verdict(missed, caught, pending_cleared=0, pending_flagged=0, **fields):
    """Beside the events there are a thousand rightly cleared rows, which are beside the point."""
    counts = [missed, caught, pending_cleared, pending_flagged, 1_000]
    sign, labels = np.repeat([1.0, 1, 0, 0, -1], counts), np.repeat([0, 1, 0, 2, 0], counts)
    off, ones = Side(certified=False, target=None, rows=0, errors=0), np.ones(len(sign))
    certificate = CERTIFICATE.updated(positive=off, negative=off, missed=SIDE)
    return recheck(
        certificate, Evidence(0 * ones, sign, ones, ones), labels, **fields
    ).missed.verdict


@pytest.mark.parametrize("errors", range(12, 29))
def test_missed_events_get_the_exact_test_among_the_events(errors):
    holds, is_broken = binom.cdf(errors, 200, 0.1) <= 0.1, binom.sf(errors - 1, 200, 0.1) <= 0.1
    expected = "holds" if holds else "broken" if is_broken else "unclear"
    assert missed_verdict(errors, 200 - errors) == expected


def test_rows_with_no_outcome_could_be_events_that_were_missed_or_caught():
    assert missed_verdict(5, 195, pending_flagged=500) == "holds"
    assert missed_verdict(5, 195, pending_cleared=30) == "unclear"
    assert missed_verdict(40, 160, pending_cleared=500) == "broken"
    assert missed_verdict(40, 160, pending_flagged=200) == "unclear"
    assert missed_verdict(40, 160, has_all_labels=False) == "unclear"
    assert missed_verdict(27, 173, checks=20) == "unclear"
