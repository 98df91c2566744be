"""JSON that is already what the model needs goes straight into arrays, with no table library.

Anything unusual gives None, and takes the general way, which also words the errors.
"""

from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from core.encoding import Layout
from core.table import GAP, Coded, Column, Table, spelled
from service.requests import Columns, Records

_NUMBERS = {int, float, type(None)}
_LEVELS = {str, int, bool, type(None)}


def direct_roles(roles: Mapping[str, str | list[Any]]) -> dict[str, Column] | None:
    columns: dict[str, Column] = {}
    for role, values in roles.items():
        if role not in ("y", "weights", "offset") or isinstance(values, str):
            return None
        kinds = set(map(type, values))
        if kinds <= {int, float} and max(map(abs, set(values) if role == "y" else values)) < 2**53:
            columns[role] = np.array(values, float)
        elif kinds == {bool} or (
            kinds == {str} and all(each == each.strip() != "" for each in set(values))
        ):
            levels = {label: code for code, label in enumerate(dict.fromkeys(values))}
            columns[role] = Coded(
                np.array([levels[each] for each in values], np.intp), list(levels)
            )
        else:
            return None
    return columns


def direct_table(data: Records | Columns, layout: Layout) -> Table | None:
    try:
        if isinstance(data, dict):
            rows = len(data[layout.names[0]])
            cells = [cell for name in layout.numeric_names for cell in data[name]]
            texts = [data[each.name] for each in layout.categories]
        else:
            rows = len(data)
            cells = [record[name] for name in layout.numeric_names for record in data]
            texts = [list(map(itemgetter(each.name), data)) for each in layout.categories]
        if not rows or not set(map(type, cells)) <= _NUMBERS:
            return None
        numbers = np.array(cells, float).reshape(-1, rows).T
    except (KeyError, OverflowError):
        return None
    codes: list[int] = []
    levels = {}
    for category, column in zip(layout.categories, texts, strict=True):
        seen: dict[str, int] = {}
        for cell in column:
            if type(cell) not in _LEVELS:
                return None
            text = "" if cell is None else spelled(cell)
            codes.append(seen.setdefault(text, len(seen)) if text else GAP)
        levels[category.name] = list(seen)
    return Table(layout.names, numbers, np.array(codes, np.intp).reshape(-1, rows), levels)
