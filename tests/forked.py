"""A team whose tools keep a journal, in real server processes that start in a moment."""

import itertools
import json
import multiprocessing
import os
import random
import re
import socket
import time
from collections import Counter
from contextlib import contextmanager, suppress

from google.adk import Agent, Workflow
from helpers import responses, single_turn_agent, task_agent, texts

from teamport import TeamServer, mount
from teamport.server.wire import Wire
from teamport.testing import ScriptedModel, call, finish

CALLS = {
    "request_task_worker": "goal",
    "request_task_mounted": "goal",
    "helper": "request",
    "request_task_flow": "request",
    "chat_desk": "message",
}


def teams(journal):
    def note(*words):
        with journal.open("a") as file:
            print(*words, file=file)

    def pay(job: str, step: str) -> dict:
        note("ran", job, step)
        if job.endswith("fatal"):
            os.kill(os.getpid(), 9)
        if job.endswith("held") and step == "c":
            journal.with_name("holder").write_text(str(os.getpid()))
            while not journal.with_name("go").exists():
                time.sleep(0.01)
        time.sleep(random.uniform(0, 0.04))
        return {"paid": step}

    def job_of(request):
        return re.search(r"job-\w+", " ".join(texts(request)))[0]

    def payer(ending, asks):
        def script(request):
            if "outcome is unknown" in texts(request)[0]:
                return "No deposit."
            job, results = job_of(request), responses(request)
            if job.endswith("shaky"):  # Dies once before each of its six questions.
                if (asked := texts(request).count("Go on?")) == 6:
                    return ending(job)
                if not (marker := journal.with_name(f"died-{asked}")).exists():
                    marker.touch()
                    os.kill(os.getpid(), 9)
                return "Go on?"
            for result in results:
                if "paid" in result:
                    note("heard", job, result["paid"])
            if not results:
                return [call("pay", job=job, step=step) for step in "ab"]
            if asks and "Sure?" not in texts(request):
                return "Sure?"
            return call("pay", job=job, step="c") if len(results) == 2 else ending(job)

        return ScriptedModel.always(script)

    def desk(request):
        return job_of(request) if responses(request) else call("helper", request=job_of(request))

    def deposit(node_input: str) -> str:
        pay(job := re.search(r"job-\w+", node_input)[0], "deposit")
        return job

    worker = task_agent(payer(lambda job: finish(result=job), asks=True), tools=[pay])
    helper, clerk = (
        single_turn_agent(payer(str, asks=False), name, tools=[pay]) for name in ("helper", "clerk")
    )
    remote = TeamServer(worker.clone(), store=journal.with_name("remote"))
    staff = [worker, helper, mount(remote, "request_task_worker", name="mounted")]
    return [
        Agent(name="desk", model=ScriptedModel.always(desk), sub_agents=staff),
        Workflow(name="flow", edges=[("START", deposit, clerk)]),
    ]


def _serve(line, folder, options):
    options = {"store": folder / "store", "approvals": "host"} | options
    server = TeamServer(*teams(folder / "journal"), **options)
    server.run(wire=Wire(os.dup(line.fileno()), os.dup(line.fileno())))


class Host:
    """One call at a time. Raises `ConnectionError` once the server has died."""

    def __init__(self, line, process):
        self.process = process
        self._line, self._replies = line, line.makefile()
        about = {"capabilities": {}, "clientInfo": {"name": "host", "version": "1"}}
        self._request("initialize", protocolVersion="2025-06-18", **about)

    def call(self, tool, **arguments):
        result = self._request("tools/call", name=tool, arguments=arguments)
        return result.get("structuredContent") or {"refused": result["content"][0]["text"]}

    def close(self):
        self._replies.close()

    def _request(self, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self._line.sendall(json.dumps(message).encode() + b"\n")
        if not (reply := self._replies.readline()).endswith("\n"):
            raise ConnectionError
        return json.loads(reply)["result"]


@contextmanager
def server(folder, **options):
    """Its death ends the block. The block's end kills it."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["teamport.team_server", "teamport.testing"])
    ours, theirs = socket.socketpair()
    process = context.Process(target=_serve, args=(theirs, folder, options))
    process.start()
    theirs.close()
    host = Host(ours, process)
    with ours, suppress(ConnectionError):
        try:
            yield host
        finally:
            host.close()
            process.kill()
            process.join()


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
        for what, job, step in map(str.split, journal.read_text().splitlines()):
            if what == "heard":
                heard.add((job, step))
            else:
                assert (job, step) not in heard, f"{job} {step} had finished, and ran again"
                runs[job, step] += 1
        assert [key for key in runs if runs[key] > 1 + yeses[key]] == [], "repeated unasked"
        for job, result in self.ended.items():
            assert result["status"] == "completed", result
            if (job, "deposit") in noes:
                assert result["output"] == "No deposit."
                continue
            assert job in str(result["output"])
            assert all(runs[job, step] or (job, step) in noes for step in "abc")
