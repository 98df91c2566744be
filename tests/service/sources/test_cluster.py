import pytest
from distributed import Client

from logitd.core.errors import InputError
from logitd.service.refusals import Refusal
from logitd.service.sources.cluster import on_cluster
from tests.service.sources.test_sources import Cluster


@pytest.fixture
def cluster(tmp_path):
    started = Cluster(tmp_path)
    yield started
    started.stop()


def test_no_cell_reaches_a_workers_log_and_losing_the_last_worker_ends_the_work(cluster):
    def refuse(cell):
        raise InputError(f"the cell {cell} is no number")

    for read, work in ((refuse, len), (lambda cell: [cell], refuse)):
        with (
            on_cluster(cluster.address, ["secret"], read) as parts,
            pytest.raises(InputError, match="secret"),
        ):
            parts.total(work)
    with Client(cluster.address, set_as_default=False) as client:
        assert "secret" not in str([client.get_worker_logs(), client.get_scheduler_logs()])

    with (
        pytest.raises(Refusal) as refused,
        on_cluster(cluster.address, ["abc"], list, patience=2) as parts,
    ):
        assert parts.total(len) == 3
        for worker in cluster.processes[1:]:
            worker.kill()
        parts.total(len)
    assert refused.value.status == 503
