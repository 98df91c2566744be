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
