import asyncio
import gc
import threading
import time
import tracemalloc
import uuid
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from logitd.service.storage.database import Database
from logitd.service.storage.errors import NoModelError, UnavailableError
from logitd.service.storage.identity import unsaved_identity
from logitd.service.storage.models import NewModel, PackedModel, StoredModel, compressed
from logitd.service.storage.registry import Registry
from logitd.service.storage.store import KEPT_CHANGES, Store
from tests.core.helpers import fit, simulate


def save(store, new):
    return store.save(new, uuid.uuid4().hex, None)


async def added_to(registry, new):
    await registry.add(new, model_id := uuid.uuid4().hex)
    return await registry.find(model_id)


def test_the_least_recently_used_model_leaves_memory(tmp_path):
    new = NewModel.of(fit(*simulate(50, 1)), None)

    async def is_cached(registry, stored):
        return await registry.find(stored.identity.model_id) is stored

    async def scenario(store):
        size = (await added_to(Registry(store, 1, 60), new)).size
        registry = Registry(store, 2.5 * size, 60)
        first, second = await added_to(registry, new), await added_to(registry, new)
        assert await is_cached(registry, first)
        third = await added_to(registry, new)
        return [await is_cached(registry, each) for each in (first, third, second)]

    database = Database(str(tmp_path / "models.db"), 0)
    assert asyncio.run(scenario(Store(database))) == [True, True, False]
    with pytest.raises(NoModelError):
        Store(database).resolve("absent")
    database.close()


@pytest.fixture
def store(tmp_path):
    with closing(Database(str(tmp_path / "models.db"), 0)) as database:
        yield Store(database)


@pytest.fixture(scope="module")
def small():
    return NewModel.of(fit(*simulate(50, 1)), "small")


def test_a_model_larger_than_the_cache_stays_beside_small_ones(store, small):
    noise = np.random.default_rng(0).bytes(10**6).hex()
    large = NewModel.of(fit(*simulate(50, 1)).noting(options={"note": noise}), "large")

    async def scenario(registry):
        added = [await added_to(registry, small), await added_to(registry, large)]
        return [await registry.find(each.identity.name) is each for each in added * 2]

    assert all(asyncio.run(scenario(Registry(store, 10**6, 60))))


def test_callers_of_an_uncached_model_share_one_copy(store, small):
    async def scenario(registry, references):
        return await asyncio.gather(*map(registry.find, references * 8))

    references = [save(store, small).identity.model_id, "small", "small@1"]
    assert len(set(map(id, asyncio.run(scenario(Registry(store, 10**6, 60), references))))) == 1


def test_changes_are_pruned_and_a_replica_that_missed_some_starts_afresh(store, small):
    async def scenario(registry):
        deleted = (await added_to(registry, replace(small, name=None))).identity.model_id
        store.delete(deleted)
        save(store, small)
        for _ in range(KEPT_CHANGES):
            store.pin("small", 1, None)
        await registry.refresh()
        await registry.find(deleted)

    with pytest.raises(NoModelError):
        asyncio.run(scenario(Registry(store, 10**6, 60)))
    assert len(store.changes_since(store.revision() - KEPT_CHANGES)[1]) == KEPT_CHANGES
    assert store.changes_since(store.revision() - KEPT_CHANGES - 1)[1] is None


def test_no_statement_needs_sqlite_3_35(store, small):
    statements = []
    with store.database.transaction() as connection:
        connection.connection.driver_connection.set_trace_callback(statements.append)
    assert [save(store, small).identity.version for _ in range(2)] == [1, 2]
    store.pin("small", 1, None)
    store.delete("small@2")
    assert statements and not any("RETURNING" in each for each in statements)


def test_a_write_that_was_refused_as_late_is_not_committed(tmp_path, small):
    def slow_save(store):
        time.sleep(0.3)
        try:
            save(store, small)
        finally:
            ended.set()

    ended = threading.Event()
    with closing(Database(str(tmp_path / "models.db"), 0, seconds=0.1)) as database:
        with pytest.raises(UnavailableError):
            asyncio.run(database.call("write", slow_save, Store(database)))
        assert ended.wait(10)
        assert Store(database).named_versions() == set()


def test_a_connection_that_has_carried_a_large_document_is_closed(postgres, small):
    def backend():
        with database.transaction() as connection:
            return connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()

    with closing(Database(postgres.url, 0)) as database:
        store, first = Store(database), backend()
        store.document(save(store, small).identity.model_id)
        assert backend() == first
        large = save(store, replace(small, document=b" " * 2**21)).identity.model_id
        second = backend()
        store.document(large)
        assert len({first, second, backend()}) == 3


@pytest.mark.parametrize("options", [{"shapes": "auto"}, {"missing": "impute"}])
def test_a_held_model_is_few_objects_and_knows_its_size(options):
    X, y = simulate(3_000, 60)
    X[::50] = np.nan
    document = compressed(fit(X, y, **options).model_dump_json().encode())
    packed = PackedModel(unsaved_identity(None), document)
    StoredModel.of(packed)
    gc.collect()
    objects = len(gc.get_objects())
    tracemalloc.start()
    held = [StoredModel.of(packed._replace(document=bytes(bytearray(document)))) for _ in range(5)]
    gc.collect()
    size = tracemalloc.get_traced_memory()[0] / 5
    tracemalloc.stop()
    assert (len(gc.get_objects()) - objects) / 5 < 100
    assert 0.9 * size < held[0].size < 1.3 * size
