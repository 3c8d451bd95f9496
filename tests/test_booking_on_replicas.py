"""The travel team's booking, on two real replicas over HTTP."""

import itertools
import json
import os
import sqlite3
from contextlib import AsyncExitStack, closing

import anyio
import pytest
from helpers import eventually, write
from over_http import ANN, FORMS, rpc, serve_http

pytestmark = [
    pytest.mark.services,
    pytest.mark.timeout(180),
    pytest.mark.parametrize("store", ["replica"], indirect=True),
]

TRIP = {"origin": "London", "destination": "Lisbon", "day": "2027-05-14", "passenger": "K"}
TEAM = """
import asyncio, os
from pathlib import Path
from teamport.demo.scripted import book, root_agent
from teamport.testing import ScriptedModel

async def script(request):
    hold, heard = Path(__file__).with_name("hold"), request.contents[-1].parts[0].function_response
    if heard and heard.name == "book_flight" and hold.exists():
        hold.write_text(str(os.getpid()))
        hold.rename(hold.with_name("holder"))
        await asyncio.Future()
    return book(request)

ScriptedModel.always(script).take_over(root_agent)
"""


class Replicas:
    """Sends each request to the next one."""

    def __init__(self, urls):
        self.urls, self._turns = urls, itertools.count()

    async def send(self, method, **params):
        url = list(self.urls.values())[next(self._turns) % len(self.urls)]
        return await rpc(url, method, ANN, declares=FORMS, **params)

    async def call(self, name, arguments, **params):
        return await self.send("tools/call", name=name, arguments=arguments, **params)

    async def book(self):
        """Fills in the question's form and the approval's, then returns what comes next."""
        request, filled = ("request_task_flight_booker", TRIP), {}
        for content in ({"answer": "XA101"}, {"approved": True}):
            while "inputRequests" not in (asked := await self.call(*request, **filled)):
                request, filled = ("wait_task", asked["structuredContent"]["next"]["arguments"]), {}
            [form] = asked["inputRequests"]
            answers = {form: {"action": "accept", "content": content}}
            filled = {"inputResponses": answers, "requestState": asked["requestState"]}
        return (await self.call(*request, **filled))["structuredContent"]

    async def check_it_is_booked_once(self, result):
        while result["status"] == "working":
            result = (await self.call("wait_task", result["next"]["arguments"]))[
                "structuredContent"
            ]
        reference = result["output"]["ticket"]["reference"]
        with closing(sqlite3.connect(os.environ["TRAVEL_BOOKINGS"])) as bookings:
            assert bookings.execute("SELECT reference FROM bookings").fetchall() == [(reference,)]
        ticket = await self.send("resources/read", uri=result["artifacts"][0]["uri"])
        assert reference in json.dumps(ticket)


@pytest.fixture
async def replicas(tmp_path, monkeypatch):
    monkeypatch.setenv("TEAMPORT_TOKENS", f"ann:{ANN}")
    team = write(tmp_path, {"held.py": TEAM}) / "held.py"
    async with AsyncExitStack() as stack:
        started = [await stack.enter_async_context(serve_http(team, "--wait=2")) for _ in range(2)]
        yield Replicas(dict(started))


async def test_a_booking_whose_every_call_goes_to_another_replica_completes(replicas):
    await replicas.check_it_is_booked_once(await replicas.book())


async def test_a_booking_whose_worker_is_killed_completes(replicas, tmp_path):
    (tmp_path / "hold").touch()
    working = await replicas.book()
    holder = anyio.Path(tmp_path / "holder")
    await eventually(holder.exists)
    pid = int(await holder.read_text())
    [worker] = [process for process in replicas.urls if process.pid == pid]
    worker.kill()
    del replicas.urls[worker]
    await replicas.check_it_is_booked_once(working)
