"""A request's `source` as Partitions."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from logitd.core.data.provenance import DataRecord
from logitd.core.data.reading import TrainingData
from logitd.core.data.roles import KEYS
from logitd.core.data.table import Coded
from logitd.core.errors import InputError, quoted
from logitd.core.features.inputs import CellKind
from logitd.core.limits import Limits
from logitd.core.threshold_options import ByError, capacity_in
from logitd.readers.assembly import described
from logitd.readers.cells import is_text
from logitd.readers.column_types import ColumnReader
from logitd.readers.frame import Frame, RawColumn
from logitd.readers.not_features import EMPTY
from logitd.readers.plan import Plan, training_plan
from logitd.service.messages.records import record_files
from logitd.service.messages.requests import TrainingFields
from logitd.service.refusals import refusal
from logitd.service.settings import Settings
from logitd.service.sources.files import find_files
from logitd.service.sources.parquet import Piece, PieceReader, list_pieces
from logitd.service.sources.streamed import Streamed


@contextmanager
def open_source(
    source: str, request: TrainingFields, settings: Settings
) -> Iterator[tuple[TrainingData, Future[DataRecord]]]:
    if settings.data_root is None:
        raise InputError(
            "`source` is off: the operator turns it on with LOGITD_DATA_ROOT", "source"
        )
    _refuse_what_needs_all_rows(request)
    root = settings.data_root.resolve()
    schema, pieces = list_pieces(root, files := find_files(root, source))
    limits = settings.limits
    plan = training_plan(
        Frame(schema.names, 0, partial(_ids_that_may_repeat, schema, pieces, limits)),
        request,
        limits,
    )
    if plan.subjects:
        message = (
            f"{quoted(plan.subjects.name)} repeats, so the rows are not independent, and `groups` "
            "needs them all in one place. Send the rows, or set `groups` to false to ignore that"
        )
        raise InputError(message, "groups")
    limits.check_columns(len(plan.names))
    read, first = _reader(PieceReader(schema, plan, limits, request.gaps), pieces[0])
    record = record_files(request.data_name or source, files)
    if settings.dask_scheduler is None:
        yield described(Streamed(pieces, read), first, request), record
        return
    try:
        from logitd.service.sources.cluster import on_cluster
    except ImportError:
        message = "LOGITD_DASK_SCHEDULER is set, but logitd was installed without its `dask` extra"
        raise refusal(503, "cluster_unavailable", message) from None
    with on_cluster(settings.dask_scheduler, pieces, read) as parts:
        yield described(parts, first, request), record


def _ids_that_may_repeat(
    schema: pa.Schema, pieces: list[Piece], limits: Limits, position: int
) -> RawColumn:
    """A column's first batch, and any later cells that repeat it, as in a panel sorted by month."""
    read = PieceReader(schema, Plan([], [position], {}, {}), limits, ())
    batches = (frame.load(position).values for piece in pieces for frame in read.frames(piece))
    first = next(batches)
    if len(known := first.drop_null().unique()) == len(first) - first.null_count:
        for batch in batches:
            if len(again := batch.filter(pc.is_in(batch, known, skip_nulls=True))):
                return RawColumn(pa.chunked_array([*first.chunks, *again.chunks]))
    return RawColumn(first)


def _reader(read: PieceReader, piece: Piece) -> tuple[PieceReader, ColumnReader]:
    """No batch sees a whole column. So text is a category, and the first batch tells the ids."""
    plan = read.plan
    first = ColumnReader(next(read.frames(piece)), plan, read.limits, gaps=read.gaps)
    # A column that is empty here may have values further on.
    filled = {field.name for field in read.schema if not pa.types.is_null(field.type)}
    typed = first.features()
    first.columns = [
        each
        for each in typed
        if each.left_out and not (each.left_out == EMPTY and each.name in filled)
    ]
    kept = dict(zip(plan.names, plan.positions, strict=True))
    for column in first.columns:
        del kept[column.name]
    texts = {name for name, at in kept.items() if is_text(read.schema.field(at).type)}
    codes = {each.name for each in typed if isinstance(each.values, Coded)}
    kinds: dict[str, CellKind] = dict.fromkeys(texts | codes, "levels")
    plan = Plan(
        list(kept), list(kept.values()), {**kinds, **plan.kinds}, plan.roles, costs=plan.costs
    )
    return replace(read, plan=plan), first


def _refuse_what_needs_all_rows(request: TrainingFields) -> None:
    roles = request.roles()
    needs = {
        **{f"`{role}` as a list": isinstance(given, list) for role, given in roles.items()},
        **{f"`{role}`": role in roles for role in KEYS},
        '`missing`: "impute"': request.missing == "impute",
        **{
            f"the column {quoted(n)}": True
            for n in (*request.text, *request.dates, *request.vectors)
        },
        "`splines`": bool(request.splines),
        "`max_error`": isinstance(request.thresholds, ByError),
        "`max_undecided`": capacity_in(request.thresholds) is not None,
        "solver sgd": request.solver.name == "sgd",
        "`predictions`": getattr(request, "predictions", False),
    }
    for what in (what for what, asked in needs.items() if asked):
        message = (
            f"{what} needs all rows in one place, so not a `source`: leave it out, or send the rows"
        )
        raise InputError(message, "source")
