"""Whether rows are independent draws. Every interval, test and certificate asks here."""

import numpy as np

from logitd.core.arrays import Array, Floats, Ints
from logitd.core.data.partitions import InMemory, Partitions
from logitd.core.data.rows import Features, Rows


def numbered_subjects(keys: Array | None, counts: Floats) -> Ints | None:
    """Each row's subject, numbered from 0. None unless some subject is observed more than once."""
    if keys is None:
        return None
    subjects = np.unique(keys, return_inverse=True)[1]
    return subjects if np.bincount(subjects, counts).max(initial=0) > 1 else None


def are_independent[X: Features](rows: Rows[X] | Partitions[Rows[X]]) -> bool:
    """They are not if a subject comes twice, or if they stand for a population by their weights."""

    def look(part: Rows[X]) -> tuple[bool, list[tuple[Array, Floats]]]:
        keyed = [] if part.subjects is None else [(part.subjects, part.counts)]
        return part.weight_kind == "sampling", keyed

    is_sampled, keyed = (InMemory([rows]) if isinstance(rows, Rows) else rows).total(look)
    if is_sampled or not keyed:
        return not is_sampled
    return numbered_subjects(*map(np.concatenate, zip(*keyed, strict=True))) is None


def effective_rows(weights: Floats, subjects: Array | None, *, are_counts: bool) -> float:
    """Kish's effective size. It takes the worst case, in which a subject's rows are all alike."""
    if subjects is not None:
        weights = np.bincount(np.unique(subjects, return_inverse=True)[1], weights).astype(float)
    elif are_counts:
        return float(weights.sum())
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0
