import subprocess

import pytest

from tests.servers import PROGRAM, TINY, clean_environment, eventually
from tests.service.storage.test_models import FLIPPED, chance


def run(command, file, store):
    environment = clean_environment(host="0.0.0.0")  # As in the image, and with no key.
    return subprocess.run(
        [PROGRAM, command, file, f"--store={store}"],
        env=environment,
        capture_output=True,
        text=True,
    )


def backed_up(server, store, file):
    """The listing at the time of the backup. The server then moves on."""
    server.ok("/fit", **TINY, name="m")
    server.ok("/fit", **FLIPPED, name="m")
    server.put("/names/m", json={"version": 1})
    listing = server.get("/models").json()
    assert run("backup", file, store).stdout.endswith(": 2\n")
    server.ok("/fit", **FLIPPED, name="later")
    server.put("/names/m", json={"version": 2})
    return listing


@pytest.mark.parametrize("harm", ["none", "deleted", "overwritten"])
def test_a_restore_after_a_crash_ignores_the_stale_log(serve, tmp_path, harm):
    store, file = tmp_path / "a.db", tmp_path / "backup"
    listing = backed_up(crashed := serve(store=store), store, file)
    crashed.process.kill()
    crashed.process.wait()
    assert (tmp_path / "a.db-wal").stat().st_size
    if harm == "deleted":
        store.unlink()
    elif harm == "overwritten":
        for damaged in (store, tmp_path / "a.db-wal"):
            damaged.write_bytes(b"?" * 9_000)
    assert run("restore", file, store).returncode == 0
    server = serve(store=store)
    assert (server.get("/models").json(), chance(server, "m")) == (listing, 0.7)
    assert file.stat().st_mode & 0o077 == 0


def test_postgresql_is_restored_under_a_running_server(postgres, serve, tmp_path):
    server = serve(store=postgres.url)
    listing = backed_up(server, postgres.url, tmp_path / "backup")
    assert chance(server, "m") == 0.3
    assert run("restore", tmp_path / "backup", postgres.url).returncode == 0
    eventually(lambda: (chance(server, "m"), chance(server, "later")) == (0.7, 404))
    assert server.get("/models").json() == listing
    assert server.ok("/fit", **TINY, name="m")["version"] == 3


def test_mistakes_change_nothing(serve, tmp_path):
    store, text = tmp_path / "a.db", tmp_path / "notes.txt"
    server = serve(store=store)
    server.ok("/fit", **TINY)
    text.write_text("no database " * 100)
    for arguments, words in (
        (("backup", tmp_path / "new", tmp_path / "absent.db"), "no store"),
        (("backup", text, store), "exists"),
        (("restore", text, store), "can't be used as a backup"),
        (("restore", store, store), "the store itself"),
    ):
        result = run(*arguments)
        assert (result.returncode, words in result.stderr) == (1, True), result.stderr
    assert len(server.get("/models").json()["models"]) == 1
