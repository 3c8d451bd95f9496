"""A store that cannot be used says so, claims no success and loses nothing."""

import os
import sqlite3
from contextlib import closing

import pytest
from helpers import Bookings, eventually, responses, start, task_agent

from teamport import RefusedError, StoreError
from teamport.testing import ScriptedModel, call, connect, finish


async def file_of_a_used(store):
    async with connect(Bookings().agent, store=store) as client:
        await start(client)
    return next(store.glob("*.sqlite3"))


async def test_a_damaged_file_is_refused_and_left_as_it_is(store):
    file = await file_of_a_used(store)
    file.write_bytes(damaged := b"garbage" + file.read_bytes()[7:])
    with pytest.raises(StoreError, match="Nothing was deleted"):
        async with connect(Bookings().agent, store=store):
            pass
    assert file.read_bytes() == damaged


async def test_another_programs_database_is_refused_and_left_as_it_is(store):
    (file := await file_of_a_used(store)).unlink()
    with closing(sqlite3.connect(file)) as database:
        database.execute("CREATE TABLE recipes (name)")
    before = file.read_bytes()
    with pytest.raises(StoreError, match="not a teamport store"):
        async with connect(Bookings().agent, store=store):
            pass
    assert file.read_bytes() == before


@pytest.mark.skipif(os.name != "posix" or os.getuid() == 0, reason="needs permissions that bind")
async def test_a_read_only_folder_is_refused(store):
    await file_of_a_used(store)
    store.chmod(0o500)
    try:
        with pytest.raises(StoreError, match="permissions"):
            async with connect(Bookings().agent, store=store) as client:
                await start(client)
    finally:
        store.chmod(0o700)


async def test_a_full_disk_is_no_success_and_the_task_carries_on_once_there_is_room():
    bookings, large = Bookings(needs_approval=False), "x" * 1_000_000
    model = ScriptedModel(call("book", seat="1A"), finish(result=large), finish(result=large))
    async with connect(task_agent(model, tools=[bookings.tool])) as client:
        # SQLite's own quota fails a write just as a full disk does.
        database = client.server.store.database
        await database.read("PRAGMA max_page_count = 100")
        with pytest.raises(RefusedError, match="disk is full"):
            await start(client)
        await database.read("PRAGMA max_page_count = 100000")
        assert (await start(client))["output"] == {"result": large}
    assert bookings.made == ["1A"]


@pytest.mark.parametrize("through", ["the same server", "another server"])
async def test_a_call_that_ended_while_the_store_was_down_is_resumed_by_the_same_call(
    store, through
):
    bookings, is_down = Bookings(needs_approval=False), True

    async def report(request):
        await database.read(f"PRAGMA query_only = {is_down}")
        return finish(result="Booked.")

    async def is_stopped():
        return (await client.call("list_tasks", status="cancelled"))["tasks"]

    model = ScriptedModel.always(
        lambda request: report(request) if responses(request) else call("book", seat="1A")
    )
    agent = task_agent(model, tools=[bookings.tool])
    async with connect(agent, store=store) as client, connect(agent, store=store) as other:
        database = client.server.store.database
        with pytest.raises(RefusedError, match="readonly"):
            await start(client)
        is_down = False
        await database.read("PRAGMA query_only = FALSE")
        if through == "another server":
            await eventually(is_stopped)
        again = await start(other if through == "another server" else client)
    assert (again["status"], bookings.made) == ("completed", ["1A"])
