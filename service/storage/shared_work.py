"""Callers who want the same thing at the same time wait for one copy of it."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


class SharedWork[T]:
    def __init__(self) -> None:
        self._running: dict[str, asyncio.Task[T]] = {}

    async def result(self, key: str, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if key not in self._running:
            self._running[key] = asyncio.create_task(work())
            self._running[key].add_done_callback(lambda _: self._running.pop(key))
        # One caller's leaving must not cancel it for the others.
        return await asyncio.shield(self._running[key])
