"""Our session and artifact services behave as ADK's in-memory ones do."""

import pytest
from google.adk import Event
from google.adk.artifacts import InMemoryArtifactService
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.sessions import InMemorySessionService
from google.adk.sessions.base_session_service import GetSessionConfig
from google.genai import types

from teamport.adk.artifacts import StoredArtifacts
from teamport.adk.sessions import StoredSessions
from teamport.tasks.store import Store

pytestmark = pytest.mark.each_store

ANN, BOB = ({"app_name": "app", "user_id": user} for user in ("ann", "bob"))


@pytest.fixture
async def opened(store):
    async with Store.open(store) as opened:
        yield opened


@pytest.fixture(params=["ADK's", "ours"])
def sessions(request, opened):
    return (
        StoredSessions(opened.sessions, "team")
        if request.param == "ours"
        else InMemorySessionService()
    )


@pytest.fixture(params=["ADK's", "ours"])
def artifacts(request, opened):
    return (
        StoredArtifacts(opened.artifacts, "team")
        if request.param == "ours"
        else InMemoryArtifactService()
    )


async def test_state_is_shared_by_its_prefix(sessions):
    state = {"app:a": 1, "user:u": [2], "own": None, "temp:t": 4}
    first = await sessions.create_session(**ANN, session_id="one", state={"seeded": 0})
    await sessions.append_event(first, Event(author="agent", state=state))
    assert first.state == state | {"seeded": 0}
    again = await sessions.get_session(**ANN, session_id="one")
    assert again.state == {"app:a": 1, "user:u": [2], "own": None, "seeded": 0}
    assert (await sessions.create_session(**ANN)).state == {"app:a": 1, "user:u": [2]}
    assert (await sessions.create_session(**BOB)).state == {"app:a": 1}
    assert await sessions.get_user_state(**ANN) == {"u": [2]}


async def test_events_come_back_whole_and_in_order(sessions):
    session = await sessions.create_session(**ANN, session_id="one")
    parts = [
        types.Part(text="Hi", thought_signature=b"\xff\x00"),
        types.Part.from_bytes(data=b"\x89PNG", mime_type="image/png"),
        types.Part.from_function_call(name="f", args={"nothing": None}),
    ]
    events = [
        Event(author="a", content=types.Content(role="model", parts=parts), timestamp=1),
        Event(author="a", output={"n": None}, long_running_tool_ids={"x"}, branch="b", timestamp=2),
    ]
    for event in [*events, Event(author="a", partial=True)]:
        await sessions.append_event(session, event)

    async def read(**config):
        found = await sessions.get_session(
            **ANN, session_id="one", config=GetSessionConfig(**config)
        )
        return [event.model_dump() for event in found.events]

    dumps = [event.model_dump() for event in events]
    assert await read() == dumps
    assert await read(num_recent_events=1) == await read(after_timestamp=2) == dumps[1:]
    assert await read(num_recent_events=0) == []


async def test_sessions_are_listed_kept_apart_and_deleted(sessions):
    await sessions.create_session(**ANN, session_id="one")
    await sessions.create_session(**BOB, session_id="two")
    with pytest.raises(AlreadyExistsError):
        await sessions.create_session(**ANN, session_id="one")
    assert await sessions.get_session(**BOB, session_id="one") is None
    assert [each.id for each in (await sessions.list_sessions(**ANN)).sessions] == ["one"]
    await sessions.delete_session(**ANN, session_id="one")
    assert [each.id for each in (await sessions.list_sessions(app_name="app")).sessions] == ["two"]


@pytest.mark.parametrize(
    "part",
    [
        types.Part(text="Héllo"),
        types.Part(inline_data=types.Blob(data=b"\xff", mime_type="a/b", display_name="B")),
        types.Part.from_uri(file_uri="gs://bucket/file", mime_type="video/mp4"),
    ],
    ids=["text", "bytes", "link"],
)
async def test_artifacts_have_versions(artifacts, part):
    named = ANN | {"session_id": "one", "filename": "file"}
    assert await artifacts.save_artifact(**named, artifact=part, custom_metadata={"k": 1}) == 0
    assert await artifacts.save_artifact(**named, artifact=types.Part(text="Later")) == 1
    assert await artifacts.load_artifact(**named, version=0) == part
    assert (await artifacts.load_artifact(**named)).text == "Later"
    assert await artifacts.load_artifact(**named, version=2) is None
    assert await artifacts.list_versions(**named) == [0, 1]
    assert (await artifacts.get_artifact_version(**named, version=0)).custom_metadata == {"k": 1}
    assert (await artifacts.get_artifact_version(**named)).mime_type == "text/plain"
    await artifacts.delete_artifact(**named)
    assert await artifacts.load_artifact(**named) is None


async def test_user_artifacts_are_shared_among_one_users_sessions(artifacts):
    for name in ("user:shared", "app:own"):
        await artifacts.save_artifact(
            **ANN, session_id="one", filename=name, artifact={"text": "x"}
        )
    assert await artifacts.list_artifact_keys(**ANN, session_id="one") == ["app:own", "user:shared"]
    assert await artifacts.list_artifact_keys(**ANN, session_id="two") == ["user:shared"]
    assert await artifacts.list_artifact_keys(**BOB, session_id="one") == []


async def test_a_reference_loads_as_the_artifact_that_it_names(artifacts):
    place = ANN | {"session_id": "one"}
    await artifacts.save_artifact(**place, filename="real", artifact={"text": "Here"})
    uri = "artifact://apps/app/users/ann/sessions/one/artifacts/real/versions/0"
    await artifacts.save_artifact(
        **place, filename="ref", artifact={"file_data": {"file_uri": uri}}
    )
    assert (await artifacts.load_artifact(**place, filename="ref")).text == "Here"
