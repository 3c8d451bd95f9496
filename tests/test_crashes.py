"""Real processes that are killed, or that share a store. `KILLS=500` runs the long version."""

import itertools
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from forked import CALLS, Customer, server

from teamport.core.task import MOST_CRASHES

pytestmark = pytest.mark.skipif(os.name != "posix", reason="forks and kills")
KILLS = int(os.environ.get("KILLS", 24))


@pytest.mark.timeout(120 + KILLS * 3)
def test_kills_at_random_moments_lose_nothing_and_repeat_nothing_unasked(tmp_path):
    chance = random.Random(int(os.environ.get("SEED", 1)))
    customer = Customer(chance)
    for life in range(KILLS):
        with server(tmp_path, wait=0.01) as host:
            if life % (MOST_CRASHES - 1) == 0:  # Or a task could be blamed for the deaths.
                customer.see_through(host)
            # Counted in calls first, so that a slow machine gets as far as a fast one.
            for turn in itertools.count(-chance.randrange(1, 4)):
                if turn == 0:
                    threading.Timer(chance.uniform(0, 0.15), host.process.kill).start()
                while len(customer.open) < 3:
                    customer.start(host)
                customer.attend(host)
    with server(tmp_path) as host:
        customer.see_through(host)
    assert not customer.open
    assert customer.decisions, "no kill fell inside a tool"
    customer.check(tmp_path / "journal")
    print(f"{KILLS} kills, {len(customer.ended)} tasks, {len(customer.decisions)} approvals")


@pytest.mark.parametrize("tool", ["helper", "chat_desk", "request_task_flow"])
def test_a_task_that_kills_its_process_every_time_ends_as_failed(tmp_path, tool):
    result = {}
    for _ in range(3 * MOST_CRASHES):
        with server(tmp_path, repeatable=["pay", "deposit"]) as host:
            if listed := host.call("list_tasks")["tasks"]:
                result = host.call("wait_task", task_id=listed[0]["task_id"])
                break
            host.call(tool, **{CALLS[tool]: "job-fatal"})
    assert "died 5 times" in result["error"]["message"]


def test_a_task_that_gets_further_between_deaths_is_not_blamed(tmp_path):
    result = {"status": "working"}
    for _ in range(4 * MOST_CRASHES):
        with server(tmp_path) as host:
            if listed := host.call("list_tasks")["tasks"]:
                result = host.call("wait_task", task_id=listed[0]["task_id"])
                if result["status"] != "input_required":
                    break
                host.call("answer_task", **result["next"]["arguments"], answer="Go on.")
            else:
                host.call("request_task_worker", goal="job-shaky")
    assert result["status"] == "completed"


def test_two_servers_that_attend_to_the_same_tasks_run_each_call_once(tmp_path):
    first, second = Customer(random.Random(1)), Customer(random.Random(2))

    with server(tmp_path, wait=0.01) as one, server(tmp_path, wait=0.01) as other:
        for host in [one, other] * 10:
            first.start(host)
        second.open = dict(first.open)
        with ThreadPoolExecutor() as pool:
            list(pool.map(Customer.see_through, [first, second], [one, other]))
    assert (len(first.ended), first.ended) == (20, second.ended)
    assert first.decisions == second.decisions == {}
    first.check(tmp_path / "journal")


def test_a_question_has_one_winner_and_either_server_can_cancel(tmp_path):
    results = cancelled = None
    with server(tmp_path) as one, server(tmp_path) as other, ThreadPoolExecutor() as pool:
        ids = one.call("request_task_worker", goal="job-1")["next"]["arguments"]
        answers = pool.map(lambda host: host.call("answer_task", **ids, answer="Y"), [one, other])
        results = sorted(each.get("status", "refused") for each in answers)
        task_id = one.call("request_task_worker", goal="job-2")["task_id"]
        other.call("cancel_task", task_id=task_id)
        cancelled = one.call("wait_task", task_id=task_id)["status"]
    assert (results, cancelled) == (["completed", "refused"], "cancelled")
