import json
import select
import time
from contextlib import ExitStack, suppress

import pytest

from benchmarks.servers import post_head
from tests.servers import ENDLESS, TINY, eventually, shared_server

MIB = 2**20
UNFINISHED = post_head("/predict", 780_000) + b" " * 779_000
HELD = "logitd_transfer_bytes"
impatient = shared_server(stall_seconds=1)
small = shared_server(max_memory_bytes=520 * MIB)


def all_of(connection):
    """What comes until the server closes the connection."""
    parts = []
    with suppress(ConnectionError):
        while part := connection.recv(MIB):
            parts.append(part)
    return b"".join(parts)


def takes_upload(server, size):
    """The body is no JSON, which the server can tell only once it has all of it."""
    return server.put("/names/none", content=b" " * size).status_code == 422


@pytest.fixture
def held():
    with ExitStack() as stack:
        yield stack.enter_context


def test_silent_and_trickling_callers_are_timed_out(impatient, held):
    silent = [b"", b"POST /fit HTT", post_head("/predict", 10), post_head("/fit", 10) + b"{"]
    connections = [held(impatient.connect(first)) for first in silent]
    for first in (b"GET /health HTTP/1.1\r\nx-slow: ", post_head("/fit", 10_000)):
        connections.append(trickling := held(impatient.connect(first)))
        eventually(lambda c=trickling: select.select([c], [], [], 0.1)[0] or not c.send(b"a"), 10)
    for connection in connections:
        head, _, body = all_of(connection).partition(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 408")
        assert "stall_seconds" in json.loads(body)["detail"][0]["msg"]


def test_a_steady_upload_long_work_and_a_pause_between_requests_are_no_stall(impatient, held):
    request, endless = b"GET /health HTTP/1.1\r\nhost: localhost\r\n", json.dumps(ENDLESS).encode()
    resting = held(impatient.connect(request + b"\r\n"))
    working = held(impatient.connect(post_head("/fit", len(endless)) + endless))

    def steady():
        for _ in range(30):
            time.sleep(0.05)
            yield b" " * 70_000

    assert impatient.post("/predict", content=steady()).status_code == 422
    assert not select.select([working], [], [], 0)[0]
    resting.sendall(request + b"connection: close\r\n\r\n")
    assert all_of(resting).count(b"HTTP/1.1 200") == 2


def test_at_the_cap_the_longest_silent_connection_gives_way(serve, held):
    server = serve(max_connections=3)
    server.client.close()
    eventually(lambda: len(server.process.net_connections()) == 1)
    silent = []
    for _ in range(3):
        silent.append(held(server.connect()))
        # The server has accepted each before the next comes, however busy the machine is.
        eventually(lambda: len(server.process.net_connections()) == 1 + len(silent))
        time.sleep(0.02)
    caller = held(
        server.connect(b"GET /health HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")
    )
    assert all_of(caller).startswith(b"HTTP/1.1 200")
    assert b"max_connections" in all_of(silent[0])
    assert not select.select(silent[1:], [], [], 0)[0]


def test_at_the_cap_a_request_at_work_keeps_its_connection(serve, held):
    server = serve(max_connections=1)
    server.client.close()
    eventually(lambda: len(server.process.net_connections()) == 1)
    body = json.dumps(ENDLESS).encode()
    working = held(server.connect(post_head("/fit", len(body)) + body))
    eventually(server.workers)
    assert all_of(held(server.connect())).startswith(b"HTTP/1.1 503")
    assert not select.select([working], [], [], 0)[0]


def test_endless_headers_and_pipelines_are_cut_off(impatient, held):
    server, start = impatient, b"GET /health HTTP/1.1\r\n"
    for first in (start + b"x: " + b"a" * 100_000, start + b"x: a\r\n" * 300):
        assert all_of(held(server.connect(first))).startswith(b"HTTP/1.1 431")
    assert all_of(held(server.connect((start + b"\r\n") * 1_000))).startswith(b"HTTP/1.1 400")
    assert server.is_ready()
    assert '"level":"error"' not in server.log.read_text()


def test_a_declared_size_holds_no_memory(small, held):
    trickling = held(small.connect(post_head("/fit", 200 * MIB, "expect: 100-continue")))
    assert b"100 Continue" in trickling.recv(100)
    trickling.sendall(b"{")
    assert takes_upload(small, 4 * MIB)


def test_unfinished_uploads_stay_within_the_limit_and_give_way(serve, held):
    server = serve(max_memory_bytes=440 * MIB)
    before = server.process.memory_info().rss
    server.ok("/fit", **TINY, name="m")
    server.wait_for(job := server.job(ENDLESS), "running")
    for _ in range(400):
        held(server.connect(UNFINISHED))
    time.sleep(0.2)
    assert server.delete(job).json()["status"] == "cancelled"
    eventually(lambda: not server.workers())
    for _ in range(400):
        held(server.connect(UNFINISHED))
    assert 100 * MIB < server.metric(HELD) <= 220 * MIB
    assert server.process.memory_info().rss < before + 70 * MIB
    assert server.ok("/predict", model_id="m", X=[[1]])["probabilities"] == pytest.approx([0.7])
    eventually(lambda: takes_upload(server, 30 * MIB), 10)
    assert len(server.ok("/predict", model_id="m", X=[[1]] * 80_000)["labels"]) == 80_000
    eventually(lambda: server.send("/fit", **TINY).is_success, 10)


def test_refused_uploads_hold_no_memory_and_a_small_fit_follows_them(serve, held):
    server = serve(max_memory_bytes=400 * MIB)
    before, too_large = server.process.memory_info().rss, post_head("/fit", 220 * MIB)
    for _ in range(10):
        # Each body's first chunk is then read together with its head.
        server.process.suspend()
        callers = [held(server.connect(too_large + b" " * 100_000)) for _ in range(70)]
        server.process.resume()
        assert {caller.recv(12) for caller in callers} == {b"HTTP/1.1 413"}
    assert server.process.memory_info().rss < before + 35 * MIB
    server.ok("/fit", **TINY)


def test_a_flood_leaves_no_cycles(serve):
    server = serve()

    def collected():
        names = (f'python_gc_objects_collected_total{{generation="{age}"}}' for age in range(3))
        return sum(map(server.metric, names))

    garbage = collected()
    for _ in range(20):
        with ExitStack() as stack:
            for _ in range(300):
                stack.enter_context(server.connect(post_head("/fit", 10) + b"{"))
            server.get("/health")
    for _ in range(300):
        with server.connect(post_head("/predict", 1) + b"{") as refused:
            assert refused.recv(12) == b"HTTP/1.1 422"
    assert collected() - garbage < 1_000


def large_model(server, size):
    """The request for an export of about that size."""
    document = server.get(f"/models/{server.ok('/fit', **TINY)['model_id']}/export").json()
    document["report"]["options"] = {"note": "a" * size}
    imported = server.post("/models", json=document)
    assert imported.status_code == 201, imported.text
    path = f"/models/{imported.json()['model_id']}/export"
    return path, f"GET {path} HTTP/1.1\r\nhost: localhost\r\n\r\n".encode()


def test_unread_replies_stay_within_the_limit_and_give_way(small, held):
    path, request = large_model(small, 12 * MIB)
    statuses = {held(small.connect(request)).recv(12) for _ in range(40)}
    assert b"HTTP/1.1 200" in statuses <= {b"HTTP/1.1 200", b"HTTP/1.1 429"}
    assert 120 * MIB < small.metric(HELD) <= 260 * MIB
    assert small.process.memory_info().rss < 570 * MIB
    eventually(lambda: len(small.get(path).content) > 12 * MIB, 10)


def test_an_unread_reply_is_timed_out(impatient, held):
    unread = held(impatient.connect(large_model(impatient, 12 * MIB)[1]))
    eventually(lambda: impatient.metric(HELD), 10)
    eventually(lambda: not impatient.metric(HELD), 10)
    assert len(all_of(unread)) < 12 * MIB


def test_the_servers_own_memory_counts(serve):
    """The server and a worker each fit in this much, but not both."""
    tight = serve(max_memory_bytes=200 * MIB, max_seconds=5)
    assert "max_memory_bytes" in tight.refused("/fit", status=413, **ENDLESS)
    assert tight.metric('logitd_workers_killed_total{cause="memory"}') == 1
