"""What a task has to work with, inside a worker process."""

import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Literal

from logitd.service.messages.payload import Payload
from logitd.service.settings import Settings
from logitd.service.storage.cache import ModelCache
from logitd.service.storage.errors import StorageError
from logitd.service.storage.models import PackedModel, StoredModel

#: What a worker sends: progress, a request for a model, or how the task ended.
Kind = Literal["progress", "model", "done", "refused"]
_REPORT_SECONDS = 0.1
_opened = ModelCache(64 * 2**20)


@dataclass
class Context:
    payload: Payload
    settings: Settings
    _server: Connection[Any, Any]
    _reported: float = 0.0

    def packed(self, reference: str) -> PackedModel:
        self._server.send(("model", reference))
        answer: PackedModel | StorageError = self._server.recv()
        if isinstance(answer, StorageError):
            raise answer
        return answer

    def stored(self, reference: str) -> StoredModel:
        """For predictions. The server is asked each time, since only it knows what a name means."""
        packed = self.packed(reference)
        stored = _opened.get(str(packed.identity.model_id))
        if not stored or stored.packed != packed:
            _opened.keep(stored := StoredModel.of(packed))
        return stored

    def report(self, share_done: float) -> None:
        if (now := time.monotonic()) > self._reported + _REPORT_SECONDS:
            self._reported = now
            self._server.send(("progress", share_done))
