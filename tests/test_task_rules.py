"""Any order of calls, restarts and expiry keeps to a task's rules."""

import time
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryDirectory

import pytest
from anyio.from_thread import start_blocking_portal
from google.adk.tools import FunctionTool
from helpers import responses, task_agent, texts
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule

from teamport import RefusedError
from teamport.tasks.expiry import expire
from teamport.testing import ScriptedModel, call, connect, finish

pytestmark = pytest.mark.each_store

STATUS = {"text": "input_required", "approval": "input_required"}


def script(request):
    if done := responses(request):
        return finish(result=str(done[-1]))
    return (
        call("book", seat=texts(request)[-1]) if "Which seat?" in texts(request) else "Which seat?"
    )


class TaskRules(RuleBasedStateMachine):
    tasks = Bundle("tasks")

    def __init__(self):
        super().__init__()
        self.stage, self.question, self.booked, self.approved = {}, {}, [], []
        self.stack, self.connection = ExitStack(), ExitStack()
        self.store = self.stack.enter_context(TemporaryDirectory())
        self.portal = self.stack.enter_context(start_blocking_portal())
        self.stack.enter_context(self.connection)
        self.restart()

    def teardown(self):
        self.stack.close()

    def call(self, tool, **arguments):
        return self.portal.call(partial(self.client.call, tool, **arguments))

    def expect(self, result, stage):
        task_id, question = result["task_id"], result.get("question")
        assert (question["kind"] if question else result["status"]) == stage
        self.stage[task_id] = stage
        self.question[task_id] = question or self.question.get(task_id)
        return task_id

    def attempt(self, tool, task_id, next_stage, **arguments):
        """With no next stage, the call must be refused."""
        if self.stage[task_id] == "expired" or not next_stage:
            with pytest.raises(RefusedError) as refusal:
                self.call(tool, task_id=task_id, **arguments)
            assert ("has expired" in str(refusal.value)) == (self.stage[task_id] == "expired")
        else:
            self.expect(self.call(tool, task_id=task_id, **arguments), next_stage)

    @rule()
    def restart(self):
        def book(seat: str) -> str:
            self.booked.append(seat)
            return seat

        tools = [FunctionTool(book, require_confirmation=True)]
        team = task_agent(ScriptedModel.always(script), tools=tools)
        self.connection.close()
        opening = connect(team, store=self.store, approvals="host")
        self.client = self.connection.enter_context(self.portal.wrap_async_context_manager(opening))

    @rule(target=tasks)
    def start(self):
        return self.expect(self.call("request_task_worker", goal="Book."), "text")

    @rule(task_id=tasks)
    def answer(self, task_id):
        stage = "approval" if self.stage[task_id] == "text" else None
        question_id = self.question[task_id]["id"]
        self.attempt("answer_task", task_id, stage, question_id=question_id, answer=task_id)

    @rule(task_id=tasks, approved=st.booleans())
    def approve(self, task_id, approved):
        stage, asked = (
            "completed" if self.stage[task_id] == "approval" else None,
            self.question[task_id],
        )
        decision = {"action": asked.get("action", "none"), "approved": approved}
        self.attempt("approve_task", task_id, stage, question_id=asked["id"], **decision)
        self.approved += [task_id] * bool(stage and approved)

    @rule(task_id=tasks)
    def cancel(self, task_id):
        is_done = self.stage[task_id] == "completed"
        self.attempt("cancel_task", task_id, "completed" if is_done else "cancelled")

    @rule(task_id=tasks)
    def wait(self, task_id):
        self.attempt("wait_task", task_id, self.stage[task_id])

    @rule(days=st.sampled_from([1, 15, 29, 31]))
    def sweep(self, days):
        self.portal.call(expire, self.client.server.store.database, time.time() + days * 86400)
        if days > 30:
            self.stage = dict.fromkeys(self.stage, "expired")

    @invariant()
    def the_listing_and_the_bookings_agree(self):
        listed = {each["task_id"]: each["status"] for each in self.call("list_tasks")["tasks"]}
        kept = {k: STATUS.get(v, v) for k, v in self.stage.items() if v != "expired"}
        assert (listed, self.booked) == (kept, self.approved)


TestTaskRules = TaskRules.TestCase
TestTaskRules.settings = settings(
    max_examples=20, stateful_step_count=40, deadline=None, derandomize=True, database=None
)
