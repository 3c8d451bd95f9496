"""A model that follows a script, so that a team runs without a key."""

import inspect
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Sequence
from contextlib import contextmanager
from typing import Any, Self, TypeAlias, cast

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.workflow import BaseNode
from google.genai import types
from pydantic import PrivateAttr
from pydantic_core import to_json
from typing_extensions import override

from teamport.adk.internals import FINISH_TASK_TOOL_NAME
from teamport.adk.team import llm_agents

Reply: TypeAlias = str | dict[str, Any] | types.Part | list[types.Part] | LlmResponse | Exception
"""Text; a dict, said as JSON; one call or several; a whole response; or an error to raise."""
Step: TypeAlias = Reply | Callable[[LlmRequest], Reply | Awaitable[Reply]]


def call(tool: str, /, **arguments: Any) -> types.Part:
    """A step in which the model calls a tool."""
    return types.Part.from_function_call(name=tool, args=arguments)


def finish(**output: Any) -> types.Part:
    """A step in which a task agent finishes with this output."""
    return call(FINISH_TASK_TOOL_NAME, **output)


class ScriptedModel(BaseLlm):
    """Gives its steps in order, one for each model call.

    Args:
        *steps: For any agent without steps of its own.
        **steps_by_agent: An agent's name, and the steps for its calls alone.
    """

    model: str = "scripted"
    _steps: dict[str | None, deque[Step]] = PrivateAttr()
    _rule: Step | None = PrivateAttr(default=None)
    _requests: list[LlmRequest] = PrivateAttr(default_factory=list[LlmRequest])
    _surplus: list[str] = PrivateAttr(default_factory=list[str])

    def __init__(self, *steps: Step, **steps_by_agent: Sequence[Step]) -> None:
        super().__init__(model="scripted")
        self._steps = {None: deque(steps)} | {k: deque(v) for k, v in steps_by_agent.items()}

    @classmethod
    def always(cls, step: Step) -> Self:
        """Give one step, usually a function of the request, for every call.

        This has no place in a script to lose, so it suits concurrent tasks and restarts.
        """
        model = cls()
        model._rule = step
        return model

    @property
    def requests(self) -> list[LlmRequest]:
        """What the model has been asked, in order."""
        return self._requests

    def assert_finished(self) -> None:
        """Fail if a step was never used, or if a call came after the last one."""
        if self._surplus:
            raise AssertionError(f"The script had no step left for: {', '.join(self._surplus)}")
        if unused := [step for steps in self._steps.values() for step in steps]:
            raise AssertionError(f"The script has unused steps: {unused}")

    def take_over(self, team: App | BaseNode) -> list[tuple[LlmAgent, str | BaseLlm]]:
        """Become the model of every agent in a team. Returns the models that they had."""
        root = team.root_agent if isinstance(team, App) else team
        if not isinstance(cast(object, root), BaseNode):  # Or its real models would be called.
            raise TypeError(f"Give the App, agent or Workflow itself, not a {type(root).__name__}.")
        originals = [(agent, agent.model) for agent in llm_agents(root)]
        for agent, _ in originals:
            agent.model = self
        return originals

    @contextmanager
    def standing_in(self, team: App | BaseNode) -> Generator[Self]:
        """Take a team over for one block, and then check that the script was followed."""
        originals = self.take_over(team)
        try:
            yield self
        finally:
            for agent, model in originals:
                agent.model = model
        self.assert_finished()

    @override
    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        self._requests.append(llm_request)
        step = self._next_step((llm_request.config.labels or {}).get("adk_agent_name", "an agent"))
        reply = step(llm_request) if callable(step) else step
        yield _response(await reply if inspect.isawaitable(reply) else reply)

    def _next_step(self, agent: str) -> Step:
        if self._rule is not None:
            return self._rule
        if steps := self._steps.get(agent, self._steps[None]):
            return steps.popleft()
        self._surplus.append(agent)
        return AssertionError(f"The script has no step left for {agent}.")


def _response(reply: Reply) -> LlmResponse:
    if isinstance(reply, Exception):
        raise reply
    if isinstance(reply, LlmResponse):
        return reply.model_copy(deep=True)
    if isinstance(reply, str | dict):
        parts = [types.Part(text=reply if isinstance(reply, str) else to_json(reply).decode())]
    else:  # Copied, because ADK writes an id into each call.
        parts = [p.model_copy(deep=True) for p in (reply if isinstance(reply, list) else [reply])]
    content = types.Content(role="model", parts=parts)
    # ADK logs a warning for each response that has no usage.
    usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=0)
    return LlmResponse(content=content, finish_reason=types.FinishReason.STOP, usage_metadata=usage)
