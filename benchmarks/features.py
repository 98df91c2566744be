"""Every other feature over HTTP, at two sizes: ten times the rows may cost ten times as much."""

import io
import json
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlencode

from benchmarks import servers
from benchmarks.data import arrow_stream, categorical, size
from benchmarks.harness import duration, header, medians, row
from logitd.readers.formats import ARROW

#: Sends a table, and gives the call to time.
Feature = Callable[[servers.Server, Any], Callable[[], object]]
_CERTIFIED = {"max_error": {"among_positive": 0.3, "among_negative": 0.1}}


def _sent(
    path: str, body: Callable[[Any], bytes] = arrow_stream, media_type: str = ARROW, **fields: Any
) -> Feature:
    query = urlencode(
        {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in fields.items()
        }
    )
    return lambda server, frame: partial(server.call, f"{path}?{query}", body(frame), media_type)


def _fit(**fields: Any) -> Feature:
    return _sent("/fit", target="y", **fields)


def _records(frame: Any) -> bytes:
    return b'{"data":' + str(frame.to_json(orient="records")).encode() + b"}"


def _saved(write: str, **options: Any) -> Callable[[Any], bytes]:
    def body(frame: Any) -> bytes:
        getattr(frame, write)(sink := io.BytesIO(), index=False, **options)
        return sink.getvalue()

    return body


def _got(path: str, fields: str = "") -> Feature:
    def feature(server: servers.Server, frame: Any) -> Callable[[], object]:
        model = server.ask(f"/fit?target=y&{fields}", arrow_stream(frame), ARROW)["model_id"]
        server.call(f"/predict?model_id={model}", arrow_stream(frame), ARROW)
        return partial(server.call, f"/models/{model}/{path}")

    return feature


def _revise(server: servers.Server, frame: Any) -> Callable[[], object]:
    """A model of the same table's first rows, since each size has its own true coefficients."""
    model = server.ask("/fit?target=y", arrow_stream(frame[:900]), ARROW)["model_id"]
    path = f"/models/{model}/revise"
    return _sent(path, target="y", recalibrate="slope", thresholds=_CERTIFIED)(server, frame)


_BYTES = "application/octet-stream"
_FEATURES: list[tuple[str, int, Feature]] = [
    ("Default fit", 20_000, _fit()),
    ("Newton", 20_000, _fit(solver="newton")),
    ("Gradient descent", 20_000, _fit(solver="gradient_descent")),
    ("SGD", 20_000, _fit(solver="sgd")),
    ("Firth", 20_000, _fit(penalty="firth")),
    ("Profile intervals", 20_000, _fit(ci="profile")),
    ("Clustered errors", 20_000, _fit(covariance={"cluster": "c1"})),
    ("Lasso path", 20_000, _fit(penalty={"strength": "cv", "l1_ratio": 1})),
    ("Certified thresholds", 20_000, _fit(thresholds=_CERTIFIED)),
    ("Splines", 20_000, _fit(splines={"x1": 5, "x2": 5})),
    ("Learned shapes", 20_000, _fit(shapes="auto")),
    ("/cv", 20_000, _sent("/cv", target="y")),
    ("JSON records", 20_000, _fit(body=_records, media_type="application/json")),
    ("CSV", 20_000, _fit(body=_saved("to_csv"), media_type=_BYTES)),
    (
        "CSV with decimal commas",
        20_000,
        _fit(body=_saved("to_csv", sep=";", decimal=","), media_type=_BYTES),
    ),
    ("Parquet", 20_000, _fit(body=_saved("to_parquet"), media_type=_BYTES)),
    ("xlsx", 5_000, _fit(body=_saved("to_excel", engine="xlsxwriter"), media_type=_BYTES)),
    ("/predict", 20_000, _sent("/predict", model_id="m")),
    (
        "/predict with 3 reasons and intervals",
        20_000,
        _sent("/predict", model_id="m", explain=3, interval=0.95),
    ),
    ("/predict with a column kept", 20_000, _sent("/predict", model_id="m", keep="x1")),
    ("Evaluate", 20_000, _sent("/models/m/evaluate", target="y")),
    ("Evaluate by 12 groups", 20_000, _sent("/models/m/evaluate", target="y", by="c1")),
    ("Revise: recalibrate and certify", 20_000, _revise),
    ("Drift", 20_000, _got("drift")),
    ("Report", 20_000, _got("report")),
    (
        "SQL of learned shapes",
        20_000,
        _got("export?format=sql&dialect=duckdb&table=t", "shapes=auto"),
    ),
    ("Scorecard", 20_000, _got("scorecard", "shapes=auto")),
]


def _listing(server: servers.Server) -> None:
    body = json.dumps({"X": [[0], [1], [0], [1]], "y": [0, 0, 1, 1]}).encode()
    for _ in range(10_000):
        server.call("/fit", body)

    def everything(path: str | None = "/models?limit=1000") -> None:
        while path:
            path = server.ask(path)["next"]

    times = medians(
        {
            "first": partial(server.call, "/models"),
            "all": everything,
            "fit": partial(server.call, "/fit", body),
        },
        3,
    )
    first, every, fit = map(duration, times.values())
    print(f"\nWith 10,000 models stored, the first page of /models takes {first},")
    print(f"listing all takes {every}, and a four-row /fit takes {fit}.")


def run() -> None:
    header(
        "10 numbers and 2 categories",
        "Rows",
        "Time",
        "At 10x the rows",
        "Memory over idle",
        "At 10x the rows",
    )
    with servers.logitd() as server:
        server.call("/fit?target=y&name=m", arrow_stream(categorical(10_000, 10, [4, 12])), ARROW)
        for title, rows, feature in _FEATURES:
            # Not in turns: a large task may end its worker, and the small one would start the next.
            small, large = (
                medians({title: feature(server, categorical(n, 10, [4, 12]))}, 3)[title]
                for n in (rows, 10 * rows)
            )
            row(
                title,
                size(rows),
                duration(small),
                f"{duration(large)} ({large / small:.1f}x)",
                *_peaks(feature, rows),
            )
        _listing(server)


def _peaks(feature: Feature, rows: int) -> list[str]:
    """On a new server, since a worker keeps some memory from its last task."""
    with servers.logitd() as server:
        server.call("/fit?target=y&name=m", arrow_stream(categorical(2_000, 10, [4, 12])), ARROW)
        warm, *calls = (
            feature(server, categorical(n, 10, [4, 12])) for n in (1_000, rows, 10 * rows)
        )
        warm()
        server.call("/columns", arrow_stream(categorical(100, 2, [])), ARROW)
        idle = server.memory()
        return [f"{max(server.peak_memory(call) - idle, 0) / 1e6:.0f} MB" for call in calls]
