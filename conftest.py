import os

import pytest
from google.adk.agents import LlmAgent

from teamport.testing import ScriptedModel

PROTOCOLS = ["2025-06-18", "2025-11-25", "2026-07-28"]


@pytest.fixture(autouse=True)
def _sealed_off(tmp_path, monkeypatch):
    """No real key, no real store and no hosted model, here or in a child process."""
    for name in list(os.environ):
        if name.startswith(("TEAMPORT_", "GOOGLE_", "TEAM_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TEAMPORT_STORE", str(tmp_path / "store"))
    monkeypatch.setenv("TRAVEL_BOOKINGS", str(tmp_path / "bookings.sqlite3"))
    LlmAgent.set_default_model(ScriptedModel.always(AssertionError("fell back to ADK's default")))
    yield
    LlmAgent.set_default_model(LlmAgent.DEFAULT_MODEL)


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    return request.param


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"
