"""The column that tells whose row each is, where a request names none."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from logitd.core.data.table import GAP, Coded
from logitd.core.errors import quoted
from logitd.core.schema import Notice
from logitd.readers.frame import Frame
from logitd.readers.id_names import names_a_subject


class FoundSubjects(NamedTuple):
    position: int
    name: str
    ids: Coded

    def notice(self) -> Notice:
        message = (
            f"{quoted(self.name)} repeats, and was taken for `groups`: rows that share a value in "
            "it don't count as independent. If they are, set `groups` to false"
        )
        return Notice(code="groups_found", message=message)


def find_subjects(frame: Frame, taken: Collection[int]) -> FoundSubjects | None:
    """Of the columns that hold a subject's id which repeats, the one with the most values."""
    named = [
        (at, name)
        for at, name in enumerate(() if frame.is_matrix else frame.names)
        if at not in taken and names_a_subject(name)
    ]
    if not named:
        return None
    from logitd.readers.not_features import repeated_subjects

    values = {each: repeated_subjects(each[1], frame.load(each[0]).values) for each in named}
    at, name = max(values, key=values.__getitem__)
    return subjects_at(frame, at) if values[at, name] else None


def subjects_at(frame: Frame, position: int) -> FoundSubjects:
    """The request did not name this column, so a gap is no fault: its row is a subject alone."""
    from logitd.readers import roles

    name = frame.names[position]
    ids = roles.ids(name, frame.load(position), with_gap_words=True)
    gaps = np.flatnonzero(ids.codes == GAP)
    ids.codes[gaps] = len(ids.levels) + np.arange(len(gaps))
    return FoundSubjects(position, name, Coded(ids.codes, [*ids.levels, *[""] * len(gaps)]))
