"""A request's `source` as Partitions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from logitd.core.data.roles import KEYS
from logitd.core.data.table import TrainingData
from logitd.core.errors import InputError
from logitd.core.options import ByError
from logitd.readers.columnar import data_columns
from logitd.readers.frame import Frame, RawColumn
from logitd.readers.plan import training_plan
from logitd.service.messages.requests import TrainingFields
from logitd.service.refusals import refusal
from logitd.service.settings import Settings
from logitd.service.sources.parquet import PieceReader, find_files, list_pieces
from logitd.service.sources.streamed import Streamed


@contextmanager
def open_source(source: str, request: TrainingFields, settings: Settings) -> Iterator[TrainingData]:
    if settings.data_root is None:
        raise InputError(
            "`source` is off: the operator turns it on with LOGITD_DATA_ROOT", "source"
        )
    _refuse_what_needs_all_rows(request)
    root = settings.data_root.resolve()
    schema, pieces = list_pieces(root, find_files(root, source))
    names = [schema.names[i] for i in data_columns(schema)]
    plan = training_plan(Frame(names, 0, lambda _: RawColumn(None)), request)
    settings.limits.check_columns(len(plan.names))
    # No batch can tell that a column is empty in all the others too.
    read = PieceReader(names, replace(plan, drops_empty_columns=False), settings.limits)
    offset = request.offset if isinstance(request.offset, str) else None
    if settings.dask_scheduler is None:
        yield TrainingData(Streamed(pieces, read), offset_column=offset)
        return
    try:
        from logitd.service.sources.cluster import on_cluster
    except ImportError:
        message = "LOGITD_DASK_SCHEDULER is set, but logitd was installed without its `dask` extra"
        raise refusal(503, "cluster_unavailable", message) from None
    with on_cluster(settings.dask_scheduler, pieces, read) as parts:
        yield TrainingData(parts, offset_column=offset)


def _refuse_what_needs_all_rows(request: TrainingFields) -> None:
    roles = request.roles()
    needs = {
        **{f"`{role}` as a list": isinstance(given, list) for role, given in roles.items()},
        **{f"`{role}`": role in roles for role in KEYS},
        '`missing`: "impute"': request.missing == "impute",
        "`splines`": bool(request.splines),
        "`max_error`": isinstance(request.thresholds, ByError),
        "solver sgd": request.solver.name == "sgd",
        "`predictions`": getattr(request, "predictions", False),
    }
    for what in (what for what, asked in needs.items() if asked):
        message = (
            f"{what} needs all rows in one place, so not a `source`: leave it out, or send the rows"
        )
        raise InputError(message, "source")
