"""The columns that hold neither numbers nor levels: text, dates and vectors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitd.core.arrays import Floats, Mask
from logitd.core.data.bags import Bags
from logitd.core.data.spelling import GAP_WORDS, level_key, level_of, spelled
from logitd.core.data.table import Doubt, Other
from logitd.core.data.words import words_of
from logitd.core.errors import InputError, TooLargeError, quoted
from logitd.core.features.inputs import CellKind
from logitd.core.features.inputs.dates import DatesInput
from logitd.core.limits import Limits
from logitd.core.model.scorer import Scorer
from logitd.core.schema import Scalar
from logitd.readers import dates
from logitd.readers.cells import is_text, unusable
from logitd.readers.frame import Frame
from logitd.readers.lists import levels_of, refuse_nested
from logitd.readers.vectors import vectors_of

_EPOCH, _NO_OFFSET = datetime(1970, 1, 1), timedelta(0)
_PARTIAL = "the model needs both the date and the time of day"


@dataclass
class OtherReader:
    frame: Frame
    limits: Limits
    gaps: Sequence[Scalar]
    #: None in training.
    model: Scorer | None
    #: In training: each date column's order of day and month, where it has one.
    orders: dict[str, str] = field(default_factory=dict)
    #: In training: each sparse matrix's number of columns.
    widths: dict[str, int] = field(default_factory=dict)
    doubts: list[Doubt] = field(default_factory=list)

    def read(self, name: str, position: int, kind: CellKind) -> Other:
        if kind == "vectors":
            self._check_width(name, 0 if self.frame.cells else self.frame.load(position).width)
            return vectors_of(self.frame, position, self.limits)
        return self._text(name, position) if kind == "text" else self._dates(name, position)

    def _check_width(self, name: str, width: int) -> None:
        """Another width means another vectorizer, whose columns mean other things."""
        if not self.model:
            self.widths |= {name: width} if width else {}
        elif width and width != (trained := self.model.reading.widths.get(name, width)):
            message = f"{quoted(name)} has {width:,} columns, and had {trained:,} in training"
            raise InputError(message, "data")

    def _withhold_partial(self, name: str, lacks_clock: Mask, lacks_day: Mask) -> None:
        """A bare date would pass for midnight, and a bare time for one in 1970."""
        for each in self.model.layout.inputs.deriving if self.model else ():
            if isinstance(each, DatesInput):
                is_partial = lacks_clock & each.uses_clock(name) | lacks_day & each.uses_day(name)
                if is_partial.any():
                    rows = np.flatnonzero(is_partial)
                    self.doubts.append(Doubt(name, rows, lambda _: _PARTIAL, is_scorable=True))

    def _text(self, name: str, position: int) -> Bags:
        """A gap is an empty text."""
        if self.frame.cells:
            texts = self.frame.cells([position])
            if set(map(type, texts)) != {str}:
                refuse_nested(name, texts)
                texts = [each if isinstance(each, str) else level_of(each) or "" for each in texts]
        else:
            texts = _texts_of(name, self.frame.load(position).values, self.limits)
        _check_length(name, max(map(len, texts)), self.limits)
        bags = Bags.of(map(words_of, texts))
        bags.texts = np.array(texts, object) if self.model else None
        return bags

    def _dates(self, name: str, position: int) -> Floats:
        """Each row's seconds since 1970 as written, and its zone's seconds ahead of UTC."""
        if (
            not self.frame.cells
            and (typed := _typed_moments(self.frame.load(position).values)) is not None
        ):
            is_day = pa.types.is_date(self.frame.load(position).values.type)
            self._withhold_partial(name, ~np.isnan(typed[:, 0]) & is_day, np.zeros(1, bool))
            return typed
        column = levels_of(self.frame, {name: position})[name]
        gaps = {level_key(spelled(each)) for each in self.gaps}
        texts = [str(each) for each in column.levels]
        filled = [at for at, text in enumerate(texts) if not _is_gap(text, gaps)]
        found: Sequence[datetime | None]
        if self.model:
            found = [dates.alone(texts[at], self.model.reading.dates.get(name)) for at in filled]
        else:
            order, found = dates.settled(
                [texts[at] for at in filled], "dates", f" in {quoted(name)}"
            )
            self.orders |= {name: order} if order else {}
        moments = np.full((len(texts) + 1, 2), np.nan)
        moments[filled] = np.reshape([_seconds(each) for each in found], (-1, 2))
        if unread := [at for at, each in zip(filled, found, strict=True) if each is None]:
            reason = "not a date, or one whose day and month are in doubt"
            self.doubts.append(
                Doubt(name, np.flatnonzero(np.isin(column.codes, unread)), lambda _: reason)
            )
        if self.model:
            lacks = np.zeros((len(texts) + 1, 2), bool)
            for at, each in zip(filled, found, strict=True):
                if each:
                    lacks[at] = dates.lacks_clock(texts[at], each), dates.lacks_day(texts[at])
            self._withhold_partial(name, *lacks[column.codes].T)
        return np.asarray(moments[column.codes])


def _is_gap(text: str, gaps: set[str]) -> bool:
    is_word = len(text) < 5 and (re.match(GAP_WORDS, text) is not None or text == "NaT")
    return is_word or (bool(gaps) and level_key(text) in gaps)


def _seconds(moment: datetime | None) -> tuple[float, float]:
    if moment is None:
        return np.nan, np.nan
    written = (moment.replace(tzinfo=None) - _EPOCH).total_seconds() // 1
    return written, (moment.utcoffset() or _NO_OFFSET).total_seconds()


def _typed_moments(values: pa.ChunkedArray) -> Floats | None:
    if not (pa.types.is_timestamp(values.type) or pa.types.is_date(values.type)):
        return None

    def seconds(moments: pa.ChunkedArray) -> Floats:
        times = moments.to_numpy().astype("M8[s]")
        return np.asarray(np.where(np.isnat(times), np.nan, times.astype(float)))

    if not getattr(values.type, "tz", None):
        return seconds(values)[:, None] * [1, 0]
    try:
        written = seconds(pc.local_timestamp(values))
    except pa.ArrowInvalid:
        raise InputError(f"the time zone {quoted(values.type.tz)} is unknown", "dates") from None
    return np.column_stack([written, written - seconds(values)])


def _texts_of(name: str, values: pa.ChunkedArray, limits: Limits) -> list[str]:
    if pa.types.is_dictionary(values.type) and is_text(values.type.value_type):
        # A dictionary can repeat one long text in every row.
        sizes = (pc.binary_length(each.dictionary).take(each.indices) for each in values.chunks)
        if sum(pc.sum(each).as_py() or 0 for each in sizes) > limits.max_body_bytes:
            message = f"the text in {quoted(name)} unpacks to over {limits.max_body_bytes:,} bytes"
            raise TooLargeError(f"{message} (max_body_bytes)", "file")
    try:
        return list(values.cast(pa.large_string()).fill_null("").to_pylist())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        raise unusable(name, values.type) from None


def _check_length(name: str, longest: int, limits: Limits) -> None:
    if longest > limits.max_text_length:
        message = f"column {quoted(name)} has a text of {longest:,} characters, past the limit of"
        raise InputError(f"{message} {limits.max_text_length:,} (max_text_length)", "text")
