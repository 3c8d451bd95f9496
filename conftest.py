import os
from contextlib import contextmanager

import pytest
from daemons import Postgres, Redis
from google.adk.agents import LlmAgent

from teamport import testing
from teamport.testing import ScriptedModel

PROTOCOLS = ["2025-06-18", "2025-11-25", "2026-07-28"]


def pytest_generate_tests(metafunc):
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    if "each_store" in marks and "folder_store" not in marks:
        shared = [pytest.param(k, marks=pytest.mark.services) for k in ("postgres", "replica")]
        metafunc.parametrize("store", ["folder", *shared], indirect=True)


@pytest.fixture(autouse=True)
def _sealed_off(tmp_path, monkeypatch):
    """No real key and no hosted model, here or in a child process."""
    for name in list(os.environ):
        if name.startswith(("TEAMPORT_", "GOOGLE_", "TEAM_", "OTEL_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("TRAVEL_BOOKINGS", str(tmp_path / "bookings.sqlite3"))
    LlmAgent.set_default_model(ScriptedModel.always(AssertionError("fell back to ADK's default")))
    yield
    LlmAgent.set_default_model(LlmAgent.DEFAULT_MODEL)


@pytest.fixture(autouse=True)
def store(request, _sealed_off, tmp_path, monkeypatch):
    """The default store, here and in a child process. `connect` makes others of the same kind."""
    kind = getattr(request, "param", "folder")
    if kind == "folder":
        monkeypatch.setenv("TEAMPORT_STORE", str(tmp_path / "store"))
        yield tmp_path / "store"
        return
    postgres = request.getfixturevalue("postgres")

    @contextmanager
    def scratch_database(**_):
        url = postgres.new_database()
        try:
            yield url
        finally:
            postgres.drop(url)

    if kind == "replica":
        monkeypatch.setenv("TEAMPORT_QUEUE", request.getfixturevalue("redis").url)
    monkeypatch.setattr(testing, "TemporaryDirectory", scratch_database)
    with scratch_database() as url:
        monkeypatch.setenv("TEAMPORT_STORE", url)
        yield url


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    return request.param
