"""The task card, an MCP App: its page, and the one tool through which it follows and answers.

A server cannot tell the card's call from the model's. So the tool is marked app-only, and an answer
also needs its question's secret. That is only in the `_meta` of this tool's own results, which
keeps it out of everything that a model's call returns.
"""

import hmac
from contextlib import suppress
from typing import Any

import anyio
from mcp import types
from mcp.server.apps import APP_MIME_TYPE, client_supports_apps
from pydantic import BaseModel, Field

from teamport.core.arguments import Parameters
from teamport.core.errors import RefusedError
from teamport.core.shapes import JsonObject, TypeShape
from teamport.core.task import Task
from teamport.server import card_page
from teamport.server.callers import caller_of
from teamport.server.card_view import card_view
from teamport.server.connections import Context
from teamport.server.offer import Offer

URI = "ui://teamport/card.html"
TOOL = "task_card"
SECRET = "teamport/secret"
"""The `_meta` key of the open question's secret."""

_LONGEST_HOLD_SECONDS = 20
_LOOK_SECONDS = 0.5


class PendingCall(BaseModel):
    """All that a card knows until its call returns, which may take as long as `--wait`."""

    tool: str | None = None
    arguments: dict[str, Any]


class CardCall(BaseModel):
    task_id: str | None = None
    call: PendingCall | None = None
    seen: float | None = Field(None, description="Wait for a later `version`.")
    question_id: str | None = None
    answer: Any = None
    secret: str = ""


PARAMETERS = Parameters(TypeShape(CardCall))

DEFINITION = types.Tool(
    name=TOOL,
    description="Only for the task card. A model calls wait_task instead.",
    # Hosts without Apps show their model this tool too, and a schema would only cost it tokens.
    input_schema={"type": "object", "properties": {}},
    output_schema={"type": "object", "properties": {}},
    _meta={"ui": {"visibility": ["app"]}},
)


def page() -> types.ReadResourceResult:
    contents = types.TextResourceContents(
        uri=URI,
        mime_type=APP_MIME_TYPE,
        text=card_page.html(),
        _meta={"ui": {"prefersBorder": True}},
    )
    return types.ReadResourceResult(contents=[contents])


class Card:
    """Serves one call from a card. It keeps nothing, so any replica can serve the next."""

    def __init__(self, offer: Offer, context: Context) -> None:
        self._offer = offer
        self._context = context
        self._tasks = offer.tasks
        self._catalog = offer.catalog_for(context)

    async def serve(self, arguments: JsonObject, *, deadline: float) -> types.CallToolResult:
        """Raises `RefusedError`."""
        if not client_supports_apps(self._context):
            raise RefusedError(
                f"{TOOL} is for the task card, and this client does not declare MCP Apps. "
                "Call wait_task instead."
            )
        asked = CardCall.model_validate(PARAMETERS.parse(arguments, tool=TOOL))
        if asked.task_id:
            task = await self._offer.find(self._context, asked.task_id)
        elif asked.call is None:
            raise RefusedError(f"{TOOL} needs task_id or call. A model calls wait_task instead.")
        elif (task := await self._task_of(asked.call)) is None:
            return _result("No one task is waiting on that call.", {})

        if asked.question_id:
            task = await self._answer(task, asked.question_id, asked.answer, asked.secret)
        deadline = min(deadline, anyio.current_time() + _LONGEST_HOLD_SECONDS)
        return await self._show(await self._changed(task, asked.seen, deadline))

    async def _task_of(self, call: PendingCall) -> Task | None:
        """Of two identical calls that are under way, nothing tells which is this card's."""
        records, found = self._tasks.store.tasks, dict[str, Task]()
        caller = caller_of(self._context)
        for status in ("working", "input_required"):
            page = await records.page(caller=caller, teams=self._tasks.teams, status=status)
            for task in page.tasks:
                tool = self._catalog.get(task.tool)
                if tool and task.call_key and call.tool in (None, tool.name):
                    with suppress(RefusedError):
                        meant = tool.parameters.decode(call.arguments, tool=tool.name)
                        if meant == await records.arguments(task.id):
                            found[task.id] = task
        return next(iter(found.values())) if len(found) == 1 else None

    async def _answer(self, task: Task, question_id: str, answer: Any, secret: str) -> Task:
        expected = await self._secret(task, question_id)
        if not hmac.compare_digest(secret.encode(), expected.encode()):
            raise RefusedError(
                "secret is not this question's, so nothing was answered. Only the user answers "
                "on the card; they can also use `teamport tasks` at a terminal."
            )
        return await self._tasks.answer(task, question_id, answer, via="card", by=task.account)

    async def _changed(self, task: Task, seen: float | None, deadline: float) -> Task:
        """Like `wait_task`, this picks up a task whose process has died."""
        while task.updated_at == seen and not task.is_over and anyio.current_time() < deadline:
            next_look = min(deadline, anyio.current_time() + _LOOK_SECONDS)
            task = await self._tasks.wait(task, deadline=next_look)
            if task.updated_at == seen:  # `wait` returns at once for a question, or at shutdown.
                await anyio.sleep_until(next_look)
                task = await self._tasks.store.tasks.get(task.id)
        return task

    async def _show(self, task: Task) -> types.CallToolResult:
        view = card_view(task, self._catalog.get(task.tool), await self._tasks.ran(task))
        result = _result(f"Task {task.id} is {task.status}.", view)
        if task.question:
            result.meta = {SECRET: await self._secret(task, task.question.id)}
        return result

    async def _secret(self, task: Task, question_id: str) -> str:
        key = await self._tasks.store.secret("card")
        return hmac.digest(key, f"{task.id}/{question_id}".encode(), "sha256").hex()


def _result(summary: str, view: JsonObject) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=summary)], structured_content=view)
