"""All that we take from ADK beyond its public interface, as of google-adk 2.17.

`tests/contracts/test_adk.py` pins each of these, so that an upgrade fails in one plain place.
"""

# pyright: reportPrivateUsage=false, reportPrivateImportUsage=false
# This module exists to hold the private imports.

import re
from collections.abc import Callable, Sequence
from typing import Any, cast

from google.adk import Context
from google.adk.agents import LlmAgent
from google.adk.agents.llm.task._finish_task_tool import (
    FINISH_TASK_ERROR_RESULT,
    FINISH_TASK_SUCCESS_RESULT,
    FINISH_TASK_TOOL_NAME,
    FinishTaskTool,
    get_output_wrapper_key,
    is_finish_task_terminal_fr,
)
from google.adk.events._abort_events import build_abort_events
from google.adk.flows.llm_flows.extensions._agent_transfer import _get_transfer_targets
from google.adk.models.llm_response import LlmResponse
from google.adk.tools import BaseTool
from google.adk.tools._node_tool import NodeTool
from google.adk.tools.agent_tool import _SingleTurnAgentTool, _TaskAgentTool
from google.adk.utils._callback_pipeline import _run_callbacks
from google.adk.utils._schema_utils import (
    _strip_json_code_fence,
    is_type_schema,
    lowercase_schema_types,
    schema_to_json_schema,
)
from google.adk.workflow import FunctionNode
from google.adk.workflow._node_status import NodeStatus
from google.genai import types
from typing_extensions import override

__all__ = [
    "FINISH_TASK_ERROR_RESULT",
    "FINISH_TASK_SUCCESS_RESULT",
    "FINISH_TASK_TOOL_NAME",
    "FinishTaskTool",
    "NodeTool",
    "build_abort_events",
    "get_output_wrapper_key",
    "is_finish_task_terminal_fr",
    "is_type_schema",
    "lowercase_schema_types",
    "schema_to_json_schema",
]

# The function calls by which ADK pauses, or ends a turn.
REQUEST_CONFIRMATION = "adk_request_confirmation"
REQUEST_CREDENTIAL = "adk_request_credential"
REQUEST_INPUT = "adk_request_input"
GET_USER_CHOICE = "get_user_choice"
SET_MODEL_RESPONSE = "set_model_response"

NODE_CONFIRMATION_ID_PREFIX = "wf_tool_confirmation:"
"""A workflow node asks for approval with `adk_request_input`, under an id that starts so."""

DELEGATION_TOOLS = (_SingleTurnAgentTool, _TaskAgentTool)
"""Tools that only run a sub-agent, whose own steps are stored in the same session."""

NODE_RUNNING = NodeStatus.RUNNING.value
"""A node's status in the checkpoints that a resumable Workflow emits."""

transfer_targets = _get_transfer_targets
strip_code_fence = _strip_json_code_fence


class _QuickFinishTask(FinishTaskTool):
    """ADK's `finish_task`, without building its JSON Schema again for each model call."""

    _declaration: str | None = None

    @override
    def _get_declaration(self) -> types.FunctionDeclaration | None:
        if self._declaration is None and (built := super()._get_declaration()):
            self._declaration = built.model_dump_json(exclude_none=True)
        # A new one each time, because model clients edit what they are given.
        return types.FunctionDeclaration.model_validate_json(self._declaration or "{}")


def quicken_finish_task(clone: LlmAgent) -> None:
    """Give our own copy of a task agent one `finish_task`, which the copies of each run share.

    ADK 2.17 copies it twice a run, and each time builds a new one, JSON Schema and all.
    """
    tools = cast(list[object], clone.tools)  # pyright: ignore - ADK types a tool as a bare Callable
    for position, tool in enumerate(tools):
        if type(tool) is FinishTaskTool:
            tools[position] = _QuickFinishTask(clone)
            if type(clone) is LlmAgent:  # A user's own class may not expect a subclass.
                object.__setattr__(clone, "__class__", _WithoutNewFinishTask)


class _WithoutNewFinishTask(LlmAgent, defer_build=True):
    @override
    def _build_mode_tools(self) -> list[BaseTool]:
        if not self.sub_agents:
            return []
        return LlmAgent._build_mode_tools(self.model_copy(update={"mode": "chat"}))


_WithoutNewFinishTask.__name__ = LlmAgent.__name__


def function_of(node: FunctionNode) -> object:
    return node._func


def make_it_give_up(agent: LlmAgent, error: str) -> None:
    """Make ADK's per-run copy of a task agent end at once, and hand its parent `{"error": ...}`.

    Any other way out leaves the delegation open, to swallow the user's next message.
    """

    def give_up(**_: object) -> LlmResponse:
        call = types.Part.from_function_call(name=FINISH_TASK_TOOL_NAME, args={"error": error})
        return LlmResponse(content=types.ModelContent([call]))

    def accept(tool_context: Context, **_: object) -> dict[str, str]:
        tool_context.actions.skip_summarization = True
        return {"result": FINISH_TASK_ERROR_RESULT}

    for tool in cast(list[object], agent.tools):  # pyright: ignore - ADK types a tool as a bare Callable
        if isinstance(tool, FinishTaskTool):
            tool._wrapper_key = None  # Each copy builds its own.
    agent.output_schema = agent.output_key = agent.static_instruction = None
    agent.instruction = ""  # Its placeholders may need state that was never set.
    agent.after_agent_callback = agent.after_tool_callback = None
    agent.before_model_callback = cast(Any, give_up)
    agent.before_tool_callback = cast(Any, accept)


async def run_callbacks(callbacks: Sequence[Callable[..., Any]], **arguments: Any) -> Any:
    """Call a team's callbacks the way ADK does, up to the first that returns something."""
    return await _run_callbacks(callbacks, lambda result: result is not None, **arguments)


def summarise_rejection(error: str) -> str:
    """From ADK's words on a rejected output, keep the fields and their faults but no values."""
    found = re.findall(r"^(?:(\S.*)\n)??  (\S.*?) \[type=", error, re.MULTILINE)
    faults = (f"{field}: {fault}" if field else fault for field, fault in found)
    return ("; ".join(faults) or error)[:1000]
