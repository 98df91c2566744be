"""What a task has to work with, inside a worker process."""

import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Literal

from logitd.service.messages.payload import Payload
from logitd.service.settings import Settings
from logitd.service.storage.errors import StorageError
from logitd.service.storage.models import StoredModel

#: What a worker sends: progress, a request for a model, or how the task ended.
Kind = Literal["progress", "model", "done", "refused"]
_REPORT_SECONDS = 0.1


@dataclass
class Context:
    payload: Payload
    settings: Settings
    _server: "Connection[Any, Any]"
    _reported: float = 0.0

    def model(self, reference: str) -> StoredModel:
        self._server.send(("model", reference))
        answer: StoredModel | StorageError = self._server.recv()
        if isinstance(answer, StorageError):
            raise answer
        return answer

    def report(self, share_done: float) -> None:
        if (now := time.monotonic()) > self._reported + _REPORT_SECONDS:
            self._reported = now
            self._server.send(("progress", share_done))
