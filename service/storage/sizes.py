"""How much memory an object holds, with all that it refers to."""

import gc
import sys
from types import FunctionType, ModuleType

import numpy as np


def bytes_held(root: object) -> int:
    seen, waiting, total = set(), [root], 0
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(each, type | ModuleType):
            seen.add(id(each))
            total += sys.getsizeof(each)
            waiting += _parts_of(each)
    return total


def _parts_of(whole: object) -> list[object]:
    if isinstance(whole, np.ndarray):
        return [whole.base]
    if isinstance(whole, FunctionType):  # Its code and its module belong to the program.
        return [whole.__closure__]
    return gc.get_referents(whole)
