"""The tasks extension: as our server speaks it, and as a mount follows another server's."""

import asyncio
from contextlib import asynccontextmanager

import anyio
import pytest
from helpers import Bookings, Gate, Plain, coordinator, eventually, heard, pause_in, task_agent
from over_http import FORMS, TASKS, fetch, hosted, open_session, rpc, served
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from teamport import mount
from teamport.testing import ScriptedModel, finish

GO = {"name": "request_task_worker", "arguments": {"goal": "Do it."}}
YES = {"action": "accept", "content": {"approved": True}}


async def begin(url):
    return await rpc(url, "tools/call", declares=TASKS, **GO)


async def a_task(url):
    """Even with no wait, a quick task may get somewhere before its call returns."""
    reply = await begin(url)
    return {"taskId": reply.get("taskId") or reply["structuredContent"]["task_id"]}


async def ask(url, method, task, declares=TASKS | FORMS, **params):
    return await rpc(url, method, declares=declares, taskId=task["taskId"], **params)


async def settled(url, task, **options):
    async def poll():
        now = await ask(url, "tasks/get", task, **options)
        return now["status"] != "working" and now

    return await eventually(poll)


async def test_a_handle_stands_for_working_and_leads_to_the_same_result():
    gate = Gate()
    agent = task_agent(ScriptedModel.always(gate.before(finish(result="Done."))))
    async with served(agent, wait=0) as url:
        task, plain = await begin(url), await rpc(url, "tools/call", **GO)
        assert (task["resultType"], plain["structuredContent"]["status"]) == ("task", "working")
        assert (await ask(url, "tasks/get", task))["status"] == "working"
        gate.opened.set()
        done = await settled(url, task)
        waited = await rpc(
            url, "tools/call", name="wait_task", arguments={"task_id": task["taskId"]}
        )
    assert done["status"] == "completed"
    for part in ("content", "structuredContent"):
        assert done["result"][part] == waited[part]


async def test_a_task_that_ends_within_the_wait_gets_no_handle():
    async with served(task_agent(ScriptedModel(finish(result="Done.")))) as url:
        assert (await begin(url))["structuredContent"]["status"] == "completed"


async def test_a_failed_task_is_completed_with_an_error_result():
    async with served(task_agent(ScriptedModel(RuntimeError())), wait=0) as url:
        done = await settled(url, await a_task(url))
    assert (done["status"], done["result"]["isError"]) == ("completed", True)
    assert done["result"]["structuredContent"]["status"] == "failed"


@pytest.mark.each_store
async def test_only_a_filled_form_approves_and_only_once():
    bookings = Bookings()
    async with served(bookings.agent, wait=0) as url:
        task = await settled(url, await a_task(url))
        [key] = task["inputRequests"]
        for no_answer in (
            {key: {"action": "decline"}},
            {key: {"action": "accept", "content": {}}},
            {key: {"action": "accept", "content": {"approved": "true"}}},
            {key: True},
            {"another": YES},
        ):
            await ask(url, "tasks/update", task, inputResponses=no_answer)
            assert await ask(url, "tasks/get", task) == task
        await asyncio.gather(
            *(ask(url, "tasks/update", task, inputResponses={key: YES}) for _ in "12")
        )
        assert (await settled(url, task))["status"] == "completed"
    assert bookings.made == ["12A"]


async def test_a_client_with_no_forms_is_told_the_other_way_and_cannot_approve():
    async with served(Bookings().agent, wait=0) as url:
        task = await settled(url, await a_task(url), declares=TASKS)
        assert not task["inputRequests"]
        assert "teamport tasks approve" in task["statusMessage"]
        [key] = (await ask(url, "tasks/get", task))["inputRequests"]
        await ask(url, "tasks/update", task, TASKS, inputResponses={key: YES})
        assert (await ask(url, "tasks/get", task))["status"] == "input_required"


async def test_cancelling_stops_the_task():
    gate = Gate()
    async with served(task_agent(ScriptedModel(gate.before("Late."))), wait=0) as url:
        task = await begin(url)
        await gate.reached.wait()
        await ask(url, "tasks/cancel", task)
        assert (await ask(url, "tasks/get", task))["status"] == "cancelled"


async def test_polling_picks_up_a_task_that_its_server_left():
    gate = Gate()
    agent = task_agent(ScriptedModel.always(gate.before(finish(result="Done."))))
    async with served(agent, wait=0, drain_seconds=0) as url:
        task = await begin(url)
        await gate.reached.wait()
    gate.opened.set()
    async with served(agent) as url:
        assert (await settled(url, task))["result"]["structuredContent"]["status"] == "completed"


async def test_it_is_only_for_a_client_that_declares_it_on_the_newer_revision():
    async with served(Bookings().agent, wait=0) as url:
        task = await a_task(url)
        assert (await ask(url, "tasks/get", task, FORMS))["code"] == -32021
        opened = await open_session(url)
        session = {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]}
        get = {"jsonrpc": "2.0", "id": 1, "method": "tasks/get", "params": task}
        assert "-32601" in (await fetch("POST", url, json=get, headers=session)).text
    assert "io.modelcontextprotocol/tasks" not in opened.text


