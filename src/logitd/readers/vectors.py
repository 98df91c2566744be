"""A column of lists of numbers, lists of strings, or objects from strings to numbers."""

from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from logitd.core.arrays import Floats, Ints
from logitd.core.data.bags import Bags
from logitd.core.data.spelling import spelled
from logitd.core.data.table import Other
from logitd.core.errors import InputError, quoted
from logitd.core.limits import Limits
from logitd.readers.cells import is_number, is_text
from logitd.readers.frame import Frame

_LARGEST = 1e30


def vectors_of(frame: Frame, position: int, limits: Limits) -> Other:
    """In a file of text, each cell is JSON."""
    name = frame.names[position]
    try:
        if frame.cells:
            found = _of_cells(frame.cells([position]), limits)
        else:
            found = _of_arrow(frame.load(position).values, limits)
    except (ValueError, OverflowError) as error:
        raise InputError(f"column {quoted(name)} {error}", "vectors") from None
    numbers = found.values if isinstance(found, Bags) else found
    if numbers is not None and (np.abs(numbers) > _LARGEST).any():
        raise InputError(f"column {quoted(name)} has a number too large to compute with", "vectors")
    return found


def _mixed() -> ValueError:
    return ValueError("must hold lists of numbers, or lists of strings, or objects of numbers")


def _of_cells(cells: list[Any], limits: Limits) -> Other:
    try:
        cells = [orjson.loads(each or "null") if isinstance(each, str) else each for each in cells]
    except ValueError:
        raise ValueError('must hold JSON, such as [0.1, 2], ["a", "b"] or {"a": 2}') from None
    rows = [each for each in cells if each is not None]
    forms = set(map(type, filter(None, rows)))
    if forms not in ({list}, {dict}, set()) or not set(map(type, rows)) <= {list, dict}:
        raise _mixed()
    sizes = np.array([len(each or ()) for each in cells])
    inner = list(
        chain.from_iterable(each.values() if isinstance(each, dict) else each for each in rows)
    )
    kinds = set(map(type, inner))
    if kinds <= {str} and forms != {dict}:
        return _once_each(Bags.of(list(map(spelled, each or ())) for each in cells))
    if not kinds <= {int, float, bool, NoneType}:
        raise _mixed()
    if forms == {list}:
        return _matrix(sizes, np.array(inner, float), limits)
    return _with_values(Bags.of(list(each or ()) for each in cells), np.array(inner, float))


def _of_arrow(column: pa.ChunkedArray, limits: Limits) -> Other:
    values, kind = column.combine_chunks(), column.type
    if pa.types.is_map(kind):
        values = values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    elif not any(
        test(kind)
        for test in (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    ):
        return _of_cells(values.to_pylist(), limits)
    sizes, inner = np.asarray(pc.list_value_length(values).fill_null(0), np.intp), values.flatten()
    if is_number(inner.type) and len(inner):
        return _matrix(sizes, _floats(inner), limits)
    names, numbers = inner.flatten() if pa.types.is_map(kind) else (inner, None)
    if names.null_count or (numbers is not None and not is_number(numbers.type)):
        raise _mixed()
    if (
        len(names)
        and numbers is None
        and not is_text(getattr(names.type, "value_type", names.type))
    ):
        raise _mixed()
    coded = names.dictionary_encode()
    found = [
        spelled(each) if numbers is None else str(each) for each in coded.dictionary.to_pylist()
    ]
    bags = Bags(np.append(0, sizes.cumsum()), np.asarray(coded.indices, np.int32), found)
    return _once_each(bags) if numbers is None else _with_values(bags, _floats(numbers))


def _floats(numbers: pa.Array) -> Floats:
    return np.asarray(numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _matrix(sizes: Ints, numbers: Floats, limits: Limits) -> Floats:
    """A null or an empty list is a gap."""
    filled = np.flatnonzero(sizes)
    width = int(sizes[filled[0]])
    for row in filled[sizes[filled] != width][:1]:
        raise ValueError(f"has {sizes[row]} numbers in row {row}, and {width} in row {filled[0]}")
    limits.check_cells(len(sizes), width)
    if len(filled) == len(sizes):
        return numbers.reshape(-1, width)
    matrix = np.full((len(sizes), width), np.nan)
    matrix[filled] = numbers.reshape(-1, width)
    return matrix


def _keeping(bags: Bags, kept: Ints, values: Floats | None) -> Bags:
    return Bags(kept.searchsorted(bags.starts), bags.entries[kept], bags.names, values)


def _once_each(bags: Bags) -> Bags:
    """A tag that a row repeats counts once."""
    firsts = np.unique(bags.owners() * len(bags.names) + bags.entries, return_index=True)[1]
    return _keeping(bags, np.sort(firsts), None)


def _with_values(bags: Bags, values: Floats) -> Bags:
    """A zero or a null is the same as no entry."""
    kept = np.flatnonzero(np.abs(values) > 0)
    return _keeping(bags, kept, values[kept])
