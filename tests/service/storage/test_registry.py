import asyncio

import pytest

from logitd.service.storage.database import Database
from logitd.service.storage.errors import NoModelError
from logitd.service.storage.models import NewModel
from logitd.service.storage.registry import Registry
from logitd.service.storage.store import Store
from tests.core.helpers import fit, simulate


def test_the_least_recently_used_model_leaves_memory(tmp_path):
    new = NewModel.of(fit(*simulate(50, 1)), None)

    async def is_cached(registry, stored):
        return await registry.find(stored.identity.model_id) is stored

    async def scenario(store):
        size = (await Registry(store, 1).add(new)).size
        registry = Registry(store, 2 * size)
        first, second = await registry.add(new), await registry.add(new)
        assert await is_cached(registry, first)
        third = await registry.add(new)
        return [await is_cached(registry, each) for each in (first, third, second)]

    database = Database(str(tmp_path / "models.db"), 0)
    assert asyncio.run(scenario(Store(database))) == [True, True, False]
    with pytest.raises(NoModelError):
        Store(database).resolve("absent")
    database.close()
