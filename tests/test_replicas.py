"""Real replicas on real PostgreSQL and Redis, any of which may die, freeze or forget."""

import itertools
import os
import random
import signal
import time
from contextlib import ExitStack

import anyio
import pytest
from daemons import Postgres, Redis, free_port
from docket import Docket
from forked import Customer, server
from google.adk import Agent
from google.adk.tools import ToolContext
from google.genai import types
from helpers import Gate, responses, single_turn_agent, start, status_becomes, task_agent

from teamport import SetupError, StoreError, TeamServer
from teamport.tasks import replicas
from teamport.testing import ScriptedModel, call, connect, finish

pytestmark = [pytest.mark.services, pytest.mark.timeout(240)]


class Fleet(ExitStack):
    """With services of its own, since tests stop them."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.hosts = folder, []
        self.postgres, self.redis = self.enter_context(Postgres()), self.enter_context(Redis())

    def add(self, **options):
        shared = {"store": self.postgres.url(), "queue": self.redis.url}
        self.hosts.append(self.enter_context(server(self.folder, **shared, **options)))
        return self.hosts[-1]

    def hold_a_task(self, first_call=None, **options):
        """Start one that stays inside its last tool. Returns its id, its worker and the other."""
        hosts = [self.add(wait=0.5, **options) for _ in range(2)]
        task_id = hosts[0].call(**first_call or {"tool": "helper", "request": "job-held"})[
            "task_id"
        ]
        holder = self.folder / "holder"
        pid = int(until(lambda: holder.exists() and holder.read_text()))
        return task_id, *sorted(hosts, key=lambda host: host.process.pid != pid)

    def release(self):
        (self.folder / "go").touch()

    def runs(self):
        lines = (self.folder / "journal").read_text().splitlines()
        return "".join(sorted(line[-1] for line in lines if line.startswith("ran")))


def until(check):
    for _ in range(6000):
        if value := check():
            return value
        time.sleep(0.01)
    raise TimeoutError


def settled(host, task_id):
    def look():
        result = host.call("wait_task", task_id=task_id)
        return result["status"] != "working" and result

    return until(look)


def decide(host, asked, approved):
    ids = {"task_id": asked["task_id"], "question_id": asked["question"]["id"]}
    host.call("approve_task", **ids, action=asked["question"]["action"], approved=approved)
    return settled(host, asked["task_id"])


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as fleet:
        yield fleet


def test_a_killed_workers_task_is_taken_over_and_asks_before_it_repeats_a_tool(fleet):
    task_id, worker, other = fleet.hold_a_task()
    worker.process.kill()
    asked = settled(other, task_id)
    assert (asked["question"]["kind"], fleet.runs()) == ("approval", "abc")
    fleet.release()
    assert decide(other, asked, True)["output"] == "job-held"
    assert fleet.runs() == "abcc"


def test_a_frozen_workers_task_is_taken_over_and_it_cannot_write_when_it_thaws(fleet):
    task_id, worker, other = fleet.hold_a_task()
    os.kill(worker.process.pid, signal.SIGSTOP)
    asked = settled(other, task_id)
    before = rows_of(fleet)
    fleet.release()
    os.kill(worker.process.pid, signal.SIGCONT)
    assert settled(worker, task_id) == asked
    time.sleep(1)  # Its tool has long returned by now.
    assert rows_of(fleet) == before
    assert decide(worker, asked, False)["status"] == "completed"
    assert fleet.runs() == "abc"


def test_a_frozen_worker_cannot_write_to_a_conversation_that_has_moved_on(fleet):
    task_id, worker, other = fleet.hold_a_task({"tool": "chat_desk", "message": "job-held"})
    os.kill(worker.process.pid, signal.SIGSTOP)
    other.call("cancel_task", task_id=task_id)
    conversation = fleet.postgres.sql("SELECT conversation FROM teamport.tasks")
    later = other.call("chat_desk", message="job-later", conversation_id=conversation)
    assert settled(other, later["task_id"])["status"] == "completed"
    before = rows_of(fleet)
    fleet.release()
    os.kill(worker.process.pid, signal.SIGCONT)
    settled(worker, task_id)
    time.sleep(1)  # Its tool has long returned by now.
    assert [row[:60] for row in rows_of(fleet) if row not in before] == []


def rows_of(fleet):
    return sorted(row for row in fleet.postgres.dump(fleet.postgres.url()) if "INSERT" in row)


def empty_redis(fleet):
    fleet.redis.send("FLUSHALL")


def restart_redis(fleet):
    fleet.redis.stop()
    time.sleep(2)
    fleet.redis.start()


def restart_postgres(fleet):
    fleet.postgres.stop()
    time.sleep(2)
    fleet.postgres.start()


@pytest.mark.parametrize("mishap", [empty_redis, restart_redis, restart_postgres])
def test_a_mishap_in_a_service_takes_no_task_from_its_living_worker(fleet, mishap):
    task_id, _, other = fleet.hold_a_task()
    mishap(fleet)
    later = other.call("helper", request="job-later")["task_id"]
    assert settled(other, later)["output"] == "job-later"
    fleet.release()
    assert settled(other, task_id)["output"] == "job-held"
    assert fleet.runs() == "aabbcc"


def test_a_task_that_starts_while_redis_is_down_runs_when_it_is_back(fleet):
    host = fleet.add(wait=0.5)
    fleet.redis.stop()
    started = host.call("helper", request="job-1")
    assert started["status"] == "working"
    fleet.redis.start()
    assert settled(host, started["task_id"])["output"] == "job-1"


def test_a_full_replica_leaves_its_callers_work_to_another(fleet):
    task_id, worker, _ = fleet.hold_a_task(max_running=1)
    later = worker.call("helper", request="job-later")["task_id"]
    assert settled(worker, later)["output"] == "job-later"
    assert worker.call("wait_task", task_id=task_id)["status"] == "working"


@pytest.mark.parametrize("store", ["replica"], indirect=True)
async def test_messages_that_wait_their_turn_do_not_crowd_a_task_out_of_the_sweep(
    store, monkeypatch
):
    async def lose_the_offer(*_):
        """As when Redis is down."""

    monkeypatch.setattr(replicas, "_OFFERS_AT_ONCE", 2)
    gate, helper = Gate(), single_turn_agent(ScriptedModel("Done."))
    desk = Agent(name="desk", model=ScriptedModel.always(gate.before("Hi.")), sub_agents=[helper])
    async with connect(desk, wait=0) as client:
        first = (await client.call("chat_desk", message="Hello."))["task_id"]
        conversation = (await client.server.store.tasks.get(first)).conversation
        await gate.reached.wait()
        for _ in range(2):
            await client.call("chat_desk", message="Well?", conversation_id=conversation)
        with monkeypatch.context() as patch:
            patch.setattr(Docket, "add_many", lose_the_offer)
            task_id = (await client.call("helper", request="Go."))["task_id"]
        assert await status_becomes(client, "completed") == task_id


class Balancer:
    """Sends each call to the next replica."""

    def __init__(self, fleet):
        self._hosts, self._turns = fleet.hosts, itertools.count()

    def call(self, tool, **arguments):
        return self._hosts[next(self._turns) % len(self._hosts)].call(tool, **arguments)


def test_kills_and_restarts_at_random_moments_lose_nothing_and_repeat_nothing_unasked(fleet):
    chance = random.Random(int(os.environ.get("SEED", 1)))
    customer, balancer = Customer(chance), Balancer(fleet)

    def kill_a_replica(fleet):
        fleet.hosts.pop(0).process.kill()
        fleet.add(wait=0.01)

    for _ in range(2):
        fleet.add(wait=0.01)
    for mishap in (kill_a_replica, empty_redis, restart_postgres, kill_a_replica, restart_redis):
        for _ in range(8):
            customer.start(balancer)
        mishap(fleet)
        customer.attend(balancer)
    customer.see_through(balancer)
    assert len(customer.ended) == 40
    customer.check(fleet.folder / "journal")


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
async def test_a_blocking_tool_saves_an_artifact_from_its_own_loop(store):
    def save(tool_context: ToolContext) -> int:
        return anyio.run(tool_context.save_artifact, "note.txt", types.Part(text="Kept."))

    model = ScriptedModel.always(lambda r: finish(result="Done.") if responses(r) else call("save"))
    async with connect(task_agent(model, tools=[save])) as client:
        assert await client.read((await start(client))["artifacts"][0]["uri"]) == b"Kept."


@pytest.mark.parametrize(
    ("option", "url", "words"),
    [
        ("store", "postgresql://team:hunter2@127.0.0.1:{port}/db", "Check the database"),
        ("store", "postgresql://team:hunter2/@127.0.0.1:{port}/db", "Percent-encode"),
        ("store", "mysql://team:hunter2@127.0.0.1:{port}/db", "starts with postgresql://"),
        ("queue", "redis://:hunter2@127.0.0.1:{port}", "Check Redis"),
        ("queue", "amqp://team:hunter2@127.0.0.1:{port}", "starts with redis://"),
    ],
)
async def test_a_bad_url_is_explained_without_its_password(postgres, option, url, words):
    options = {"store": postgres.url(), option: url.format(port=free_port())}
    with pytest.raises((SetupError, StoreError), match=words) as caught:
        async with TeamServer(task_agent(ScriptedModel()), **options).open():
            pass
    assert "hunter2" not in str(caught.value)


def test_a_queue_needs_a_store_that_replicas_share():
    with pytest.raises(SetupError, match="--store postgresql://"):
        TeamServer(task_agent(ScriptedModel()), queue="redis://127.0.0.1")
