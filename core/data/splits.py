"""Seeded splits of the rows: into folds, and into rows to learn from and to certify on."""

from dataclasses import replace

import numpy as np

from logitd.core.arrays import Array, Ints
from logitd.core.data.dealing import Fold, dealt_folds, drawn, drawn_share, looked_up, too_few
from logitd.core.data.partitions import Partitions
from logitd.core.data.rows import NO_FEATURES, Features, Rows, key_names
from logitd.core.errors import InputError

INNER_FOLDS = 5
#: Among a row's keys: its inner fold.
INNER = "inner_fold"


def folds_of[X: Features](
    parts: Partitions[Rows[X]], count: int, seed: int, *, stratify: bool
) -> list[Fold]:
    """Folds that obey the rows' `time` and `groups`, where they have them."""
    keys = key_names(parts) if parts.in_memory else set()
    if "time" in keys:
        return _in_time_order(parts, np.arange(1, count + 1) / (count + 1))
    if "groups" not in keys:
        return dealt_folds(parts, count, seed, stratify=stratify)
    assign = looked_up(parts, _deal_groups(parts, count, seed, stratify=stratify))
    return [Fold.of_rows(number, assign) for number in range(count)]


def with_inner_folds[X: Features](parts: Partitions[Rows[X]], seed: int) -> Partitions[Rows[X]]:
    """Each row gets a fold, by its time and group. One with a count becomes a row in each."""
    try:
        if "time" in key_names(parts):
            folds = _in_time_order(parts, np.arange(1, INNER_FOLDS) / INNER_FOLDS)
        else:
            folds = folds_of(parts, INNER_FOLDS, seed, stratify=True)[1:]
    except InputError as error:
        message = "text, vectors and many levels are learned in inner folds"
        raise InputError(f"{message}, but {error.message}", *error.loc) from None

    def dealt(rows: Rows[X]) -> Rows[X]:
        numbered = replace(rows.with_features(NO_FEATURES), kept=np.arange(len(rows)))
        shares = np.zeros((len(rows), INNER_FOLDS))
        for number, held in enumerate((fold.held_out(numbered) for fold in folds), 1):
            shares[held.positions, number] = held.repeats
        shares[:, 0] = rows.repeats - shares.sum(axis=1)
        owners, numbers = np.nonzero(present := shares > 1e-12 * rows.repeats[:, None])
        if len(owners) > len(rows):
            rows = replace(rows.take(owners), weights=shares[present])
        return replace(rows, keys={**rows.keys, INNER: numbers})

    return parts.derive(dealt)


def given_folds[X: Features](parts: Partitions[Rows[X]]) -> list[Fold]:
    """The caller's own `fold_ids`, in their sort order."""
    ids = np.unique(parts.gather(lambda rows: np.unique(rows.keys["fold_ids"])))
    return [Fold.of_rows(int(each), lambda rows: rows.keys["fold_ids"]) for each in ids]


def calibration_split[X: Features](parts: Partitions[Rows[X]], share: float, seed: int) -> Fold:
    """Rows to set aside: a plain random draw, whole groups, or the latest rows."""
    keys = key_names(parts)
    if "time" in keys:
        return _in_time_order(parts, np.array([1 - share]))[0]
    if "groups" not in keys:
        return drawn_share(parts, share, seed)
    groups = _group_numbers(parts)
    return Fold.of_rows(
        1, looked_up(parts, drawn(int(groups.max(initial=0)) + 1, share, seed)[groups])
    )


def _group_numbers[X: Features](parts: Partitions[Rows[X]]) -> Ints:
    return np.unique(parts.gather(lambda rows: rows.keys["groups"]), return_inverse=True)[1]


def _deal_groups[X: Features](
    parts: Partitions[Rows[X]], count: int, seed: int, *, stratify: bool
) -> Ints:
    """Deal out shuffled groups, large ones first and back and forth, to even the folds out."""
    groups = _group_numbers(parts)
    sizes = np.bincount(groups, parts.gather(lambda rows: rows.counts))
    if len(sizes) < count:
        raise too_few(count, len(sizes), "groups")
    has_event = np.bincount(groups, parts.gather(lambda rows: rows.sign > 0)) > 0
    lots = np.random.default_rng(seed).permutation(len(sizes))
    order = np.lexsort((lots, -np.log2(sizes).astype(int), ~has_event & stratify))
    lap, seat = np.divmod(np.argsort(order), count)
    return np.asarray(np.where(lap % 2, count - 1 - seat, seat)[groups])


def _in_time_order[X: Features](parts: Partitions[Rows[X]], shares: Array) -> list[Fold]:
    """Folds that begin at these shares of the rows. Earlier rows are only ever learned from.

    Rows of one time stay together, and a group goes where its first row does.
    """
    times = parts.gather(lambda rows: rows.keys["time"])
    if "groups" in key_names(parts):
        groups = _group_numbers(parts)
        first = np.full(int(groups.max()) + 1, np.inf)
        np.minimum.at(first, groups, times)
        times = first[groups]
    distinct, period = np.unique(times, return_inverse=True)
    counts = np.bincount(period, parts.gather(lambda rows: rows.counts))
    if len(distinct) <= len(shares):
        message = (
            f"this split needs {len(shares) + 1} distinct times, and there are {len(distinct)}"
        )
        if "groups" in key_names(parts):
            message += ", since each of the `groups` goes by its first time"
        raise InputError(message, "time")
    # The nearest change of time to each share, moved on where that would leave a fold empty.
    nearest = np.searchsorted(np.cumsum(counts) - counts / 2, shares * counts.sum())
    steps = np.arange(len(shares))
    starts = np.maximum.accumulate(np.clip(nearest - steps, 1, len(distinct) - len(shares))) + steps
    begins = distinct[starts]
    assign = looked_up(parts, np.searchsorted(begins, times, side="right"))

    def fold(number: int, begin: float) -> Fold:
        def earlier(rows: Rows[X]) -> Rows[X]:
            return rows.where((assign(rows) < number) & (rows.keys["time"] < begin))

        return replace(Fold.of_rows(number, assign), training=earlier)

    return [fold(number + 1, float(time)) for number, time in enumerate(begins)]
