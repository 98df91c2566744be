"""The models in memory, and what their names were last seen to mean."""

from collections import OrderedDict

from logitd.service.storage.models import StoredModel


class ModelCache:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        #: By id, the least recently used first.
        self._entries: OrderedDict[str, StoredModel] = OrderedDict()
        self.size = 0
        #: The id that each bare name, and each name@version, was last seen to mean.
        self.aliases: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, reference: str) -> StoredModel | None:
        model_id = self.aliases.get(reference, reference)
        if stored := self._entries.get(model_id):
            self._entries.move_to_end(model_id)
        return stored

    def keep(self, stored: StoredModel) -> None:
        model_id, name = str(stored.identity.model_id), stored.identity.name
        self.forget(model_id)
        self._entries[model_id] = stored
        self.size += self._weight(stored)
        if name:
            self.aliases[f"{name}@{stored.identity.version}"] = model_id
        while self.size > self.capacity:
            self.forget(next(iter(self._entries)))

    def keep_drawn(self, stored: StoredModel, what: str, content: bytes) -> None:
        """Only while the model is here. It may have been deleted while it was being drawn."""
        model_id = str(stored.identity.model_id)
        if self._entries.get(model_id) is stored:
            self.forget(model_id)
            stored.drawn[what] = content
            stored.size += len(content)
            self.keep(stored)

    def forget(self, model_id: str) -> None:
        if stored := self._entries.pop(model_id, None):
            self.size -= self._weight(stored)
            self.aliases.pop(f"{stored.identity.name}@{stored.identity.version}", None)

    def clear(self) -> None:
        self._entries.clear()
        self.aliases.clear()
        self.size = 0

    def _weight(self, stored: StoredModel) -> int:
        """However large a model is, it leaves a quarter of the cache to the others."""
        return min(stored.size, self.capacity - self.capacity // 4)
