"""The one tokeniser: text as words, and words as groups of letters."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Array, Ints
from logitd.core.data.spelling import folded

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between their words.
_UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
)
# Python takes accents, and the vowel signs of Hebrew, Arabic and Indic scripts, for no letters.
_SIGNS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff"
_LONGEST_WORD = 40
_WORD = re.compile(rf"(?:[^\W{_UNSPACED}]|[{_SIGNS}]){{1,{_LONGEST_WORD}}}|[^\s\x00\ud800-\udfff]")
_ASCII_WORD = re.compile(rf"\w{{1,{_LONGEST_WORD}}}|[^\s\x00\x1c-\x1f]", re.ASCII)
SHORTEST_GROUP, LONGEST_GROUP = 3, 5
# Any large odd numbers do: a group's key is its letters times these, modulo 2**64.
_PLACES = np.array(
    [pow(0x9E3779B97F4A7C15, 1 + at, 2**64) for at in range(LONGEST_GROUP)], np.uint64
)


def words_of(text: str) -> list[str]:
    """Without letter case. A mark or an emoji is a word by itself."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())  # The same words, in half the time.
    return _WORD.findall(folded(text).replace("’", "'"))


class LetterGroups(NamedTuple):
    """All groups of neighbouring letters in some words, with a space at each end of a word."""

    keys: Array
    #: Each one's word, its length, and where it begins in `text`.
    words: Ints
    lengths: Ints
    starts: Ints
    text: str

    @classmethod
    def of(cls, words: Sequence[str]) -> LetterGroups:
        text = f" {' '.join(words)} "
        letters = np.frombuffer(f"{text}    ".encode("utf-32-le"), np.uint32)
        is_space = letters == ord(" ")
        size, spaces = len(text), is_space.cumsum()
        keys = np.empty((LONGEST_GROUP, size), np.uint64)
        for at, place in enumerate(_PLACES):
            np.multiply(letters[at : at + size], place, out=keys[at])
        keys = keys.cumsum(axis=0, dtype=np.uint64)[SHORTEST_GROUP - 1 :]
        # No space lies inside a group.
        inner = range(SHORTEST_GROUP - 2, LONGEST_GROUP - 1)
        fits = np.array([spaces[last : last + size] == spaces[:size] for last in inner])
        longer, starts = fits.nonzero()
        return cls(keys[fits], spaces[starts] - 1, longer + SHORTEST_GROUP, starts, text)

    def spelled(self, chosen: Ints) -> list[str]:
        places = zip(self.starts[chosen].tolist(), self.lengths[chosen].tolist(), strict=True)
        return [self.text[start : start + length] for start, length in places]


def group_keys(groups: Sequence[str]) -> Array:
    letters = np.array(groups, f"U{LONGEST_GROUP}").view(np.uint32).reshape(-1, LONGEST_GROUP)
    return np.asarray(letters @ _PLACES)
