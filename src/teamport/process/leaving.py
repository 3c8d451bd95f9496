"""Ends the process, and its children, soon after it is told to, whatever its tools are doing."""

import asyncio
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from queue import SimpleQueue

import anyio

# Together, these keep the promise of 3 seconds.
_TIDY_SECONDS = 2.2
_CHILD_SECONDS = 0.15


@contextmanager
def until_dismissed(stdin: int | None = None, *, grace_seconds: float = 0) -> Generator[None]:
    """Cancel the block at SIGTERM. After that, or after `stdin` closes, the deadline runs.

    Args:
        stdin: The input of a server on stdio. A server with none is also dismissed by Ctrl-C.
        grace_seconds: How much later the deadline is.
    """
    loop, scope = asyncio.get_running_loop(), anyio.CancelScope()
    dismissals = SimpleQueue[None]()  # Unlike an Event, it is safe in a signal handler.

    def on_signal(number: int, _: object) -> None:
        dismissals.put(None)
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)  # A second Ctrl-C does not wait.
        if not loop.is_closed():
            loop.call_soon_threadsafe(scope.cancel)

    threading.Thread(target=_enforce, args=[dismissals, grace_seconds], daemon=True).start()
    if stdin is not None and sys.platform != "win32":
        threading.Thread(target=_watch, args=[os.dup(stdin), dismissals], daemon=True).start()
    if threading.current_thread() is threading.main_thread():
        if stdin is None:
            signal.signal(signal.SIGINT, on_signal)
        if sys.platform != "win32":
            signal.signal(signal.SIGTERM, on_signal)
            # Or a tool could not terminate a process that it forks.
            os.register_at_fork(
                after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL)
            )
    try:
        with scope:
            yield
    finally:
        dismissals.put(None)


def end_children() -> None:
    import psutil  # Only now, to keep the start quick.

    children = psutil.Process().children(recursive=True)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for child in children:
            with suppress(psutil.Error):
                end(child)
        _, children = psutil.wait_procs(children, timeout=_CHILD_SECONDS)


def _watch(stdin: int, dismissals: SimpleQueue[None]) -> None:
    """Notice the end of input without reading any, even while the loop is held up."""
    poll = select.poll()
    poll.register(stdin, getattr(select, "POLLRDHUP", select.POLLHUP))
    [(_, event)] = poll.poll()
    if not event & select.POLLNVAL:  # What macOS says of a terminal.
        dismissals.put(None)


def _enforce(dismissals: SimpleQueue[None], grace_seconds: float) -> None:
    dismissals.get()
    time.sleep(grace_seconds + _TIDY_SECONDS)
    try:
        end_children()
    finally:
        os._exit(0)  # Python would wait for a blocked tool. The store is whole at any moment.
