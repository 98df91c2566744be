"""Percentages and amounts of money: numbers with a sign of their unit."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitd.core.arrays import Array
from logitd.readers.cells import Cells

_DIGITS = r"(?P<digits>[-−]?[\d.,][\d.,'’ \x{a0}\x{202f}\x{2009}]*?)"
_SPACE = r"[\s\x{a0}\x{202f}]*"
# Accountants put a negative amount in brackets.
_AMOUNT = (
    rf"^(?P<open>[-−+(]?)(?P<before>\p{{Sc}}?){_SPACE}(?P<inner>\(?){_DIGITS}{_SPACE}"
    rf"(?P<after>[%\p{{Sc}}]?)\)?$"
)
#: Amounts in these currencies are written with a decimal point.
POINT_CURRENCIES = {"$", "£", "¥", "₹"}


def without_units(cells: Cells) -> tuple[Cells, Array]:
    """The cells with bare numbers for amounts, and each distinct value's unit, or ''."""
    parts = pc.extract_regex(cells.distinct, _AMOUNT)
    found = {
        field.name: np.array(pc.struct_field(parts, field.name).fill_null(""), object)
        for field in parts.type
    }
    units = found["before"] + found["after"]
    units[(found["before"] != "") & (found["after"] != "")] = ""
    opening = found["open"] + found["inner"]
    signs = np.where((opening == "") | (opening == "+"), "", "-").astype(object)
    bare = pa.array(signs + found["digits"], cells.distinct.type)
    return cells.reworded(pc.if_else(pa.array(units != ""), bare, cells.distinct)), units
