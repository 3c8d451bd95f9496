"""Gives a model that is rate-limited, down or silent another try. A model call has no effects."""

import asyncio
import random
from collections.abc import Callable
from contextlib import aclosing

from google.adk import Context
from google.adk.agents import LlmAgent
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse

from teamport.adk.failures import status_of

BACKOFF_SECONDS = (1, 4, 16)
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504, 529)
# By name, since each provider's client has its own classes, and few are installed.
_PASSING_KINDS = {
    "APIConnectionError",
    "ClientConnectionError",
    "ConnectionError",
    "TimeoutError",
    "TransportError",
}

Speaker = tuple[str, str | None, str]
"""A session, a branch and an agent, which together make one model call at a time."""


def speaker_of(context: Context) -> Speaker:
    return context.session.id, context.branch, context.agent_name


class ModelCalls:
    """Watches those of one run."""

    def __init__(
        self, seconds: float, *, on_silence: Callable[[], None], report: Callable[[str], None]
    ) -> None:
        self.last_error: BaseException | None = None
        self.error_codes: set[str] = set()
        self._seconds = seconds
        self._on_silence = on_silence
        self._report = report
        self._alarms: dict[Speaker, asyncio.TimerHandle] = {}

    def started(self, speaker: Speaker) -> None:
        self.ended(speaker)
        loop = asyncio.get_running_loop()
        self._alarms[speaker] = loop.call_later(self._seconds, self._on_silence)

    def ended(self, speaker: Speaker) -> None:
        if alarm := self._alarms.pop(speaker, None):
            alarm.cancel()

    def close(self) -> None:
        for speaker in list(self._alarms):
            self.ended(speaker)

    async def retry(
        self, context: Context, request: LlmRequest, error: Exception
    ) -> LlmResponse | None:
        """The reply that a later try got, or None to let the error stand."""
        agent = context.get_invocation_context().agent
        # An agent with an error callback has its own plan. A cached request has been cut down.
        if not isinstance(agent, LlmAgent) or agent.on_model_error_callback:
            return None
        for delay in BACKOFF_SECONDS:
            if request.config.cached_content or not _may_pass(error):
                break
            self._report(f"{agent.name}'s model is unavailable; it will be tried again")
            await asyncio.sleep(delay * random.uniform(0.75, 1.25))  # Not all tasks at once.
            replies = (await agent.canonical_model_async(context)).generate_content_async(request)
            try:
                async with asyncio.timeout(self._seconds), aclosing(replies):
                    return [reply async for reply in replies][-1]
            except Exception as again:
                error = again
        return None


def _may_pass(error: Exception) -> bool:
    kinds = {kind.__name__ for kind in type(error).__mro__}
    return status_of(error) in _PASSING_STATUSES or not kinds.isdisjoint(_PASSING_KINDS)
