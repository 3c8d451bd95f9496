"""Which of the processes that share a folder's store are alive.

Each holds a lock on a file of its own. The system frees the lock however the process ends, so
this needs no heartbeat, and a laptop's sleep is not mistaken for a death.
"""

import secrets
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


class FilePresence:
    def __init__(self, folder: Path) -> None:
        self.id = secrets.token_hex(8)
        self._folder = folder
        self._own = self._lock(self.id)
        self._own.acquire()

    def close(self) -> None:
        self._own.release()
        _remove(self._own)

    async def is_alive(self, process: str) -> bool:
        lock = self._lock(process)
        try:
            with lock:
                pass
        except Timeout:
            return True
        _remove(lock)
        return False

    def _lock(self, process: str) -> BaseFileLock:
        return FileLock(self._folder / f"{process}.lock", timeout=0, mode=0o600, thread_local=False)


def _remove(lock: BaseFileLock) -> None:
    with suppress(OSError):  # Another process may be probing the same file.
        Path(lock.lock_file).unlink()
