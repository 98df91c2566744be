"""The column that tells whose row each is, where a request names none."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from logitd.core.data.table import GAP, Coded
from logitd.core.errors import quoted
from logitd.core.schema import Notice
from logitd.readers import roles
from logitd.readers.frame import Frame
from logitd.readers.id_names import may_number_rows, names_a_subject
from logitd.readers.not_features import repeated_subjects

# An id with a value of its own for this share of the rows may be a row number, and a few copies.
_HARDLY_REPEATS = 0.9


class FoundSubjects(NamedTuple):
    position: int
    name: str
    ids: Coded

    def notice(self, *, beside_time: bool = False) -> Notice:
        message = (
            f"{quoted(self.name)} repeats, and was taken for `groups`: rows that share a value in "
            "it don't count as independent. If they are, set `groups` to false"
        )
        if beside_time:
            message += (
                ". The rows are still split by `time` alone, so the figures hold for later rows, "
                "mostly of the same subjects. For new subjects, name it in `groups`"
            )
        return Notice(code="groups_found", message=message)


def find_subjects(
    frame: Frame, taken: Collection[int], *, are_counted: bool
) -> FoundSubjects | None:
    """Of the columns that hold a subject's id which repeats, the one with the most values.

    If the rows `are_counted`, one line can be all of a subject's observations.
    """
    named = [
        (at, name)
        for at, name in enumerate(() if frame.is_matrix else frame.names)
        if at not in taken and names_a_subject(name)
    ]
    values = {
        at: repeated_subjects(
            name, frame.load(at).values, may_be_unique=are_counted and not may_number_rows(name)
        )
        for at, name in named
    }
    found = None
    for at in sorted(filter(values.get, values), key=lambda at: -values[at]):
        wider = subjects_at(frame, at)
        if found is None or (_may_be_of_rows(found) and _lies_within(found.ids, wider.ids)):
            found = wider
    return found


def _may_be_of_rows(found: FoundSubjects) -> bool:
    ids = found.ids
    return may_number_rows(found.name) or len(ids.levels) > _HARDLY_REPEATS * len(ids.codes)


def _lies_within(narrow: Coded, wide: Coded) -> bool:
    _, first, own = np.unique(narrow.codes, return_index=True, return_inverse=True)
    return bool((wide.codes == wide.codes[first][own]).all())


def subjects_at(frame: Frame, position: int) -> FoundSubjects:
    """The request did not name this column, so a gap is no fault: its row is a subject alone."""
    name = frame.names[position]
    ids = roles.ids(name, frame.load(position), with_gap_words=True)
    gaps = np.flatnonzero(ids.codes == GAP)
    ids.codes[gaps] = len(ids.levels) + np.arange(len(gaps))
    return FoundSubjects(position, name, Coded(ids.codes, [*ids.levels, *[""] * len(gaps)]))
