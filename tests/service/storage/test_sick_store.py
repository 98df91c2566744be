import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

import logitd
from benchmarks.postgres import USER
from tests.servers import ENDLESS, TINY, Server, eventually, free_port, need
from tests.service.storage.test_models import FLIPPED, chance


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    """Its cache has room for the model `m` alone."""
    started = Server(
        tmp_path_factory.mktemp("sick"), store=postgres.url, store_seconds=1.5, cache_bytes=1
    )
    started.ok("/fit", **FLIPPED, name="uncached")
    started.ok("/fit", **TINY, name="m")
    yield started
    started.stop()


def refused_writes(server, threads):
    """More of them than the server has threads for."""
    return [
        threads.submit(server.put, "/names/m", json={"version": 1}, timeout=10) for _ in range(40)
    ]


def test_a_frozen_database_gets_503_while_cached_models_predict(postgres, server):
    assert chance(server, "m") == 0.7
    with postgres.frozen(), ThreadPoolExecutor(40) as threads:
        writes = refused_writes(server, threads)
        assert (chance(server, "m"), chance(server, "uncached")) == (0.7, 503)
        assert {each.result().status_code for each in writes} == {503}
        server.refused("/fit", status=503, **FLIPPED, name="m")
        assert not server.is_ready()
        assert server.metric("logitd_store_up") == 0
    eventually(server.is_ready)
    assert server.get("/names/m").json() == {
        "name": "m",
        "pinned": None,
        "serving": 1,
        "versions": [1],
        "history": [],
    }
    server.logs("the model store takes writes again")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_the_server_stops_while_its_database_is_frozen(postgres, serve, stop):
    """After SIGINT, Python waits for every thread, so none may be stuck on the store."""
    server = serve(store=postgres.url, store_seconds=0.5, drain_seconds=0.1)
    server.wait_for(server.job(ENDLESS), "running")
    with postgres.frozen():
        eventually(lambda: not server.is_ready())
        server.process.send_signal(stop)
        server.process.wait(15)
    server.logs('"stopped"')


def test_a_locked_row_holds_up_no_read(postgres, server):
    with (
        postgres.locked(),
        ThreadPoolExecutor(40) as threads,
        psycopg.connect(postgres.url, autocommit=True) as watcher,
    ):

        def waiting():
            query = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
            return set(watcher.execute(query))

        writes = refused_writes(server, threads)
        first = eventually(lambda: len(found := waiting()) > 2 and found)
        assert chance(server, "uncached") == 0.3
        assert not any(each.done() for each in writes)
        assert {each.result().status_code for each in writes} == {503}
        assert not server.is_ready()
        eventually(lambda: not first & waiting(), 10)
    eventually(server.is_ready)


def test_a_read_only_database_is_not_ready(postgres, server):
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        for setting, is_ready in (("on", False), ("off", True)):
            connection.execute(f"ALTER SYSTEM SET default_transaction_read_only = {setting}")
            connection.execute("SELECT pg_reload_conf()")
            eventually(lambda wanted=is_ready: server.is_ready() == wanted)
    server.logs("ReadOnlySqlTransaction")


def test_a_locked_sqlite_file_is_not_ready(serve, tmp_path):
    server = serve(store=tmp_path / "a.db", store_seconds=0.5)
    with closing(sqlite3.connect(tmp_path / "a.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        eventually(lambda: not server.is_ready())
        server.logs("writes fail")
        assert server.delete("/models/any").status_code == 503
    eventually(server.is_ready)


def test_a_full_disk_is_found_with_no_request(serve):
    server = serve()
    before = server.process.rlimit(resource.RLIMIT_FSIZE)
    # The log is still shorter than this, and the store's files are longer.
    server.process.rlimit(resource.RLIMIT_FSIZE, (4_000, before[1]))
    server.logs("writes fail")
    assert not server.is_ready()


def test_a_job_that_ends_while_the_database_restarts_is_kept(postgres, server):
    (worker,) = server.workers()
    worker.suspend()
    job = server.job(TINY | {"name": "late"})
    postgres.stop()
    worker.resume()
    eventually(lambda: server.metric('logitd_tasks_running{pool="training"}') == 0)
    assert server.metric("logitd_jobs") == 1
    postgres.start()
    eventually(server.is_ready)
    assert server.wait_for(job, "done", "failed")["result"]["version"] == 1


@pytest.fixture
def pgbouncer(postgres):
    """Its address."""
    program = need(shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer"), "PgBouncer")
    port, settings = free_port(), postgres.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={postgres.port} user=logitd\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
    )
    with subprocess.Popen([program, settings], user=USER, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"process up" in line)
        yield postgres.url.replace(str(postgres.port), str(port))
        process.kill()


def test_behind_pgbouncer_in_transaction_mode(pgbouncer, serve):
    server = serve(store=pgbouncer)
    server.ok("/fit", **TINY, name="pooled")
    with ThreadPoolExecutor(4) as threads:
        replies = threads.map(lambda _: server.put("/names/pooled", json={"version": 1}), range(40))
        assert {each.status_code for each in replies} == {200}


def test_an_address_may_list_several_hosts(postgres, serve):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = postgres.url.replace("@", f"@127.0.0.1:{closed.getsockname()[1]},")
        server = serve(store=f"{address}?target_session_attrs=read-write")
        assert server.get("/models").status_code == 200
    assert "swordfish" not in server.log.read_text()


def test_a_replica_that_is_cut_off_says_how_stale_it_is_and_then_stops(serve, postgres):
    server = serve(store=postgres.url, store_seconds=0.5, max_stale_seconds=3)
    row = {"model_id": server.ok("/fit", **TINY)["model_id"], "X": [[1]]}
    assert "x-stale-seconds" not in server.send("/predict", **row).headers
    with postgres.frozen():
        eventually(lambda: "x-stale-seconds" in server.get("/health").headers)
        with pytest.warns(logitd.DataWarning, match="lost its store"):
            logitd.Client(server.url).predict(row["model_id"], row["X"])
        eventually(lambda: server.get("/health").status_code == 503)
        assert "max_stale_seconds" in server.refused("/predict", status=503, **row)
        assert server.get("/v2/health/ready").status_code == 503
    eventually(lambda: server.send("/predict", **row).status_code == 200)


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_of_any_encoding_keeps_any_text(serve, postgres, encoding):
    server, text = serve(store=postgres.new_database(encoding)), "5 € \x01 \0 年"
    server.ok("/fit", **TINY, description=text)
    assert server.get("/models").json()["models"][0]["description"] == text
    assert server.get("/jobs/年").status_code == server.get("/models/€").status_code == 404
