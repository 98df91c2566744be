import pytest
from hypothesis import HealthCheck, settings

from benchmarks.postgres import Postgres, find_initdb
from logitd.core.data.partitions import use_threads
from tests.servers import Server, need

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
use_threads(2)


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """One server on its default settings, shared by the tests that don't harm it."""
    server = Server(tmp_path_factory.mktemp("api"))
    yield server
    server.stop()
    assert '"level":"error"' not in server.log.read_text()


@pytest.fixture(scope="module")
def postgres():
    """Shared by the tests of a file, which leave it running."""
    database = Postgres(need(find_initdb(), "PostgreSQL"))
    yield database
    database.remove()


@pytest.fixture
def serve(tmp_path):
    """Starts servers that share this test's data folder."""
    servers = []

    def start(**settings):
        servers.append(Server(tmp_path, **{"drain_seconds": 1} | settings))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
