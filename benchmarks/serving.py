"""/predict under load, beside long requests, and the cost of starting. Needs `wrk` and `curl`."""

import http.client
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from benchmarks import servers
from benchmarks.data import Data, arrow_stream, categorical, correlated
from benchmarks.harness import agree, duration, header, row, verdict
from logitd.readers.formats import ARROW

_UNIQUE = """math.randomseed(os.time())
function request()
  local id = string.format("%08x%08x", math.random(2^31), math.random(2^31))
  return wrk.format(nil, nil, nil, (wrk.body:gsub("UNIQUE", id)))
end"""


def _json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


@dataclass
class Load:
    server: servers.Server
    path: str
    body: bytes
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "application/json"})
    connections: int = 8

    def per_second(self) -> float:
        """The server has the first core, and the load comes from the last.

        The word UNIQUE in the body becomes a new random id in each request.
        """
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "body").write_bytes(self.body)
            lines = ['wrk.method = "POST"', f'wrk.body = io.open("{folder}/body", "rb"):read("*a")']
            lines += [f'wrk.headers["{name}"] = "{value}"' for name, value in self.headers.items()]
            lines += [_UNIQUE] * (b"UNIQUE" in self.body)
            Path(folder, "post.lua").write_text("\n".join(lines))
            pinned = ["taskset", "-c", str((os.cpu_count() or 1) - 1)]
            url = f"http://127.0.0.1:{self.server.port}{self.path}"
            said = subprocess.check_output(
                [
                    *pinned,
                    "wrk",
                    "-t1",
                    f"-c{self.connections}",
                    "-d2s",
                    "-s",
                    f"{folder}/post.lua",
                    url,
                ],
                text=True,
            )
        assert "Non-2xx" not in said, said
        return float(re.findall(r"Requests/sec:\s*([\d.]+)", said)[0])


def rates_of(loads: Mapping[str, Load]) -> dict[str, float]:
    rounds = [{name: load.per_second() for name, load in loads.items()} for _ in range(3)]
    return {name: statistics.median(each[name] for each in rounds) for name in loads}


def versus(title: str, rates: dict[str, float], ours: str, peer: str) -> None:
    if peer in rates:
        verdict(
            title,
            f"{rates[ours]:,.0f}/s",
            f"{peer}: {rates[peer]:,.0f}/s",
            rates[ours] / rates[peer],
        )


def _tensor(rows: Any) -> dict[str, Any]:
    return {"name": "X", "datatype": "FP64", "shape": rows.shape}


def _against_mlserver(ours: servers.Server, theirs: servers.Server, data: Data) -> None:
    with servers.tutorial(one_core=True) as empty:
        for count in (1, 1_000):
            rows = data.X[:count]
            infer = {
                "inputs": [_tensor(rows) | {"data": rows.ravel()}],
                "outputs": [{"name": "predict_proba"}],
            }
            loads = {
                "JSON": Load(ours, "/predict", _json({"model_id": "m", "X": rows})),
                "MLServer": Load(theirs, "/v2/models/m/infer", _json(infer)),
            }
            own, peer = (load.server.ask(load.path, load.body) for load in loads.values())
            agree(own["probabilities"], peer["outputs"][0]["data"][1::2], 1e-9)
            if count == 1:
                rates = rates_of(
                    loads | {"an empty FastAPI route": Load(empty, "/empty", loads["JSON"].body)}
                )
                versus("/predict, one row", rates, "JSON", "MLServer")
                versus("/predict, one row", rates, "JSON", "an empty FastAPI route")
                continue
            rates = rates_of(loads | _binary_loads(ours, Data(rows, data.y[:count])))
            for form in ("JSON", "Arrow", "binary tensors"):
                versus(f"/predict, 1,000 rows, {form}", rates, form, "MLServer")


