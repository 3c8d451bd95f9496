"""Puts a task's questions to a person as forms, in both protocol eras.

Hosts decline, cancel and empty forms with no person looking, so only a filled form is an answer.
"""

import asyncio
import logging
from contextlib import suppress
from functools import partial

import anyio
import anyio.lowlevel
from mcp import MCPError, types
from pydantic import BaseModel, ValidationError

from teamport.core.errors import RefusedError
from teamport.core.forms import form_answer, form_message, form_schema
from teamport.core.questions import Question
from teamport.core.task import Task
from teamport.server.connections import Context, connection_of
from teamport.tasks.life import Tasks
from teamport.tasks.workers import POLL_SECONDS

logger = logging.getLogger(__name__)

MOST_FORMS_IN_A_CALL = 8
"""Clients cap the rounds of one call."""
_PICKERS_SINCE = "2025-11-25"
_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)


class Round(BaseModel):
    """What a 2026-07-28 call carries, sealed, from one form to its retry."""

    task_id: str
    question_id: str
    forms_shown: int


def draws_forms(context: Context) -> bool:
    return context.session.check_client_capability(_FORMS)


def form_requests(task: Task, question: Question) -> types.InputRequests:
    params = types.ElicitRequestFormParams(
        message=form_message(question, task.id),
        requested_schema=form_schema(question, has_pickers=True),
    )
    return {question.id: types.ElicitRequest(params=params)}


def form_as_result(task: Task, question: Question, forms_shown: int) -> types.InputRequiredResult:
    """On 2026-07-28 the form is the call's result, and the client calls again with it filled."""
    state = Round(task_id=task.id, question_id=question.id, forms_shown=forms_shown)
    return types.InputRequiredResult(
        input_requests=form_requests(task, question), request_state=state.model_dump_json()
    )


async def take_form(tasks: Tasks, task: Task, question_id: str, form: object) -> Task:
    """Record a form's answer, if it holds one. Raises `RefusedError` if another one stands."""
    earlier = task.answer_to(question_id)
    question = earlier.question if earlier else task.question
    if not isinstance(form, types.ElicitResult) or form.action != "accept":
        return task
    if question is None or question.id != question_id:
        return task
    try:
        value = question.check(form_answer(question, form.content or {}))
    except RefusedError:
        return task
    if earlier and earlier.value == value:
        return task  # The same form, sent twice.
    return await tasks.answer(task, question_id, value, via="form", by=task.account)


class OpenForms:
    """The forms that are open on one connection, up to protocol 2025-11-25.

    Each is a request to the client that may outlive the call that sent it: a slow person's
    answer still counts.
    """

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._open: dict[str, tuple[str, asyncio.Task[None]]] = {}
        self._has_gone_unanswered = False

    @classmethod
    def of(cls, context: Context, tasks: Tasks) -> "OpenForms":
        """Those of this request's connection. They are closed when it ends."""
        connection = connection_of(context)
        if __name__ not in connection.state:
            forms = connection.state[__name__] = cls(tasks)
            connection.exit_stack.push_async_callback(forms.close)
        return connection.state[__name__]

    async def ask(self, context: Context, task: Task, question: Question, deadline: float) -> Task:
        """Show the form, unless it is already open. Return the task once that is dealt with."""
        self.withdraw_stale(task)
        if task.id not in self._open:
            shown = asyncio.create_task(self._show(context, task, question))
            self._open[task.id] = question.id, shown
            shown.add_done_callback(partial(self._closed, task.id))
            await anyio.lowlevel.checkpoint()  # So that it is sent while its call is still open.
        _, form = self._open.get(task.id, (None, None))

        while form and not form.done() and not self._has_gone_unanswered:
            # It may also be answered elsewhere: at a terminal, or by another call.
            await asyncio.wait([form], timeout=min(POLL_SECONDS, deadline - anyio.current_time()))
            task = await self._tasks.store.tasks.get(task.id)
            if task.question != question:
                return task
            if not form.done() and anyio.current_time() >= deadline:
                self._has_gone_unanswered = True
        return await self._tasks.store.tasks.get(task.id)

    def withdraw_stale(self, task: Task) -> None:
        """Close a task's form if the task no longer waits on that question."""
        question_id, form = self._open.get(task.id, (None, None))
        if form and (task.question is None or task.question.id != question_id):
            del self._open[task.id]
            form.cancel()

    async def close(self) -> None:
        forms = [form for _, form in self._open.values()]
        for form in forms:
            form.cancel()
        await asyncio.gather(*forms, return_exceptions=True)

    async def _show(self, context: Context, task: Task, question: Question) -> None:
        schema = form_schema(question, has_pickers=context.protocol_version >= _PICKERS_SINCE)
        try:
            form = await context.session.elicit_form(
                form_message(question, task.id), schema, context.request_id
            )
        except (MCPError, ValidationError) as error:
            logger.info("The client did not show the form of task %s: %s", task.id, error)
            return
        with suppress(RefusedError):  # Another answer stands, or the question stays open.
            await take_form(self._tasks, task, question.id, form)

    def _closed(self, task_id: str, form: asyncio.Task[None]) -> None:
        if self._open.get(task_id, (None, None))[1] is form:
            del self._open[task_id]
