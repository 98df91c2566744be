"""Learn the effects of a text column's words, pairs of words and groups of letters."""

from typing import Any

import numpy as np

from logitd.core.arrays import Array, Floats, Ints, Mask
from logitd.core.data.bags import Bags
from logitd.core.data.words import LetterGroups
from logitd.core.features.inputs.base import LEAST_ROWS
from logitd.core.features.prevalidation import FoldedRows, WideDesign, sparse_ones
from logitd.core.features.vocabulary import rounded, that_matter

#: A model keeps at most so many words, as many pairs, and as many groups of letters.
MOST_KEPT = 50_000
# The commonest pairs and groups are fitted, up to so many of each.
_MOST_FITTED = 200_000
# The prior deviations of a pair and of a group, beside a word's. A word has about 15 groups.
_PAIR_DEVIATION, _GROUP_DEVIATION = 0.7, 0.3
_LOW_BITS = 2**32 - 1


def distinct_in_rows(rows: Ints, entries: Array) -> tuple[Ints, Ints]:
    """Each row's entries once, in rising order."""
    keys = rows << 32
    keys |= entries
    keys.sort()
    is_new = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_new[1:])
    keys = keys[is_new]
    return keys >> 32, keys & _LOW_BITS


def _commonest(rows: Array, most: int) -> Mask:
    least = np.partition(rows, -most - 1)[-most - 1] + 1 if len(rows) > most else 0
    return np.asarray(rows >= max(least, LEAST_ROWS))


def _ones(rows: Ints, columns: Array, shape: tuple[int, int]) -> Any:
    """`rows` rise."""
    return sparse_ones(rows.searchsorted(np.arange(shape[0] + 1)), columns, shape[1])


def _words(bags: Bags, repeats: Floats) -> tuple[Any, Ints]:
    """Each row's words, and each word's number of rows."""
    rows, words = distinct_in_rows(bags.owners(), bags.entries)
    counts = np.bincount(words, repeats[rows], len(bags.names)).astype(np.intp)
    return _ones(rows, words, (len(bags), len(bags.names))), counts


def _pairs(bags: Bags, places: Ints, repeats: Floats) -> tuple[Any, Ints, Ints]:
    """The same for pairs of the words that have `places`, and each pair's key."""
    own, owners = places[bags.entries], bags.owners()
    is_pair = (own[:-1] >= 0) & (own[1:] >= 0) & (owners[:-1] == owners[1:])
    # Sorted by pair, a pair's rows lie together, so that one sort also numbers the pairs.
    pairs, rows = distinct_in_rows(
        (own[:-1] * MOST_KEPT + own[1:])[is_pair] - 2**31, owners[1:][is_pair]
    )
    starts = np.flatnonzero(np.diff(pairs, prepend=-(2**40)))
    sizes = np.diff(starts, append=len(pairs))
    counts = np.diff(np.append(0, repeats[rows].cumsum())[np.append(starts, len(rows))]).astype(
        np.intp
    )
    kept = _commonest(counts, _MOST_FITTED)
    by_pair = sparse_ones(np.append(0, sizes[kept].cumsum()), rows[kept.repeat(sizes)], len(bags))
    return by_pair.T.tocsr(), counts[kept], pairs[starts[kept]] + 2**31


def _groups(bags: Bags, word_rows: Ints, width: int) -> tuple[Any, Array, LetterGroups, Ints]:
    """Each word's groups of letters, each group's rows, and one place of each among all."""
    groups = LetterGroups.of(bags.names)
    order = groups.keys.argsort()
    keys = groups.keys[order]
    is_new = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_new[1:])
    numbers, words = is_new.cumsum() - 1, groups.words[order]
    counts = np.bincount(numbers, word_rows[words])
    kept = _commonest(counts, _MOST_FITTED)
    starts = np.append(0, np.bincount(numbers)[kept].cumsum())
    return (
        sparse_ones(starts, words[kept[numbers]], width).T.tocsr(),
        counts[kept],
        groups,
        order[is_new][kept],
    )


def fit_text(bags: Bags, rows: FoldedRows) -> tuple[dict[str, Any], Floats]:
    """The fields of a TextInput, and the rows' pre-validated scores."""
    from scipy.sparse import hstack  # Slow to load.

    bags = bags.trimmed()
    by_word, word_rows = _words(bags, rows.counts)
    is_known = _commonest(word_rows, MOST_KEPT)
    by_pair, pair_rows, pair_keys = _pairs(
        bags, np.where(is_known, is_known.cumsum() - 1, -1), rows.counts
    )
    words, width = len(is_known), len(is_known) + len(pair_rows)
    sharing, group_rows, groups, examples = _groups(bags, word_rows, width)
    scales = np.maximum(bags.sizes, 1) ** -0.5
    design = WideDesign(hstack([by_word, by_pair], "csr"), scales, sharing)
    del by_word, by_pair
    blocks: list[tuple[Array, Array | float]] = [
        (word_rows, is_known),
        (pair_rows, _PAIR_DEVIATION),
        (group_rows, _GROUP_DEVIATION),
    ]
    ridge = rows.fitted_by_counts(design, design, blocks)
    mean = ridge.coef @ np.full(ridge.coef.shape[1], 1 / ridge.coef.shape[1], np.float32)
    effects, of_pairs, of_groups = design.by_column(mean)[:words], mean[words:width], mean[width:]
    total = float(word_rows @ effects**2 + pair_rows @ of_pairs**2)
    pairs = that_matter(pair_rows * of_pairs**2, total, MOST_KEPT)
    # Groups serve only the words that the model lacks, so each known word counts once.
    spread = np.bincount(sharing.indices, minlength=len(of_groups)) * of_groups**2
    kept = that_matter(spread, float(spread.sum()), MOST_KEPT)
    first, second = (each.tolist() for each in np.divmod(pair_keys[pairs], MOST_KEPT))
    fields = {
        "words_known": [bags.names[at] for at in np.flatnonzero(is_known).tolist()],
        "effects": rounded(effects[is_known]),
        "rows": word_rows[is_known].tolist(),
        "pairs": list(
            zip(first, second, rounded(of_pairs[pairs]), pair_rows[pairs].tolist(), strict=True)
        ),
        "groups": dict(zip(groups.spelled(examples[kept]), rounded(of_groups[kept]), strict=True)),
        "usual_words": float(np.median(np.maximum(bags.sizes, 1))),
    }
    return fields, ridge.scores
