"""What a column's name tells: that it holds an id, and whether of a person or an account."""

import re

# Those who can have many rows, which are then alike.
_SUBJECTS = (
    "account|acct|applicant|borrower|cardholder|client|cust|customer|employee|household|individual|"
    "loan|member|participant|passenger|patient|person|policy|policyholder|respondent|student|subj|"
    "subject|subscriber|user"
)
# Before `id` or a number, these mean a subject too. Alone, they may be an amount or a kind.
_SHORT_SUBJECTS = "card|cc|hh|pat|pt"
_THINGS = f"{_SUBJECTS}|application|case|encounter|order|record|row|sample|serial|transaction"
_NUMBERING = "no|nr|nbr|num|number|key|code|ref|idx"
_ID = re.compile(rf"\b(id|uuid|guid)\b|\b({_THINGS}) ?(id|index|{_NUMBERING})$")
_SUBJECT_ID = re.compile(
    rf"^(id|eid|pid|uid|mrn|ssn|usubjid)$"
    rf"|\b({_SUBJECTS}|{_SHORT_SUBJECTS}) ?(id|uuid|guid|hash|index|{_NUMBERING})$"
    rf"|^id ({_SUBJECTS})$"
)
# `loan` is usually an amount, and `household` a size.
_BARE_SUBJECT = re.compile(rf"(?!loan$|household$)({_SUBJECTS})")
# Such as `days_since_id_change`.
_MEASURE = re.compile(r"\b(days?|months?|years?|since|age|count)\b(?!.*\bid$)")
# These name an id if the values hardly repeat: `studentid`, but not `paid` or `bid`.
_NUMBERED = re.compile(rf"\b({_NUMBERING})$|^(index|level \d)$|(\b|[^aeioub])id\d*$")


def _words(name: str) -> str:
    """`PassengerId` and `passenger_id` both become `passenger id`."""
    return " ".join(re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)).strip().lower()


def names_an_id(name: str) -> bool:
    words = _words(name)
    return bool(_ID.search(words) and not _MEASURE.search(words))


def names_a_numbering(name: str) -> bool:
    return bool(_NUMBERED.search(_words(name)))


def names_a_subject(name: str) -> bool:
    words = _words(name)
    return bool(_SUBJECT_ID.search(words) or _BARE_SUBJECT.fullmatch(words))


def may_number_rows(name: str) -> bool:
    """A bare `id` is as often a row's as a subject's."""
    return _words(name) == "id"


def may_name_a_topic(name: str) -> bool:
    """`subject` is also that of a letter or an exam."""
    return _words(name) == "subject"
