import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from logitd.service.storage.backup import back_up, restore
from logitd.service.storage.database import Database
from logitd.service.storage.errors import BackupError
from logitd.service.storage.store import Store
from tests.servers import PROGRAM, TINY, Server, clean_environment, eventually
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
    server.ok("/fit", **FLIPPED, name="m")
    server.put("/names/m", json={"version": 2})
    return listing


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """The folder of a server that was killed after its backup, and the listing of that backup."""
    folder = tmp_path_factory.mktemp("crashed")
    server = Server(folder, store=folder / "a.db")
    try:
        return folder, backed_up(server, folder / "a.db", folder / "backup")
    finally:
        server.process.kill()
        server.process.wait()


@pytest.fixture
def listing(crashed, tmp_path):
    shutil.copytree(crashed[0], tmp_path, dirs_exist_ok=True)
    return crashed[1]["models"]


def stored(path):
    with closing(Database(str(path), 0)) as database:
        store = Store(database)
        return [each.model_dump() for each in store.page(9, None, None)[0]], store.versions(
            "m"
        ).pinned


@pytest.mark.parametrize("harm", ["none", "deleted", "overwritten"])
def test_a_restore_after_a_crash_ignores_the_stale_log(listing, tmp_path, harm):
    store, file = tmp_path / "a.db", tmp_path / "backup"
    assert (tmp_path / "a.db-wal").stat().st_size
    if harm == "deleted":
        store.unlink()
    elif harm == "overwritten":
        for damaged in (store, tmp_path / "a.db-wal"):
            damaged.write_bytes(b"?" * 9_000)
    assert restore(str(store), file) == 2
    assert stored(store) == (listing, 1)
    assert file.stat().st_mode & 0o077 == 0
    # Version 3 was made after the backup.
    with closing(sqlite3.connect(store)) as database:
        (last,) = database.execute("SELECT last_version FROM logitd_names WHERE name = 'm'")
    assert last == ((3,) if harm == "none" else (1_002,))


def test_postgresql_is_restored_under_a_running_server(postgres, serve, tmp_path):
    server = serve(store=postgres.url)
    listing = backed_up(server, postgres.url, tmp_path / "backup")
    assert chance(server, "m") == 0.3
    assert run("restore", tmp_path / "backup", postgres.url).returncode == 0
    eventually(lambda: (chance(server, "m"), chance(server, "later")) == (0.7, 404))
    assert server.get("/models").json() == listing
    assert server.ok("/fit", **TINY, name="m")["version"] == 4
    assert server.ok("/fit", **TINY, name="later")["version"] == 2


def test_mistakes_change_nothing(listing, tmp_path):
    store, text = tmp_path / "a.db", tmp_path / "notes.txt"
    text.write_text("no database " * 100)
    for command, address, file, words in (
        (back_up, tmp_path / "absent.db", tmp_path / "new", "no store"),
        (back_up, store, text, "exists"),
        (restore, store, store, "the store itself"),
    ):
        with pytest.raises(BackupError, match=words):
            command(str(address), file)
    result = run("restore", text, store)
    assert (result.returncode, "can't be used as" in result.stderr) == (1, True)
    assert len(stored(store)[0]) == len(listing) + 2


def test_a_database_with_no_models_is_neither_backed_up_nor_restored(listing, tmp_path):
    Database(str(tmp_path / "empty.db"), 0).close()
    (tmp_path / "blank.db").touch()
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE invoices (amount)")
    for name in ("empty.db", "blank.db", "other.db"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(BackupError, match="holds no"):
            back_up(str(tmp_path / name), tmp_path / "new")
        with pytest.raises(BackupError, match="holds no"):
            restore(str(tmp_path / "a.db"), tmp_path / name)
        assert ((tmp_path / name).read_bytes(), (tmp_path / "new").exists()) == (before, False)
    assert len(stored(tmp_path / "a.db")[0]) == len(listing) + 2


@pytest.mark.parametrize("damage", [b'"intercept":9', b'"intercept"\0-'])
def test_a_damaged_model_is_neither_backed_up_nor_restored(listing, tmp_path, damage):
    file = tmp_path / "backup"
    file.write_bytes(file.read_bytes().replace(b'"intercept":-', damage))
    with pytest.raises(BackupError, match="is damaged"):
        restore(str(tmp_path / "a.db"), file)
    with pytest.raises(BackupError, match="is damaged"):
        back_up(str(file), tmp_path / "new")
    assert len(stored(tmp_path / "a.db")[0]) == len(listing) + 2


def test_a_replica_follows_a_store_that_has_gone_back_in_time(serve, tmp_path):
    """As after a failover to a standby that lagged. Then the file goes, and its schema."""
    server = serve(store=(store := tmp_path / "a.db"))
    assert chance(server, server.ok("/fit", **TINY, name="m")["name"]) == 0.7
    with closing(sqlite3.connect(store)) as database:
        database.executescript("DELETE FROM logitd_models; UPDATE logitd_state SET revision = 0")
        eventually(lambda: chance(server, "m") == 404)
        for version, is_ready in ((2, False), (3, True)):
            database.executescript(f"UPDATE logitd_state SET schema_version = {version}")
            eventually(lambda wanted=is_ready: server.is_ready() == wanted)
    store.unlink()
    assert "file was removed" in server.refused("/fit", status=503, **TINY)
