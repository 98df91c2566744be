"""Checks that go on for as long as the server does."""

import asyncio
from collections.abc import Awaitable, Callable

from logitd.service.telemetry.logs import log_fault


async def repeat(check: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await check()
        except Exception as error:
            log_fault(error)  # A watch that had stopped would let the server go wrong unseen.
        await asyncio.sleep(seconds)
