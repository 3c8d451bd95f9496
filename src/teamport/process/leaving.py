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

import anyio

# With the time that children get, this keeps the promise of 3 seconds.
_TIDY_SECONDS = 2.2
_CHILD_SECONDS = 0.3


@contextmanager
def until_dismissed(stdin: int) -> Generator[None]:
    """Cancel the block at SIGTERM. After that, or after `stdin` closes, the deadline runs."""
    loop, is_dismissed = asyncio.get_running_loop(), threading.Event()

    def on_sigterm(*_: object) -> None:
        is_dismissed.set()
        if not loop.is_closed():
            loop.call_soon_threadsafe(scope.cancel)

    threading.Thread(target=_enforce, args=[is_dismissed], daemon=True).start()
    if sys.platform != "win32":
        threading.Thread(target=_watch, args=[os.dup(stdin), is_dismissed], daemon=True).start()
    try:
        with anyio.CancelScope() as scope:
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_sigterm)
            yield
    finally:
        is_dismissed.set()


def end_children() -> None:
    import psutil  # Only now, to keep the start quick.

    children = psutil.Process().children(recursive=True)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for child in children:
            with suppress(psutil.Error):
                end(child)
        _, children = psutil.wait_procs(children, timeout=_CHILD_SECONDS / 2)


def _watch(stdin: int, is_dismissed: threading.Event) -> None:
    """Notice the end of input without reading any, even while the loop is held up."""
    poll = select.poll()
    poll.register(stdin, getattr(select, "POLLRDHUP", select.POLLHUP))
    if not poll.poll()[0][1] & select.POLLNVAL:
        is_dismissed.set()


def _enforce(is_dismissed: threading.Event) -> None:
    is_dismissed.wait()
    time.sleep(_TIDY_SECONDS)
    end_children()
    os._exit(0)  # Python would wait for a blocked tool's thread. The store is safe at any moment.
