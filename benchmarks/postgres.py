"""A PostgreSQL of one's own on a free loopback port, for the soak and the tests."""

import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from benchmarks.servers import free_port

#: PostgreSQL and PgBouncer won't run as root.
USER = "postgres" if os.geteuid() == 0 else None


def find_initdb() -> Path | None:
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return Path(found).resolve() if found else None


class Postgres:
    def __init__(self, initdb: Path) -> None:
        self._programs = initdb.parent
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        if USER:
            shutil.chown(self.folder, USER)
        self.url = f"postgresql://logitd:swordfish@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "--username=logitd", "--auth=trust", "--no-sync", "--encoding=UTF8")
        self.start()

    def _run(self, program: str, *options: str) -> None:
        command = [str(self._programs / program), "-D", str(self.folder), *options]
        subprocess.run(command, user=USER, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "-o", options, "-l", f"{self.folder}/log")

    def new_database(self, encoding: str = "UTF8", settings: str = "") -> str:
        """Its address."""
        name = f"db_{uuid.uuid4().hex}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(
                f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'"
            )
            if settings:
                connection.execute(f"ALTER DATABASE {name} SET {settings}")
        return self.url.removesuffix("postgres") + name

    def stop(self) -> None:
        self._run("pg_ctl", "stop", "--mode=immediate")

    def remove(self) -> None:
        if (self.folder / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Its processes are stopped, while the kernel keeps their connections alive."""
        first = psutil.Process(int((self.folder / "postmaster.pid").read_text().split()[0]))
        first.suspend()
        others = first.children()
        try:
            for process in others:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in [*others, first]:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Another client holds the row that every writer of models needs."""
        with psycopg.connect(self.url) as connection:
            connection.execute("SELECT * FROM logitd_state FOR UPDATE")
            yield
