"""One `tools/call`: act on a task, then follow it until there is something to return."""

import logging

import anyio
import anyio.lowlevel
from mcp import MCPError, types
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from teamport.client.tasks_extension import TaskHandle
from teamport.core import meta
from teamport.core.arguments import check_size
from teamport.core.catalog import TASK_TOOL_NAMES
from teamport.core.errors import RefusedError, StoreError, TeamportError
from teamport.core.results import task_result, task_summary
from teamport.core.shapes import JsonObject
from teamport.core.task import Task
from teamport.server import card, extension, forms
from teamport.server.callers import caller_of, identity_of, meta_text
from teamport.server.connections import Context
from teamport.server.forms import OpenForms, Round
from teamport.server.listing import TASK_TOOL_PARAMETERS
from teamport.server.offer import Offer
from teamport.server.replies import structured, task_reply

logger = logging.getLogger(__name__)

Result = types.CallToolResult | types.InputRequiredResult | TaskHandle


class Call:
    def __init__(self, offer: Offer, context: Context, params: types.CallToolRequestParams) -> None:
        self._offer = offer
        self._tasks = offer.tasks
        self._catalog = offer.catalog_for(context)
        self._context = context
        self._params = params
        self._caller = caller_of(context)
        self._deadline = anyio.current_time() + offer.settings.wait
        self._forms_shown = 0
        self._steps_reported = 0
        self._after = 0
        self._dismissed: str | None = None
        """The question whose form came back without an answer."""

    async def result(self) -> Result:
        name = self._params.name
        is_offered = name != "approve_task" or self._offer.settings.approvals == "host"
        if name not in self._catalog and not (name in TASK_TOOL_NAMES and is_offered):
            raise MCPError(code=types.INVALID_PARAMS, message=f"Unknown tool: {name[:64]}")
        try:
            return await self._dispatch(name, self._params.arguments or {})
        except StoreError as error:
            message = self._offer.explain(self._context, error)
        except TeamportError as error:
            message = str(error)
        except MCPError:
            raise
        except Exception as error:  # Most likely from one of the team's own validators.
            logger.exception("A call to %s failed", name)
            message = f"{type(error).__name__} in {name}. The details are in the server's log."
        return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)

    async def _dispatch(self, name: str, arguments: JsonObject) -> Result:
        settings, tool = self._offer.settings, self._catalog.get(name)
        check_size(
            arguments, max_bytes=settings.max_argument_bytes, max_nesting=settings.max_nesting
        )
        if name == card.TOOL:
            served = card.Card(self._offer, self._context)
            return await served.serve(arguments, deadline=self._deadline)
        if tool is None:
            parameters = TASK_TOOL_PARAMETERS[name]
            arguments = parameters.parse(parameters.decode(arguments, tool=name), tool=name)
            self._after = arguments.get("after", 0)
        if name == "list_tasks":
            return await self._list(arguments)

        if self._params.request_state is not None:
            task = await self._take_filled_form(self._params.request_state, rejoin=bool(tool))
        elif tool:
            task = await self._tasks.start(
                tool,
                arguments,
                caller=self._caller,
                account=identity_of(self._context).account,
                idempotency_key=meta_text(self._context, meta.IDEMPOTENCY_KEY),
            )
        else:
            task = await self._act(name, arguments)
        if tool is None:
            return await self._follow(task)
        async with self._tasks.attending(task):
            return await self._follow(task)

    async def _take_filled_form(self, state: str, *, rejoin: bool) -> Task:
        last = Round.model_validate_json(state)
        task = await self._offer.find(self._context, last.task_id)
        if rejoin:
            task = await self._tasks.rejoin(task)
        self._forms_shown, self._dismissed = last.forms_shown, last.question_id
        form = (self._params.input_responses or {}).get(last.question_id)
        return await forms.take_form(self._tasks, task, last.question_id, form)

    async def _list(self, arguments: JsonObject) -> types.CallToolResult:
        page = await self._tasks.store.tasks.page(
            caller=self._caller, teams=self._tasks.teams, **arguments
        )
        allowed = (task for task in page.tasks if self._offer.allows(self._context, task))
        listing: JsonObject = {"tasks": [task_summary(task) for task in allowed]}
        return structured(
            listing | {"next_cursor": page.next_cursor} if page.next_cursor else listing
        )

    async def _act(self, name: str, arguments: JsonObject) -> Task:
        task = await self._offer.find(self._context, arguments["task_id"])
        if name == "wait_task":
            return task
        if name == "cancel_task":
            return await self._tasks.cancel(task)

        question = task.open_question(arguments["question_id"])
        if name == "answer_task":
            if question.kind == "approval":
                route = self._offer.approval_route(self._context, task)
                hint = task_result(task, approvals=route)["next"]
                raise RefusedError(
                    "question_id names an approval, which answer_task cannot decide. "
                    f"Use {hint['tool']}: {hint['hint']}"
                )
            answer = arguments["answer"]
        elif question.kind != "approval":
            raise RefusedError("question_id names no approval. Answer it with answer_task.")
        elif arguments["action"] != question.action:
            raise RefusedError(f"action must repeat the question's, exactly: {question.action}")
        else:
            answer = arguments["approved"]
        return await self._tasks.answer(task, question.id, answer, via="tool", by=task.account)

    async def _follow(self, task: Task) -> Result:
        open_forms = OpenForms.of(self._context, self._tasks)
        on_step = self._report if "progress_token" in (self._context.meta or {}) else None
        while True:
            open_forms.withdraw_stale(task)
            task = await self._tasks.wait(task, deadline=self._deadline, on_step=on_step)
            question = task.question
            if (
                question is None
                or question.id == self._dismissed
                or self._forms_shown >= forms.MOST_FORMS_IN_A_CALL
                or not forms.draws_forms(self._context)
            ):
                return await self._reply(task)
            self._forms_shown += 1
            if self._context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                return forms.form_as_result(task, question, self._forms_shown)
            self._dismissed = question.id
            task = await open_forms.ask(self._context, task, question, self._deadline)

    async def _report(self, step: str) -> None:
        self._steps_reported += 1
        await self._context.session.report_progress(self._steps_reported, message=step)

    async def _reply(self, task: Task) -> Result:
        if task.status == "working" and extension.is_declared(self._context):
            reply = extension.handle(self._offer, task)
        else:
            reply = await task_reply(self._offer, self._context, task, after=self._after)
        # A call that was cancelled a moment ago gets no reply, so it has not learned the id.
        await anyio.lowlevel.checkpoint_if_cancelled()
        await self._tasks.announce(task)
        return reply
