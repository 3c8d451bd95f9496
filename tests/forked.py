"""A team whose tools keep a journal, in real server processes that start in a moment."""

import json
import multiprocessing
import os
import random
import re
import socket
import time
from contextlib import contextmanager, suppress

from google.adk import Agent, Workflow
from helpers import responses, single_turn_agent, task_agent, texts

from teamport import TeamServer, mount
from teamport.server.stdio import Wire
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
    journal, store = folder / "journal", folder / "store"
    server = TeamServer(*teams(journal), store=store, approvals="host", **options)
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
