"""Nothing that was answered is lost, and nothing that was erased stays."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import pytest

from tests.ledger.cases import Named, cases
from tests.servers import PROGRAM, eventually


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    is_file = request.param == "sqlite"
    return (
        str(tmp_path / "store.db")
        if is_file
        else request.getfixturevalue("postgres").new_database()
    )


def ids_in(own, **query):
    text = own.server.get(f"{own.path}/decisions", params={"format": "csv"} | query).text
    return {line.partition(",")[0].strip('"') for line in text.splitlines()[1:]}


def test_what_was_answered_survives_kill_9_and_a_backup(serve, store, tmp_path):
    own, decided, told, numbers = Named(serve(store=store)), set(), set(), count()

    def call_until_it_dies(_):
        with suppress(httpx.TransportError):
            for case in map(str, numbers):
                own.predict([{"case": case, "x": 0}])
                decided.add(case)
                own.tell([{"case": case, "bad": "no"}])
                told.add(case)

    with ThreadPoolExecutor(8) as threads:
        calls = threads.map(call_until_it_dies, range(8))
        eventually(lambda: len(told) > 100)
        own.server.process.kill()
        list(calls)
    own.server = serve(store=store)
    assert (ids_in(own) >= decided, ids_in(own, outcome="any") >= told) == (True, True)
    totals, backup = own.totals(), tmp_path / "backup.db"
    assert totals == (
        len(ids_in(own)),
        len(ids_in(own, outcome="any")),
        len(ids_in(own, outcome="none")),
    )
    subprocess.run([PROGRAM, "backup", backup, "--store", store], check=True)
    assert own.server.delete(f"{own.path}/ledger").status_code == 204
    subprocess.run([PROGRAM, "restore", backup, "--store", store], check=True)
    assert own.totals() == totals
    own.predict([{"case": "0", "x": 0}, {"case": "new", "x": 0}])
    assert own.totals()[0] == totals[0] + 1


def test_replicas_lend_no_case_twice_and_all_withhold_a_broken_side(serve, store):
    own, other = Named(serve(store=store), negative={"audit": 1}), serve(store=store)
    own.predict(rows := cases(1_200, shift=3))

    def borrow(server):
        lent = []
        while found := server.ok(f"{own.path}/reviews", limit=7)["cases"]:
            lent += [each["id"] for each in found]
        return lent

    with ThreadPoolExecutor(4) as threads:
        assert sorted(
            e for lent in threads.map(borrow, [own.server, other] * 2) for e in lent
        ) == sorted(rows.case)
    own.tell(rows)
    asked = {"model_id": own.name, "X": [[-2]], "record": False}
    eventually(lambda: other.ok("/predict", **asked)["labels"] == ["undecided"], 5)
    series = (
        f'logitd_ledger_verdict{{name="{own.name}",rate="negative",verdict="broken",version="1"}}'
    )
    assert (other.metric(series), other.metric(f'logitd_ledger_waiting{{name="{own.name}"}}')) == (
        1,
        0,
    )


def test_while_the_store_is_down_no_decision_is_answered(serve, postgres):
    own = Named(serve(store=postgres.new_database(), store_seconds=1))
    asked = {"model_id": own.name, "data": [{"case": "a", "x": 0}]}
    with postgres.frozen():
        assert '"record": false' in own.server.refused("/predict", status=503, **asked)
        assert own.server.ok("/predict", record=False, **asked)["labels"] == ["undecided"]
    eventually(lambda: own.server.send("/predict", **asked).is_success)
    assert own.totals() == (1, 0, 1)


def test_erasing_expiry_and_stopping_leave_no_trace_in_the_files(serve, tmp_path):
    def is_on_disk(text):
        return any(text.encode() in file.read_bytes() for file in tmp_path.glob("store.db*"))

    server = serve(store=tmp_path / "store.db")
    own, rows = Named(server), cases(3_000).sample(frac=1, random_state=0)
    rows = rows.assign(case="case-" + rows.case + ";", note="note-" + rows.case + ";")
    own.predict(rows, keep=["note"])
    own.tell(rows[::2])
    erased = rows[:40]
    assert all(map(is_on_disk, erased.note))
    for case in erased.case:
        assert server.delete(f"{own.path}/decisions/{case}").status_code == 204
    assert not any(map(is_on_disk, [*erased.note, *erased.case]))
    own.put(keep_days=1e-6)
    eventually(lambda: own.totals() == (0, 0, 0) and not is_on_disk("note-"))
    assert not is_on_disk("case-0")
    own.put(keep_days=1)
    own.predict(rows, keep=["note"])
    assert server.delete(f"{own.path}/ledger").status_code == 204
    assert not (is_on_disk("note-") or "case-0" in server.log.read_text())


def test_a_reviewers_key_only_takes_cases_and_gives_outcomes(serve, tmp_path):
    (keys := tmp_path / "keys").write_text(f"desk review {'r' * 16}\nteam admin {'a' * 16}\n")
    server = serve(keys_file=keys)
    server.client.headers["authorization"] = admin = f"Bearer {'a' * 16}"
    own = Named(server)
    own.predict([{"case": "a", "x": 0}])
    server.client.headers["authorization"] = f"Bearer {'r' * 16}"
    assert (own.lend(), own.tell([{"case": "a", "bad": "no"}])["recorded"]) == (["a"], 1)
    for path in (
        f"{own.path}/ledger",
        f"{own.path}/decisions",
        f"{own.path}/decisions/outcomes",
        "/models",
    ):
        assert server.get(path).status_code == 403
    server.client.headers["authorization"] = admin
    assert own.get("decisions/a")["outcome_by"] == "desk"
    server.logs('"caller":"desk","change":"gave outcomes"')