async def test_a_mount_follows_a_teamport_servers_handle_through_an_approval():
    bookings = Bookings()
    async with served(bookings.agent, wait=0) as url:
        agent = await asyncio.to_thread(mount, url, "request_task_worker")
        async with Plain(coordinator(agent, goal="Do it.")) as plain:
            done = await plain.answer(await plain.say("Go."), {"confirmed": True})
    assert (heard(done), bookings.made) == ({"result": "{'booked': '12A'}"}, ["12A"])


class Depot:
    """Another maker's server. Its one tool makes a task, whose polls give these states in turn."""

    def __init__(self, *states):
        self.states, self.requests, self.polled = list(states), [], anyio.Event()

    def sent(self, method):
        return [each["params"] for each in self.requests if each["method"] == method]

    async def serve(self, request):
        self.requests.append(message := await request.json())
        now = "2027-05-14T09:00:00Z"
        task = {"taskId": "t", "createdAt": now, "lastUpdatedAt": now, "ttlMs": None}
        result = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        match message["method"]:
            case "server/discover":
                result |= {"supportedVersions": ["2026-07-28"], "capabilities": TASKS}
            case "tools/list":
                schemas = {"inputSchema": {"type": "object"}, "outputSchema": PARCEL}
                result["tools"] = [{"name": "ship", **schemas}]
            case "tools/call":
                result = task | {"resultType": "task", "status": "working"}
            case "tasks/get":
                assert request.headers["Mcp-Name"] == "t"
                self.polled.set()
                state = self.states.pop(0) if self.states else WORKING
                result = task | {"resultType": "complete", "pollIntervalMs": 1} | state
        return JSONResponse({"jsonrpc": "2.0", "id": message.get("id"), "result": result})

    @asynccontextmanager
    async def mounted(self):
        async with hosted(Starlette(routes=[Route("/", self.serve, methods=["POST"])])) as url:
            agent = await asyncio.to_thread(mount, url, "ship")
            self.desk = coordinator(agent)
            async with Plain(self.desk) as plain:
                yield plain


def completed(output, **result):
    text = [{"type": "text", "text": "Lost."}]
    return {
        "status": "completed",
        "result": {"content": text, "structuredContent": output} | result,
    }


PARCEL = {"type": "object", "properties": {"parcel": {"type": "integer"}}, "required": ["parcel"]}
WORKING = {"status": "working"}
SHIPPED = completed({"parcel": 7})
FORM = {"method": "elicitation/create", "params": {"message": "Which?", "requestedSchema": PARCEL}}
ASKING = {"status": "input_required", "inputRequests": {"which": FORM}}


async def test_a_mounts_eight_polls_are_one_call_and_one_result_to_the_parent():
    depot = Depot(*[WORKING] * 7, SHIPPED)
    async with depot.mounted() as plain:
        assert heard(await plain.say("Go.")) == {"parcel": 7}
    [call] = depot.sent("tools/call")
    declared = call["_meta"]["io.modelcontextprotocol/clientCapabilities"]
    assert TASKS["extensions"].keys() <= declared["extensions"].keys()
    assert (len(depot.sent("tasks/get")), len(depot.desk.model.requests)) == (8, 2)


async def test_a_foreign_tasks_form_is_asked_once_though_a_later_poll_still_shows_it():
    depot = Depot(ASKING, ASKING, SHIPPED)
    async with depot.mounted() as plain:
        asked = await plain.say("Go.")
        assert pause_in(asked).args["message"] == "Which?"
        assert heard(await plain.answer(asked, {"parcel": 7})) == {"parcel": 7}
    [update] = depot.sent("tasks/update")
    assert update["inputResponses"] == {"which": {"action": "accept", "content": {"parcel": 7}}}
    assert len(depot.sent("tools/call")) == 1


@pytest.mark.parametrize(
    ("ending", "error"),
    [
        ({"status": "failed", "error": {"code": -32603, "message": "No van."}}, "failed: No van."),
        ({"status": "cancelled"}, "was cancelled"),
        (completed(None, isError=True), "failed: Lost."),
        (completed({"parcel": "seven"}), "seven"),
        ({"status": "completed"}, "127.0.0.1"),
        ({"status": "paused"}, "127.0.0.1"),
    ],
    ids=["failed", "cancelled", "tool error", "invalid output", "no result", "unknown status"],
)
async def test_a_foreign_task_that_ends_badly_is_an_error_to_the_parent(ending, error):
    async with Depot(ending).mounted() as plain:
        assert error in heard(await plain.say("Go."))["error"]


async def test_cancelling_the_parent_cancels_the_foreign_task():
    async def is_cancelled():
        return depot.sent("tasks/cancel")

    depot = Depot()
    async with depot.mounted() as plain:
        running = asyncio.create_task(plain.say("Go."))
        await depot.polled.wait()
        running.cancel()
        await asyncio.wait([running])
        assert [each["taskId"] for each in await eventually(is_cancelled)] == ["t"]
