"""Real PostgreSQL and Redis servers on loopback, in scratch folders, for tests and benchmarks."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program(name):
    # Debian keeps PostgreSQL's server programs off the PATH.
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))), os.environ["PATH"]]
    found = shutil.which(name, path=os.pathsep.join(folders))
    assert found, f"{name} is not installed; see docs/testing.md"
    return found


class Service:
    stop_signal = signal.SIGKILL

    def __enter__(self):
        self._scratch = TemporaryDirectory(prefix="teamport-service-")
        self.folder, self.port = self._scratch.name, free_port()
        # PostgreSQL refuses to run as root.
        self._as = {"cwd": self.folder, "user": "nobody" if os.getuid() == 0 else None}
        if self._as["user"]:
            shutil.chown(self.folder, self._as["user"])
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._scratch.cleanup()

    @property
    def pid(self):
        return self._process.pid

    def prepare(self):
        pass

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(self.command(), **quiet, **self._as)
        for _ in range(600):
            with suppress(subprocess.CalledProcessError):
                return self.ping()
            assert self._process.poll() is None, f"{self.command()} ended"
            time.sleep(0.05)
        raise TimeoutError(self.command())

    def stop(self):
        """As a crash would."""
        self._process.send_signal(self.stop_signal)
        self._process.wait()

    def run(self, *words):
        done = subprocess.run(words, check=True, capture_output=True, text=True, **self._as)
        return done.stdout.strip()


class Postgres(Service):
    stop_signal = signal.SIGQUIT

    def __init__(self, *, fsync=False):
        self._fsync = "on" if fsync else "off"
        self._numbers = itertools.count()

    def prepare(self):
        self.run(program("initdb"), "-D.", "-Uteam", "-Atrust", "-EUTF8", "--locale=C", "--no-sync")

    def command(self):
        options = [f"--fsync={self._fsync}", "--unix_socket_directories="]
        return [program("postgres"), "-D.", "-h127.0.0.1", f"-p{self.port}", *options]

    def ping(self):
        self.sql("SELECT 1")

    def url(self, database="postgres"):
        return f"postgresql://team@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, url=None):
        return self.run(program("psql"), "-XAtc", statement, url or self.url())

    def dump(self, url):
        return self.run(program("pg_dump"), "--data-only", "--inserts", url).splitlines()

    def new_database(self):
        name = f"test_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} STRATEGY file_copy")
        return self.url(name)

    def drop(self, url):
        self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


class Redis(Service):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return [program("redis-server"), *address, "--save", ""]

    def ping(self):
        self.send("PING")

    def send(self, *words):
        return self.run(program("redis-cli"), "-p", str(self.port), *words)
