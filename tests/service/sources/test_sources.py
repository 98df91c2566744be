import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client

from tests.core.helpers import simulate
from tests.servers import Server, eventually, free_port

ROWS = 24_000


def make_table():
    X, y = simulate(ROWS, 3, strength=2)
    row = np.arange(ROWS)
    return pd.DataFrame(
        {
            "a": np.where(row % 97 == 0, np.nan, X[:, 0]),
            "b": X[:, 1] * 1e4 + 1e9,
            "constant": 2,
            # Each file holds only some of the levels.
            "region": [f"r{i // 3_000 + i % 2}" for i in row],
            "rare": ((y == 1) & (row % 2_000 < 2)) * 1,
            "w": row % 3,
            "o": X[:, 2] / 3,
            "y": np.where(y == 1, "yes", "no"),
        }
    )


TABLE = make_table()
BASE = {
    "target": "y",
    "weights": "w",
    "weight_kind": "frequency",
    "offset": "o",
    "exclude": ["rare"],
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside") / "root"
    for name in ("good", "mixed", "broken", "linked"):
        (folder / name).mkdir(parents=True)
    for part in range(4):
        TABLE[part * 6_000 :][:6_000].to_parquet(
            folder / "good" / f"{part}.parquet", row_group_size=2_500
        )
    (folder / "good" / "_SUCCESS").touch()
    TABLE[:50].to_parquet(folder / "mixed" / "0.parquet")
    TABLE[:50].astype({"w": float}).to_parquet(folder / "mixed" / "1.parquet")
    content = TABLE.to_parquet()
    (folder / "broken" / "cut.parquet").write_bytes(content[:-50])
    (folder / "broken" / "holed.parquet").write_bytes(content[:4] + bytes(5_000) + content[5_004:])
    (folder.parent / "private.parquet").write_bytes(content)
    (folder / "linked" / "link.parquet").symlink_to(folder.parent / "private.parquet")
    (folder / "door").symlink_to(folder.parent)
    return folder


class Cluster:
    """A scheduler and two worker processes on loopback."""

    def __init__(self, folder):
        port, program = free_port(), Path(sys.executable).with_name("dask")
        self.address = f"tcp://127.0.0.1:{port}"
        local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        worker = [
            "worker",
            self.address,
            "--nthreads=1",
            "--no-nanny",
            f"--local-directory={folder}",
        ]
        self.processes = [
            psutil.Popen([program, *command, *local], stderr=subprocess.DEVNULL, cwd=folder)
            for command in (["scheduler", f"--port={port}"], worker, worker)
        ]
        with Client(self.address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)

    def stop(self):
        for process in self.processes:
            if process.poll() is None:
                process.kill()
                process.wait()


@pytest.fixture(scope="module", params=["streamed", "cluster"])
def server(request, root, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    cluster = Cluster(folder) if request.param == "cluster" else None
    server = Server(folder, data_root=root, dask_scheduler=cluster.address if cluster else "")
    yield server
    server.stop()
    if cluster:
        cluster.stop()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"covariance": "robust", "interactions": [["a", "region"]]},
        {"penalty": {"strength": 0.003, "l1_ratio": 0.5}},
        {"exclude": ["region"]},
    ],
    ids=["default", "robust", "elastic net", "separated"],
)
def test_a_source_gives_the_in_memory_fit(server, options):
    found = server.ok("/fit", source="good", **BASE | options)
    expected = server.ok("/fit", TABLE.to_parquet(), **BASE | options)
    close = {"rel": 1e-8, "abs": 1e-8} if found["separation"] is None else {"rel": 1e-6}
    assert found["coefficients"].pop("constant") is expected["coefficients"].pop("constant") is None
    assert found["coefficients"] == pytest.approx(expected["coefficients"], **close)
    assert found["statistics"] == pytest.approx(expected["statistics"])
    for field in ("aliased", "separation", "estimator", "classes"):
        assert found[field] == expected[field]
    assert (found["separation"] is None) == ("exclude" not in options)
    assert found["metrics"]["confusion"] == expected["metrics"]["confusion"]
    assert found["metrics"]["auc"] == pytest.approx(expected["metrics"]["auc"], abs=1e-5)
    if found["inference"]:
        assert found["inference"]["a"]["std_error"] == pytest.approx(
            expected["inference"]["a"]["std_error"], rel=1e-5
        )


def test_a_source_gives_the_in_memory_shapes(server):
    options = BASE | {"shapes": {"monotone": {"a": "up"}}}
    found, expected = (
        server.ok("/fit", source="good", **options),
        server.ok("/fit", TABLE.to_parquet(), **options),
    )
    assert found["coefficients"] == pytest.approx(expected["coefficients"], abs=2e-3)


