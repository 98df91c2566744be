"""The service's client."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self

import httpx
import orjson
import pyarrow as pa

from logitd.exports.scorecard import Scorecard
from logitd.library.bodies import Body, body_of, json_body
from logitd.library.classifier import Classifier
from logitd.library.connection import Connection, step
from logitd.library.errors import NotFoundError, warn
from logitd.library.frames import Data, as_names, like, scorecard_frame
from logitd.library.ledger import Ledger
from logitd.library.results import Model, Result
from logitd.readers.formats import ARROW

#: An id, a name, `name@version`, or a model that the client gave.
Reference = str | Mapping[str, Any]
_AS_JOB = "respond-async"


def _reference(model: Reference) -> str:
    if not (found := model if isinstance(model, str) else model["model_id"]):
        raise NotFoundError("this model was not saved")
    return str(found)


def _path(model: Reference, action: str = "") -> str:
    return f"models/{step(_reference(model))}/{action}".rstrip("/")


class Client:
    """Each method takes its route's fields as keywords, and gives its reply.

    Rows are a frame of pandas or polars, an Arrow table, a NumPy array, a list of records, a dict
    of columns, or a file's path. `y`, `weights` and the other roles are a column's name or values.
    A reply's warnings are raised as `DataWarning`.
    """

    def __init__(
        self,
        url: str = "http://localhost:8000",
        api_key: str | None = None,
        *,
        retries: int = 12,
        progress: bool | None = None,
        **http: Any,
    ) -> None:
        """`api_key` is by default LOGITD_API_KEY. `progress` shows a bar for long jobs, by default
        in a terminal or a notebook. Other keywords, such as `verify`, go to `httpx.Client`."""
        key = os.environ.get("LOGITD_API_KEY") if api_key is None else api_key
        http.setdefault("timeout", httpx.Timeout(600, connect=10))
        session = httpx.Client(base_url=url, **http)
        if key:
            session.headers["authorization"] = f"Bearer {key.strip()}"
        self._connection = Connection(session, retries, progress)
        self._send = self._connection.send

    def close(self) -> None:
        self._connection.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def fit(self, data: Data | None = None, y: Any = None, **fields: Any) -> Model:
        """Train a model. With `source` or `recorded`, give no `data`. Ctrl-C cancels it."""
        return self._made("fit", body_of(data, fields | {"y": y}, trains=True))

    def predict(self, model: Reference, data: Data, **fields: Any) -> Data:
        """`probability`, `label` and more for each row, as the kind of frame that `data` is.

        pandas keeps its index, and has the model's version and any metrics in `attrs`.
        """
        body = body_of(data, {"data_name": None} | fields | {"model_id": _reference(model)})
        table = pa.ipc.open_stream(
            self._send("POST", "predict", body, accept=ARROW).content
        ).read_all()
        heading = orjson.loads(table.schema.metadata[b"logitd"])
        warn(heading["warnings"])
        return like(data, table, heading)

    def cv(self, data: Data | None = None, y: Any = None, **fields: Any) -> Result:
        return self._reported("cv", body_of(data, fields | {"y": y}, trains=True))

    def columns(self, data: Data, **fields: Any) -> Result:
        """How a table's columns would be read."""
        return Result(
            self._send("POST", "columns", body_of(data, {"data_name": None} | fields)).json()
        )

    def evaluate(
        self,
        model: Reference,
        data: Data | None = None,
        y: Any = None,
        against: Reference | None = None,
        **fields: Any,
    ) -> Result:
        fields |= {"y": y, "against": against and _reference(against)}
        return self._reported(_path(model, "evaluate"), body_of(data, fields))

    def revise(
        self, model: Reference, data: Data | None = None, y: Any = None, **fields: Any
    ) -> Model:
        return self._made(_path(model, "revise"), body_of(data, fields | {"y": y}))

    def drift(self, model: Reference, days: int | None = None) -> Result:
        result = Result(self._get(_path(model, "drift"), days=days).json())
        warn(result["warnings"])
        return result

    def ledger(self, name: str) -> Ledger:
        """The name's decisions and their outcomes. Its `put` starts keeping them."""
        return Ledger(self._connection, name)

    def model(self, model: Reference) -> Model:
        return self._model(self._get(_path(model)).json())

    def models(self, name: str | None = None) -> Iterator[Result]:
        """The newest first."""
        cursor = None
        while True:
            page = self._get("models", name=name, cursor=cursor).json()
            yield from map(Result, page["models"])
            if page["next"] is None:
                return
            cursor = httpx.URL(page["next"]).params["cursor"]

    def delete(self, model: Reference) -> None:
        """By its id, since a name would mean another version if the request had to be repeated."""
        path = _path(self.model(model))
        with suppress(NotFoundError):
            self._send("DELETE", path)

    def versions(self, name: str) -> Result:
        return Result(self._get(f"names/{step(name)}").json())

    def pin(self, name: str, version: int | None) -> Result:
        """None follows the latest version that was promoted."""
        return Result(
            self._send("PUT", f"names/{step(name)}", json_body({"version": version})).json()
        )

    def effects(self, model: Reference) -> Result:
        return Result(self._get(_path(model, "effects")).json())

    def report(self, model: Reference) -> str:
        """A self-contained HTML page."""
        return self._get(_path(model, "report")).text

    def plot(self, model: Reference, name: str) -> str:
        """One of the report's plots, as SVG."""
        return self._get(_path(model, f"plots/{step(name)}.svg")).text

    def sql(self, model: Reference, dialect: str, table: str, keep: Sequence[str] = ()) -> str:
        fields = {"dialect": dialect, "table": table, "keep": as_names(keep)}
        return self._get(_path(model, "export"), format="sql", **fields).text

    def scorecard(self, model: Reference, **scale: float) -> Data:
        """A frame with a row for each bin. `scale` may have `points`, `odds` and `pdo`."""
        reply = self._get(_path(model, "scorecard"), **scale)
        return scorecard_frame(Scorecard.model_validate_json(reply.content))

    def export(self, model: Reference) -> bytes:
        """The model's JSON document."""
        return self._get(_path(model, "export")).content

    def download(self, model: Reference) -> Classifier:
        return Classifier.from_export(self.export(model))

    def upload(
        self, model: Classifier | bytes, name: str | None = None, promote: bool | None = None
    ) -> Model:
        """Store a fitted classifier, or a document from `export`."""
        body = json_body(model if isinstance(model, bytes) else model.export())
        given = {"name": name or None, "promote": promote}
        query = {field: value for field, value in given.items() if value is not None}
        return self._model(
            self._send("POST", "models", lambda: body() | {"params": query}, **_once()).json()
        )

    def job(self, job_id: str) -> Result:
        return Result(self._get(f"jobs/{step(job_id)}").json())

    def cancel(self, job_id: str) -> Result:
        return Result(self._send("DELETE", f"jobs/{step(job_id)}").json())

    def health(self) -> Result:
        return Result(self._get("health").json())

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return self._get("metrics").text

    def _get(self, path: str, **query: object) -> httpx.Response:
        given = {name: value for name, value in query.items() if value is not None}
        return self._send("GET", path, lambda: {"params": given})

    def _model(self, reply: dict[str, Any]) -> Model:
        return Model(reply, partial(self.report, reply["model_id"]) if reply["model_id"] else None)

    def _made(self, path: str, body: Body) -> Model:
        reply, _ = self._connection.run(path, body, prefer=f"{_AS_JOB}, wait=1", **_once())
        warn(reply["warnings"])
        return self._model(reply)

    def _reported(self, path: str, body: Body) -> Result:
        """Always a job, which is what keeps the report."""
        reply, job_id = self._connection.run(path, body, prefer=_AS_JOB)
        warn(reply["warnings"])
        return Result(reply, lambda: self._get(f"jobs/{job_id}/report").text)


def _once() -> dict[str, str]:
    """However often the request is then repeated, it makes one model."""
    return {"idempotency-key": uuid.uuid4().hex}
