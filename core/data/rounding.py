"""Compare numbers so that single precision changes nothing: 0.7 and 0.699999988 are one value.

Warehouses, tensors and frames often hold float32. Two numbers are alike if it rounds them to the
same one. Whole numbers are ids, counts and times, so no other whole number is ever like one.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from logitd.core.arrays import Floats

# Above this, single precision holds only whole numbers. Near zero, it holds nothing.
_SMALLEST, _LARGEST = 1e-30, 2.0**24
# A range that is narrower than this share of its ends has about a thousand values in it.
_NARROW = 1e-4


def least_alike(numbers: ArrayLike) -> Floats:
    """Where the stretch of the numbers that are like each of these begins."""
    exact = np.asarray(numbers, float)
    is_rounded = (np.abs(exact) > _SMALLEST) & (np.abs(exact) < _LARGEST)
    single = np.where(is_rounded, exact, 1).astype(np.float32)
    halfway = (single.astype(float) + np.nextafter(single, np.float32(-np.inf))) / 2
    above_whole = np.nextafter(np.ceil(exact) - 1, np.inf)
    return np.where(is_rounded, np.maximum(halfway, above_whole), exact)


def greatest_alike(numbers: ArrayLike) -> Floats:
    return -least_alike(-np.asarray(numbers, float))


def both_precisions(number: float) -> tuple[float, float]:
    """What it becomes in single precision, and the shortest number that becomes that."""
    if not _SMALLEST < abs(number) < _LARGEST:
        return number, number
    return float(single := np.float32(number)), float(str(single))


def in_any_precision(codes: Iterable[float]) -> list[float]:
    """Codes such as -99.9, each with the forms that it may arrive in."""
    return sorted({form for code in codes for form in (code, *both_precisions(code))})


def needs_all_digits(low: float, high: float) -> bool:
    """Whether a column of this range varies only in digits that single precision lacks."""
    is_narrow = high - low < _NARROW * max(-low, high)
    return is_narrow and low < high and any(end not in both_precisions(end) for end in (low, high))
