"""A request's rows as a ledger's cases: their ids, their values and their outcomes."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from datetime import UTC
from typing import Any

import numpy as np
import orjson
import pydantic_core

from logitd.core.data.reading import PERCENT
from logitd.core.data.spelling import GAP_WORDS, class_key, level_of, plain
from logitd.core.data.table import Coded, Dataset
from logitd.core.errors import InputError, listed, quoted
from logitd.core.model.predict import Prediction
from logitd.core.model.scorer import Scorer
from logitd.readers import dates, roles
from logitd.readers.frame import Frame
from logitd.readers.lists import json_frame, levels_of, refuse_nested
from logitd.service.messages.ledger import OutcomesRequest
from logitd.service.messages.requests import PredictRequest
from logitd.service.storage.ledger.book import DAY, Book
from logitd.service.storage.ledger.deciding import Entries
from logitd.service.storage.ledger.reviewing import Outcome
from logitd.service.storage.models import StoredModel

_LONGEST_ID = 200
_OR_NOT_RECORDED = '"record": false predicts without the ledger'


def case_key(text: str) -> bytes:
    return (level_of(text) or "").encode(errors="replace")


def _texts(frame: Frame, position: int) -> list[str | None]:
    """A column's cells as text, so that 7 and "7" are one."""
    if frame.cells:
        refuse_nested(frame.names[position], cells := frame.cells([position]))
        return list(map(level_of, cells))
    column = levels_of(frame, {"": position})[""]
    levels: list[Any] = [*column.levels, None]
    return [levels[code] for code in column.codes.tolist()]


def _ids(frame: Frame, book: Book, way_out: str = "") -> list[bytes | None]:
    """None for a row that is empty."""
    name = str(book.terms.settings.id)
    if not frame.has(name):
        message = (
            f"{book.name} keeps a ledger, so each row needs its id in the column {quoted(name)}"
        )
        raise InputError(f"{message}{way_out}", "data")
    texts = _texts(frame, frame.find(name))
    if None in texts or max(map(len, filter(None, texts))) > _LONGEST_ID:
        empty = set() if frame.empty_rows is None else set(frame.empty_rows.tolist())
        for row, text in enumerate(texts):
            if row not in empty and not 0 < len(text or "") <= _LONGEST_ID:
                message = (
                    f"row {row} needs an id of 1 to {_LONGEST_ID} characters in {quoted(name)}"
                )
                raise InputError(message, "data")
    return [text.encode(errors="replace") if text else None for text in texts]


def _hashes(book: Book, texts: Sequence[bytes], purpose: bytes) -> Iterator[int]:
    """Of 63 bits. Copying the keyed state takes half as long as keying it."""
    keyed = hashlib.blake2b(digest_size=8, key=book.secret, person=purpose)
    for text in texts:
        (own := keyed.copy()).update(text)
        yield int.from_bytes(own.digest()) >> 1


def entries_of(
    book: Book,
    stored: StoredModel,
    request: PredictRequest,
    frame: Frame,
    data: Dataset,
    prediction: Prediction,
) -> tuple[Entries, list[int] | None]:
    """And which rows they are, unless they are all."""
    ids = _ids(frame, book, f". {_OR_NOT_RECORDED}")
    cases = [each or b"" for each in ids]
    group_column, groups = _groups(book, stored, request, frame)
    extra = {name: _as_sent(frame, name, "keep") for name in request.keep or ()}
    extra |= {name: own.tolist() for name, own in data.costs.items()}
    if (offset := data.numbers("offset")) is not None:
        extra[offset_column(stored)] = offset.tolist()
    subjects: list[int | None] = [None] * frame.rows
    if groups is not None:
        extra[group_column] = groups
        own = [
            b"g" + g.encode(errors="replace") if g else c
            for g, c in zip(groups, cases, strict=True)
        ]
        subjects = list(_hashes(book, own, b"subject"))
    chances = [each if each == each else None for each in prediction.probabilities.tolist()]
    draws = [each / 2**63 for each in _hashes(book, cases, b"audit")]
    values, labels = (
        _values(stored, frame, data, extra, has_unscored=bool(prediction.unscored)),
        prediction.labels.tolist(),
    )
    rows = list(zip(cases, values, chances, labels, draws, subjects, strict=True))
    kept = [at for at, each in enumerate(ids) if each] if None in ids else None
    assert stored.identity.version is not None
    rows = rows if kept is None else [rows[at] for at in kept]
    return Entries(stored.identity.version, stored.certificate_key, rows), kept


def offset_name(model: Scorer) -> str:
    """The tensor that holds an offset. It gives way to a feature of the same name."""
    name = "offset"
    while name in model.columns:
        name += "_"
    return name


def offset_column(stored: StoredModel) -> str:
    offset = stored.scorer.reading.offset
    return (offset and offset.column) or offset_name(stored.scorer)


def _groups(
    book: Book, stored: StoredModel, request: PredictRequest, frame: Frame
) -> tuple[str, list[str | None] | None]:
    """The subjects' column, and each row's subject. A verdict would be too sure without them."""
    own, given = stored.scorer.reading.groups, request.groups
    if given is False or (given is None and own is None):
        return "", None
    name = (own and own.column) or (given if isinstance(given, str) else "groups")
    if isinstance(given, list):
        return name, list(map(level_of, given))
    if not frame.has(given or name):
        message = f"the model's rows have subjects, so {book.name}'s ledger needs their column "
        raise InputError(
            f"{message}{quoted(name)}. If none repeats, set `groups` to false", "groups"
        )
    return name, _texts(frame, frame.find(given or name))


