"""Words a run's failures for the caller. Exception text may hold secrets, so it goes to the log."""

import logging
import os
import re

from google.adk import Event
from google.genai import types

from teamport.adk.team import Team, llm_agents
from teamport.core.errors import StoreError
from teamport.core.task import Failure, Task
from teamport.tasks.jobs import crash_message

logger = logging.getLogger(__name__)

EMPTY_REPLY = "MODEL_RETURNED_NO_CONTENT"
_WHOLE = (None, types.FinishReason.STOP, types.FinishReason.FINISH_REASON_UNSPECIFIED)
CANNOT_RESUME = Failure(
    code="agent_error",
    message="The task was interrupted, and a custom agent can carry on only in a resumable App. "
    "See what ran before you start it again.",
)


def bad_reply(event: Event, *, is_from_model: bool) -> Failure | None:
    """A blocked, empty or cut-off reply. ADK passes each on as if the agent had ended its turn."""
    reason = event.finish_reason
    if reason in _WHOLE and not (event.error_code and (is_from_model or reason)):
        return None
    code = reason.name if reason and reason not in _WHOLE else str(event.error_code)
    if code == "MAX_TOKENS":
        problem = "was cut off (MAX_TOKENS). Ask for less, or raise its max_output_tokens"
    elif code == EMPTY_REPLY:
        problem = "was empty. Try again"
    else:
        # A provider's code is a short word. Anything else may be an error's text.
        word = code.rpartition(".")[2]
        named = f" ({word})" if re.fullmatch(r"\w{1,40}", word) else ""
        problem = f"was blocked or failed{named}. Try again, or reword the request"
    if event.error_message:
        logger.warning(
            "The model of %s stopped with %s: %s", event.author, code, event.error_message
        )
    return Failure(code="model_error", message=f"The model's reply to {event.author} {problem}.")


def crash(error: BaseException, task: Task, team: Team, *, is_from_model: bool) -> Failure:
    if is_from_model and (variable := _missing_key(error)):
        return Failure(
            code="model_error",
            message=f"The model needs {variable}, which is not set. Set it in "
            f"{team.env_file or team.folder / '.env'} or in the server's environment, "
            "and restart the server.",
        )
    if agent := _whose_model_does_not_load(error, team):
        logger.error("Task %s failed: %s", task.id, error)
        return Failure(
            code="model_error",
            message=f"The model of {agent} cannot be loaded. Install its provider's package, or "
            "correct its name: `teamport check` says which.",
        )
    logger.error("Task %s failed", task.id, exc_info=error)
    if is_from_model and (status := status_of(error)):
        message = f"The model answered with HTTP {status}: {crash_message(error, task)}"
        return Failure(code="model_error", message=message)
    code = "model_error" if is_from_model else "agent_error"
    return Failure(code=code, message=crash_message(error, task))


def status_of(error: BaseException) -> int | None:
    statuses = (getattr(error, name, None) for name in ("status_code", "code"))
    return next((status for status in statuses if isinstance(status, int)), None)


def silence(seconds: float) -> Failure:
    return Failure(
        code="model_error",
        message=f"The model gave no reply in {seconds:g} seconds. "
        "Try again, or raise --max-silent-seconds.",
    )


def store_error_in(error: BaseException | None) -> StoreError | None:
    """ADK wraps what a plugin raises. A failing store is no fault of the task's."""
    while error and not isinstance(error, StoreError):
        error = error.__cause__
    return error if isinstance(error, StoreError) else None


def over_limit(what: str, option: str) -> Failure:
    return Failure(
        code="limit",
        message=f"The task reached its limit of {what}. Ask for less, or raise {option}.",
    )


def _missing_key(error: BaseException) -> str | None:
    if "No API key was provided" in str(error):  # Gemini's client does not name its variable.
        return "GOOGLE_API_KEY"
    named = re.findall(r"\b[A-Z][A-Z_]*_API_KEY\b", str(error))
    return named[0] if named and not any(map(os.environ.get, named)) else None


def _whose_model_does_not_load(error: BaseException, team: Team) -> str | None:
    """ADK raises that before any model callback, as it would an error of the agent's own."""
    for agent in llm_agents(team.root) if isinstance(error, ValueError | ImportError) else ():
        try:
            _ = agent.canonical_model
        except (ValueError, ImportError) as again:
            if str(again) == str(error):
                return agent.name
    return None
