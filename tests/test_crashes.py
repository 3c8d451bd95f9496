"""Real processes that are killed, or that share a store. `KILLS=500` runs the long version."""

import itertools
import os
import random
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from forked import CALLS, server

from teamport.core.task import MOST_CRASHES

pytestmark = pytest.mark.skipif(os.name != "posix", reason="forks and kills")
KILLS = int(os.environ.get("KILLS", 24))


class Customer:
    """Keeps a few tasks going, and remembers each id that it was given and each yes."""

    def __init__(self, chance):
        self.chance, self.numbers = chance, itertools.count()
        self.open, self.ended, self.decisions = {}, {}, {}

    def start(self, host):
        job, tool = f"job-{next(self.numbers)}", self.chance.choice(list(CALLS))
        self.open[host.call(tool, **{CALLS[tool]: job})["task_id"]] = job

    def attend(self, host):
        for task_id, job in list(self.open.items()):
            result = host.call("wait_task", task_id=task_id)
            assert "refused" not in result, result
            if result["status"] == "input_required":
                self.answer(host, task_id, job, result["question"])
            elif result["status"] != "working":
                self.ended[self.open.pop(task_id)] = result

    def see_through(self, host):
        while self.open:
            self.attend(host)

    def answer(self, host, task_id, job, question):
        ids = {"task_id": task_id, "question_id": question["id"]}
        if question["kind"] != "approval":
            return host.call("answer_task", **ids, answer="Yes.")
        action = question["action"]
        step = "deposit" if "deposit" in action else re.search(r"step\W+(\w)", action)[1]
        is_yes = self.decisions.setdefault((job, step, question["id"]), self.chance.random() < 0.7)
        return host.call("approve_task", **ids, action=action, approved=is_yes)

    def check(self, journal):
        yeses = Counter(key[:2] for key, is_yes in self.decisions.items() if is_yes)
        noes = {key[:2] for key, is_yes in self.decisions.items() if not is_yes}
        runs, heard = Counter(), set()
        for what, *call in map(str.split, journal.read_text().splitlines()):
            if what == "heard":
                heard.add(tuple(call))
            else:
                assert tuple(call) not in heard, f"{call} had finished, and ran again"
                runs[tuple(call)] += 1
        assert [call for call in runs if runs[call] > 1 + yeses[call]] == [], "repeated unasked"
        for job, result in self.ended.items():
            assert result["status"] == "completed", result
            if (job, "deposit") in noes:
                assert result["output"] == "No deposit."
                continue
            assert job in str(result["output"])
            assert all(runs[job, step] or (job, step) in noes for step in "abc")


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