def test_a_source_gets_the_same_folds_as_a_job(server):
    found = server.wait_for(
        server.job(BASE | {"source": "good/*", "folds": 2, "seed": 4}, "/cv"), "done"
    )["result"]
    expected = server.ok("/cv", TABLE.to_parquet(), **BASE, folds=2, seed=4)
    assert (found["fold_accuracy"], found["rows_unscored"]) == (
        expected["fold_accuracy"],
        expected["rows_unscored"],
    )
    assert found["metrics"]["log_loss"] == pytest.approx(expected["metrics"]["log_loss"], rel=1e-9)


def test_a_column_with_no_value_in_any_file_is_left_out(server, root):
    TABLE[:500].assign(notes=None, more=np.nan).to_parquet(root / "empty.parquet")
    found = server.ok("/fit", source="empty.parquet", **BASE)
    assert [each["column"] for each in found["left_out"]] == ["notes", "more"]


def test_nothing_leaves_the_root(server, root):
    for source in (
        "../private.parquet",
        str(root.parent / "private.parquet"),
        "linked",
        "linked/*",
        "door/private.parquet",
        "door/*.parquet",
        "d*/priv*",
        "door/absent",
    ):
        assert "below the data root, links" in server.refused("/fit", source=source, **BASE)


def test_bad_files_and_what_needs_all_rows_are_named(server):
    assert "'mixed/1.parquet' and 'mixed/0.parquet' differ in 'w'" in server.refused(
        "/fit", source="mixed", **BASE
    )
    for source in ("broken/cut.parquet", "broken/holed.parquet"):
        assert f"'{source}' is damaged" in server.refused("/fit", source=source, **BASE)
    assert "no Parquet file" in server.refused("/fit", source="absent", **BASE)
    for options in (
        {"missing": "impute"},
        {"splines": {"a": 3}},
        {"groups": "region"},
        {"solver": "sgd"},
        {"predictions": True},
    ):
        assert "all rows in one place" in server.refused("/cv", source="good", **BASE, **options)


def test_a_lost_worker_changes_nothing_and_a_lost_scheduler_fails_the_job(serve, root, tmp_path):
    cluster = Cluster(tmp_path)
    try:
        server = serve(data_root=root, dask_scheduler=cluster.address)
        request = BASE | {"source": "good", "exclude": ["region"]}
        expected = server.ok("/fit", **request)["coefficients"]

        def interrupted_by(victim):
            job = server.job(request)
            assert (
                eventually(lambda: (found := server.get(job).json())["progress"] > 0 and found)[
                    "status"
                ]
                == "running"
            )
            victim.kill()
            return server.wait_for(job, "done", "failed")

        assert interrupted_by(cluster.processes[1])["result"]["coefficients"] == expected
        assert interrupted_by(cluster.processes[0])["error"]["status"] == 503
        assert len(server.get("/models").json()["models"]) == 2
    finally:
        cluster.stop()


def test_a_folder_of_parts_as_spark_and_pandas_leave_it(serve, tmp_path):
    table = TABLE[["a", "region", "y"]].assign(customer_id=np.arange(ROWS))
    table.loc[: ROWS // 4 - 1, "region"] = None
    for name in ("parts/_temporary", "delta/_delta_log"):
        (tmp_path / name).mkdir(parents=True)
    table[: ROWS // 4].assign(region=np.nan).to_parquet(tmp_path / "parts/0.parquet")
    table[ROWS // 4 :].to_parquet(tmp_path / "parts/1.parquet")
    for name in ("parts/_temporary", "delta"):
        table[ROWS // 4 :].to_parquet(tmp_path / name / "1.parquet")
    server = serve(data_root=tmp_path)
    expected = server.ok("/fit", table.to_parquet(), target="y")
    for source in ("parts", "parts/**/*.parquet", "parts/*"):
        model = server.ok("/fit", source=source, target="y")
        assert model["coefficients"] == pytest.approx(expected["coefficients"])
        assert model["left_out"] == expected["left_out"] != []
    for source in ("delta", "delta/*.parquet"):
        assert "a Delta table" in server.refused("/fit", source=source, target="y")


def test_a_source_whose_subjects_repeat_is_refused_unless_told_to_ignore_that(server, root):
    (root / "panel").mkdir(exist_ok=True)
    for month in range(2):
        rows = TABLE[500 * month :][:500].assign(user_id=np.arange(500), shop_id=np.arange(500) % 3)
        rows.to_parquet(root / "panel" / f"{month}.parquet")
    assert "'user_id' repeats" in server.refused("/fit", source="panel", **BASE)
    assert "shop_id[2]" in server.ok("/fit", source="panel", groups=False, **BASE)["coefficients"]
    one_month = server.ok("/fit", source="panel/0.parquet", target="y", exclude=["rare"])
    assert one_month["left_out"][0]["column"] == "user_id"
