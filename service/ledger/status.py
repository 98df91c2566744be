"""A ledger's totals, and the served version's verdicts."""

import numpy as np

from logitd.core.schema import Notice
from logitd.core.thresholds.bands import LABELS
from logitd.core.thresholds.certificate import Certificate
from logitd.core.thresholds.rates import Rate
from logitd.core.thresholds.recheck import CertificateCheck, SideCheck
from logitd.core.thresholds.sequential import (
    NEGATIVE,
    PENDING,
    POSITIVE,
    STATES,
    Checks,
    LiveRate,
    Sample,
)
from logitd.service.messages.ledger import LedgerStatus, RatePoint, written
from logitd.service.storage.database import Database
from logitd.service.storage.ledger import reading
from logitd.service.storage.ledger.book import DAY, Book, Terms, clock
from logitd.service.storage.ledger.rows import AWAITED, span_of
from logitd.service.storage.models import StoredModel

_POINTS = 60
_FINDINGS = {
    "holds": "The recent ones show a rate within {}",
    "broken": "They showed a rate above {}",
    "unclear": "That does not yet tell whether the rate is within {}",
}
#: For the labels negative and positive: the state of a decision that was right.
_RIGHT = {0: NEGATIVE, 2: POSITIVE}


def status_of(
    database: Database, book: Book, stored: StoredModel | None
) -> tuple[LedgerStatus, dict[str, int]]:
    """And for each rate that is newly broken, the position at which it began to rise."""
    key, now = stored.certificate_key if stored else None, clock()
    found = reading.standing(database, book, key)
    terms, check, rates, onsets = found.terms, None, {}, dict[str, int]()
    if stored and key:
        certificate = Certificate(**stored.constants["certificate"])
        rates = _live_rates(database, book._replace(terms=terms), certificate, found, now)
        level = (1 - certificate.confidence) / len(rates)
        marked = terms.broken.get(key, {})
        sides = {
            rate.name: _side(own, level, marked.get(rate.name), certificate)
            for rate, own in rates.items()
        }
        check = CertificateCheck(
            confidence=certificate.confidence, holds_for="any number of looks", **sides
        )
        new = (rate for rate in check.broken if rate.name not in marked)
        onsets = {rate.name: span_of(book.id)[0] + rates[rate].onset(level) for rate in new}
    broken = {rate.label for rate in check.broken} if check else set()
    status = LedgerStatus(
        **dict(terms.settings),
        name=book.name,
        decisions=found.decisions,
        outcomes=found.outcomes,
        waiting=found.waiting,
        waiting_seconds=found.waiting_since and max(now - found.waiting_since, 0) / 1_000,
        version=stored and stored.identity.version,
        certificate_check=check,
        withholding=sorted(broken) if terms.settings.when_broken == "withhold" else [],
        course={rate.name: _course(own) for rate, own in rates.items()},
        warnings=[*(check.notices() if check else ()), *_unchecked(terms, list(rates))],
    )
    return status, onsets


def _live_rates(
    database: Database,
    book: Book,
    certificate: Certificate,
    found: reading.Standing,
    now: int,
) -> dict[Rate, LiveRate]:
    checks, samples, rates = _checks(found, now), {}, {}
    for rate, target in certificate.targets.items():
        effect = 1.0
        if len(found.blocks):
            labels = _RIGHT if rate.is_of_class else [LABELS.index(rate.label)]
            due = now - max(
                book.terms.wait(own) * (found.blocks[-1, 2 + own // 2] < 0) for own in labels
            )
            if due not in samples:
                samples[due] = _sample(database, book, int(found.blocks[0, 0]), int(due))
            effect = samples[due].design_effect(rate, target)
        rates[rate] = LiveRate(rate, target, checks, effect)
    return rates


def _checks(found: reading.Standing, now: int) -> Checks:
    ends, audits = found.blocks[:, 1], np.insert(found.blocks[:, 2:4], 1, 1, axis=1)
    counts = found.blocks[:, 4:].reshape(-1, len(LABELS), len(STATES))
    is_awaited, is_due = audits < 0, np.ones(audits.shape, bool)
    for label, right in _RIGHT.items():
        is_due[:, label] = ~is_awaited[:, label] | (
            ends + found.terms.wait(label) <= max(now, ends.max(initial=0))
        )
        if found.terms.takes_silence_for_right(label):
            silent = counts[:, label, PENDING] * is_awaited[:, label]
            counts[:, label, right] += silent
            counts[:, label, PENDING] -= silent
    return Checks(found.blocks[:, 0], ends / DAY, counts, np.abs(audits), is_due)


def _sample(database: Database, book: Book, first_block: int, due: int) -> Sample:
    """A case that has no subject is its own, since it may be decided more than once."""
    rows = [
        (hash(bytes(case)) if subject is None else subject, label, sign or label - 1, 1 / chance)
        for subject, case, label, sign, chance, way in reading.subjects_by(
            database, book, first_block, due
        )
        if sign or (way & AWAITED and book.terms.takes_silence_for_right(label))
    ]
    return Sample(*(np.array([row[at] for row in rows]) for at in range(4)))


def _side(live: LiveRate, level: float, marked: int | None, certificate: Certificate) -> SideCheck:
    """Once it has been found broken it stays so, whatever is corrected or expires."""
    if certificate.unit == "group":
        return live.summary("unclear", "The certificate is for one row of each group: renew it")
    verdict = "broken" if marked else live.verdict(level)
    finding = _FINDINGS[verdict].format(live.target)
    return live.summary(verdict, finding + (f", on {written(marked)[:10]}" if marked else ""))


def _course(live: LiveRate) -> list[RatePoint]:
    return [
        RatePoint(until=written(day * DAY), rows=round(rows), error_rate=rate)
        for day, rows, rate in live.course(_POINTS)
    ]


def _unchecked(terms: Terms, rates: list[Rate]) -> list[Notice]:
    ways = {rate.label: getattr(terms.settings, rate.label) for rate in rates}
    return [
        Notice(
            code="never_checked",
            message=f"no {label} decision is checked, so its error rate can't be known: "
            f"give `{label}` an `audit` or `after_days`",
        )
        for label, way in ways.items()
        if not way.audit and way.after_days is None
    ]