def _binary_loads(server: servers.Server, data: Data) -> dict[str, Load]:
    tensor = _tensor(data.X) | {"parameters": {"binary_data_size": data.X.nbytes}}
    head = _json({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    stream = arrow_stream(data.frame().drop(columns="y"))
    length = {"inference-header-content-length": str(len(head))}
    return {
        "Arrow": Load(
            server, "/predict?model_id=m", stream, {"content-type": ARROW, "accept": ARROW}
        ),
        "binary tensors": Load(server, "/v2/models/m/infer", head + data.X.tobytes(), length),
    }


def _one_record(server: servers.Server, data: Data) -> None:
    frame = categorical(5_000, 14, [5] * 6)
    server.call("/fit?target=y&name=table", arrow_stream(frame), ARROW)
    server.call("/fit?target=y&name=shaped&shapes=auto", arrow_stream(frame), ARROW)
    record = frame.drop(columns="y")[:1].to_dict("records")
    loads = {
        "record": Load(server, "/predict", _json({"model_id": "table", "data": record})),
        "the matrix form": Load(server, "/predict", _json({"model_id": "m", "X": data.X[:1]})),
        "shapes": Load(server, "/predict", _json({"model_id": "shaped", "data": record})),
    }
    rates = rates_of(loads)
    versus("/predict, one record with 6 categories in 20", rates, "record", "the matrix form")
    rates["the linear model"] = rates["record"]
    versus("The same, with learned shapes", rates, "shapes", "the linear model")


def _counting(server: servers.Server, data: Data) -> None:
    """What the counts for drift cost. A model that has no baseline is not counted."""
    document = server.ask("/models/m/export")
    document["report"]["baseline"] = None
    server.call("/models?name=bare", _json(document))
    loads = {
        name: Load(server, "/predict", _json({"model_id": model, "X": data.X[:1]}))
        for name, model in (("counted", "m"), ("not counted", "bare"))
    }
    versus("/predict, one row, counted for drift", rates_of(loads), "counted", "not counted")


def _start_and_idle(intercept: float, slopes: list[float]) -> None:
    found = []
    for _ in range(3):
        for start in (servers.logitd(), servers.mlserver(intercept, slopes)):
            with start as server:
                found.append((server.seconds_to_ready, server.memory() / 1e6))
    (own_start, own_idle), (start_time, idle) = np.median(np.reshape(found, (3, 2, 2)), axis=0)
    verdict(
        "Start to ready",
        duration(own_start),
        f"MLServer: {duration(start_time)}",
        start_time / own_start,
    )
    verdict("Idle memory", f"{own_idle:.0f} MB", f"MLServer: {idle:.0f} MB", idle / own_idle)


def _beside(
    title: str, server: servers.Server, one_row: bytes, path: str, body: bytes, media_type: str
) -> None:
    """A request is due every 4 ms, and is timed from then: so a stall counts for all it delays."""
    connection, waits = http.client.HTTPConnection("127.0.0.1", server.port), []
    with tempfile.NamedTemporaryFile() as file:
        file.write(body)
        file.flush()
        send = [
            "curl",
            "-sf",
            "-o",
            os.devnull,
            "-X",
            "POST",
            "-T",
            file.name,
            "-H",
            f"content-type: {media_type}",
        ]
        for _ in range(5):
            long, due = (
                subprocess.Popen([*send, f"http://127.0.0.1:{server.port}{path}"]),
                time.perf_counter(),
            )
            while long.poll() is None:
                time.sleep(max(0, (due := due + 0.004) - time.perf_counter()))
                connection.request(
                    "POST", "/predict", one_row, {"content-type": "application/json"}
                )
                assert b"probabilities" in connection.getresponse().read()
                waits.append(time.perf_counter() - due)
            assert long.returncode == 0
    p99 = float(np.quantile(waits, 0.99))
    row(
        f"p99 of one-row /predict beside {title}",
        f"{duration(p99)} (worst {duration(max(waits))})",
        "",
        "",
    )


def _isolation(training_rows: bytes, data: Data) -> None:
    one_row, large = _json({"model_id": "m", "X": data.X[:1]}), correlated(265_000, 20)
    with servers.logitd() as server:
        server.call("/fit?target=y&name=m", training_rows, ARROW)
        body = _json({"X": large.X, "y": large.y.astype(int)})
        _beside(
            f"a {len(body) / 1e6:.0f} MB JSON fit",
            server,
            one_row,
            "/fit",
            body,
            "application/json",
        )
        _beside(
            "a 1M-row /cv",
            server,
            one_row,
            "/cv?target=y",
            arrow_stream(correlated(1_000_000, 20).frame()),
            ARROW,
        )


def run() -> None:
    header()
    data = correlated(5_000, 20)
    training_rows = arrow_stream(data.frame())
    _isolation(training_rows, data)
    if not shutil.which("wrk") or "MLSERVER_VENV" not in os.environ:
        return row("/predict under load", "", "skipped: needs wrk, and MLSERVER_VENV", "")
    with servers.logitd(one_core=True) as ours:
        intercept, *slopes = ours.ask("/fit?target=y&name=m", training_rows, ARROW)[
            "coefficients"
        ].values()
        with servers.mlserver(intercept, slopes, one_core=True) as theirs:
            _against_mlserver(ours, theirs, data)
        _one_record(ours, data)
        _counting(ours, data)
    return _start_and_idle(intercept, slopes)
