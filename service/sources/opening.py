"""A request's `source` as Parts."""

from collections.abc import Iterator
from contextlib import contextmanager

from core.errors import InputError
from core.options import ByError
from core.parts import Parts
from core.table import Dataset
from service.errors import refusal
from service.readers.assembly import training_plan
from service.readers.columnar import data_columns
from service.readers.frame import Frame, RawColumn
from service.requests import TrainingFields
from service.settings import Settings
from service.sources.parquet import PieceReader, find_files, list_pieces
from service.sources.streamed import Streamed


@contextmanager
def open_source(
    source: str, request: TrainingFields, settings: Settings
) -> Iterator[Parts[Dataset]]:
    if settings.data_root is None:
        raise InputError(
            "`source` is off: the operator turns it on with LOGITD_DATA_ROOT", "source"
        )
    _refuse_what_needs_all_rows(request)
    root = settings.data_root.resolve()
    schema, pieces = list_pieces(root, find_files(root, source))
    names = [schema.names[i] for i in data_columns(schema)]
    plan = training_plan(Frame(names, 0, lambda _: RawColumn(None)), request)
    settings.limits.check_columns(len(plan.features))
    read = PieceReader(names, plan, settings.limits)
    if settings.dask_scheduler is None:
        yield Streamed(pieces, read)
        return
    try:
        from service.sources.cluster import on_cluster
    except ImportError:
        message = "LOGITD_DASK_SCHEDULER is set, but logitd was installed without its `dask` extra"
        raise refusal(503, "cluster_unavailable", message) from None
    with on_cluster(settings.dask_scheduler, pieces, read) as parts:
        yield parts


def _refuse_what_needs_all_rows(request: TrainingFields) -> None:
    roles = request.roles()
    needs = {
        **{f"`{role}` as a list": isinstance(given, list) for role, given in roles.items()},
        **{f"`{role}`": role in roles for role in ("groups", "time", "fold_ids", "cluster")},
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
