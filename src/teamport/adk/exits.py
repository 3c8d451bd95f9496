"""Makes `sys.exit()` in a team's code fail its own task. asyncio would end the whole process."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


class ExitCalledError(Exception):
    """The team's code called `sys.exit()`."""


def contain_exits(is_in_run: Callable[[], bool]) -> None:
    """For the running loop, unless its owner has a task factory of their own."""

    def make_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
        if not is_in_run():
            return asyncio.Task(work, loop=loop, **options)
        task = asyncio.Task(_contained(work), loop=loop, **options)
        task.add_done_callback(lambda _: work.close())  # If cancelled early, it never started.
        return task

    loop = asyncio.get_running_loop()
    if loop.get_task_factory() is None:
        loop.set_task_factory(make_task)


async def _contained(work: Coroutine[Any, Any, Any]) -> Any:
    try:
        return await work
    except SystemExit as stop:
        raise ExitCalledError(f"sys.exit({stop.code!r})") from stop
