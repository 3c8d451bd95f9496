"""The one event loop on which all mounts keep their connections.

A connection belongs to the loop that opened it. On a loop of its own it can be opened at import,
from code that may or may not be inside a loop, and then be used from any other.
"""

import asyncio
import atexit
import contextvars
import functools
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from opentelemetry import context as tracing

OWNER = "teamport connection"
"""The name of each task that holds a connection open."""

_T = TypeVar("_T")
_CLOSE_SECONDS = 5


def submit(work: Coroutine[Any, Any, _T]) -> Future[_T]:
    # In a blank context but for the trace, or the work would hold on to the run that asked for it.
    blank = contextvars.Context()
    blank.run(tracing.attach, tracing.get_current())
    return blank.run(asyncio.run_coroutine_threadsafe, work, _loop())


async def run(work: Coroutine[Any, Any, _T]) -> _T:
    """Cancelling the caller cancels the work."""
    return await asyncio.wrap_future(submit(work))


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=__name__, daemon=True).start()
    atexit.register(lambda: submit(_close_all()).result())
    return loop


async def _close_all() -> None:
    """So that no child process outlives us."""
    if owners := [task for task in asyncio.all_tasks() if task.get_name() == OWNER]:
        for owner in owners:
            owner.cancel()
        await asyncio.wait(owners, timeout=_CLOSE_SECONDS)