def _as_sent(frame: Frame, name: str, *loc: str) -> list[Any]:
    """Arrow gives an object as a list of pairs."""
    return [
        dict(cell) if type(cell) is list and cell and type(cell[0]) is tuple else cell
        for cell in frame.as_sent(frame.find(name, *loc))
    ]


def _values(
    stored: StoredModel,
    frame: Frame,
    data: Dataset,
    extra: dict[str, list[Any]],
    *,
    has_unscored: bool,
) -> list[bytes]:
    """Each row as JSON. Numbers are as they were read, so that every form gives the same."""
    table = data.table
    names = table.numeric_names if table.levels or table.others else list(table.names)
    others: dict[str, list[Any]] = {}
    for name in stored.scorer.reading.units.keys() & names:
        others[name] = _with_unit(
            table.numbers[:, names.index(name)].tolist(), stored.scorer.reading.units[name]
        )
    for at, (name, levels) in enumerate(table.levels.items()):
        others[name] = list(map([*levels, None].__getitem__, table.codes[at].tolist()))
    others |= {name: _as_sent(frame, name) for name in table.others}
    others |= {name: own for name, own in extra.items() if name not in table.names}
    records = [dict(zip(names, row, strict=False)) for row in table.numbers.tolist()]
    if len(names) < len(table.names):
        in_order = dict.fromkeys(table.names)
        records = [in_order | each for each in records]
    for name, cells in others.items():
        for record, cell in zip(records, cells, strict=True):
            record[name] = cell
    for name, rows in _unread_cells(data, names) if data.doubts or has_unscored else ():
        sent = _as_sent(frame, name)
        for row in rows:
            records[row][name] = sent[row]
    return list(map(_json, records))


def _json(record: dict[str, Any]) -> bytes:
    """A copy, since orjson's own bytes keep a kilobyte each."""
    try:
        return bytes(memoryview(orjson.dumps(record, str)))
    except TypeError:  # Such as a long integer, or a key that is no text.
        return pydantic_core.to_json(record, bytes_mode="base64", inf_nan_mode="null", fallback=str)


def _with_unit(numbers: list[float], unit: str) -> list[Any]:
    form = "{0}{1}" if unit == PERCENT else "{1}{0}"
    return [form.format(plain(each), unit) if np.isfinite(each) else None for each in numbers]


def _unread_cells(data: Dataset, numeric: list[str]) -> list[tuple[str, list[int]]]:
    """By column, the rows that hold no number that can be used. A reviewer needs to see those."""
    found = [
        (name, np.flatnonzero(np.isinf(own)))
        for name, own in zip(numeric, data.table.numbers.T, strict=True)
    ]
    found += [(each.column, each.rows) for each in data.doubts if each.column in numeric]
    return [(name, rows.tolist()) for name, rows in found if len(rows)]


def outcomes_of(
    book: Book, stored: StoredModel, request: OutcomesRequest, frame: Frame
) -> list[Outcome]:
    """Without the rows that have none."""
    given = request.y or request.target or stored.target
    if given is None:
        raise InputError("give the outcomes in `y`, or their column's name in `target`", "target")
    labels = _labels(stored.scorer, *_column(frame, given, "target"))
    times = (
        [None] * frame.rows
        if request.time is None
        else _times(*_column(frame, request.time, "time"))
    )
    rows = zip(_ids(frame, book), labels, times, strict=True)
    return [(case, *label, time) for case, label, time in rows if case and label]


def _column(frame: Frame, given: str | list[Any], field: str) -> tuple[Frame, int]:
    if isinstance(given, str):
        return frame, frame.find(given, field)
    if len(given) != frame.rows:
        raise InputError(
            f"{field} has {len(given)} values, and the data has {frame.rows} rows", field
        )
    return json_frame({field: given}), 0


def _labels(model: Scorer, frame: Frame, position: int) -> list[tuple[int, bytes] | None]:
    """Each row's sign, and its label as the model spells it."""
    column = roles.classes(frame.names[position], frame.load(position))
    if not isinstance(column, Coded):
        column = Coded.of(plain(each) if each == each else None for each in column.tolist())
    classes, others = model.classes, set(map(class_key, model.reading.other_labels))
    signs = classes.sign_by_key()
    known = {
        class_key(each): (int(signs[class_key(each)]), orjson.dumps(each))
        for each in classes.labels
    }
    found = [known.get(class_key(level)) for level in column.levels]
    for level, label in zip(column.levels, found, strict=True):
        if label is None and class_key(level) not in others and not re.match(GAP_WORDS, str(level)):
            message = (
                f"{quoted(level)} is no outcome of this model's, which are {listed(classes.labels)}"
            )
            raise InputError(message, "target")
    return list(map([*found, None].__getitem__, column.codes.tolist()))


def _times(frame: Frame, position: int) -> list[int | None]:
    """A bare date means the end of that day, and a time with no zone is in UTC."""
    texts = _texts(frame, position)
    distinct = list(set(filter(None, texts)))
    try:
        moments = dates.settled(distinct, "dates")[1]
    except InputError as error:
        raise InputError(error.message, "time") from None
    known: dict[str | None, int] = {
        text: round(1_000 * each.replace(tzinfo=each.tzinfo or UTC).timestamp())
        + (DAY - 1) * dates.lacks_clock(text, each)
        for text, each in zip(distinct, moments, strict=True)
    }
    return list(map(known.get, texts))
