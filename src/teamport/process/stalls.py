"""Names, in the log, the team's code that holds up the event loop, and with it every task."""

import asyncio
import inspect
import logging
import sys
import threading
import traceback
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

logger = logging.getLogger(__name__)

STALL_SECONDS = 1.0
_LOOP = asyncio.BaseEventLoop.run_forever.__code__


@contextmanager
def reporting_stalls(folders: Sequence[Path]) -> Generator[None]:
    """Watch the running loop, for code from these folders."""
    loop, thread, is_over = asyncio.get_running_loop(), threading.get_ident(), threading.Event()

    def watch() -> None:
        has_turned, suspect, reported = threading.Event(), None, None
        while not is_over.wait(STALL_SECONDS):
            frame = _culprit(thread, folders)
            if frame and frame is suspect and frame is not reported and not has_turned.is_set():
                _report(reported := frame)
            if suspect := frame:
                has_turned = threading.Event()
                loop.call_soon_threadsafe(has_turned.set)

    watcher = threading.Thread(target=watch, name=__name__, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        is_over.set()
        watcher.join()


def _culprit(thread: int, folders: Sequence[Path]) -> FrameType | None:
    """The outermost call into the team's code. The script that started the loop lies beyond."""
    culprit = None
    for frame, _ in traceback.walk_stack(sys._current_frames()[thread]):  # pyright: ignore[reportPrivateUsage]
        if frame.f_code is _LOOP:
            return culprit
        file = Path(frame.f_code.co_filename)
        if "site-packages" not in file.parts and any(map(file.is_relative_to, folders)):
            culprit = frame
    return None


def _report(frame: FrameType) -> None:
    place = inspect.getframeinfo(frame, context=0)
    logger.warning(
        "%s (%s, line %s) is holding up every task. Await its slow work, or move that to a "
        "tool with a plain `def`, which runs in a thread.",
        *(place.function, place.filename, place.lineno),
    )
