"""Turns what ADK gives a mounted agent into the remote tool's arguments."""

from contextlib import suppress
from typing import cast

from google.adk import Context
from google.adk.agents import BaseAgent
from google.genai import types
from pydantic_core import from_json

from teamport.adk.deliveries import delivery_for
from teamport.adk.events import text_of
from teamport.adk.handoff_inputs import as_message
from teamport.adk.handoff_rules import DeniedError
from teamport.adk.handoffs import Handoffs
from teamport.core.decoding import Decoder
from teamport.core.errors import MismatchError, RefusedError
from teamport.core.shapes import JsonObject, Shape

# The arguments that take free text, and so can carry what a handoff's filter adds.
_FREE_TEXT = ("background", "message", "request")
_PLAIN_WORDS = ("goal", "message", "request")


def text_argument(schema: JsonObject) -> str | None:
    """The one argument that plain text would go in."""
    fields: JsonObject = schema.get("properties", {})
    match schema.get("required") or list(fields):
        case [str(name)] if fields.get(name, {}).get("type") == "string":
            return name
        case _:
            return None


async def arguments_for(agent: BaseAgent, mode: str, shape: Shape, context: Context) -> JsonObject:
    """Raises `DeniedError` or `RefusedError`."""
    given = await _filtered_input(agent, mode, context)
    first, *added = [part.text for part in given.parts or () if part.text] or [""]
    arguments: JsonObject | None = None
    if mode != "chat":
        with suppress(ValueError):
            value = from_json(first)
            arguments = cast(JsonObject, value) if isinstance(value, dict) else None
    name = text_argument(shape.accepts)
    # An earlier node's output need not be the arguments of a tool that takes plain words.
    if arguments is None or (name in _PLAIN_WORDS and name not in arguments):
        arguments = {name: first} if name else {}

    slots = [name for name in _FREE_TEXT if name in shape.accepts.get("properties", ())]
    if added and (
        slot := next(iter(slots), text_argument(shape.accepts) if mode == "chat" else None)
    ):
        arguments[slot] = "\n\n".join(filter(None, (arguments.get(slot), *added)))
    try:
        return shape.conform(Decoder(shape.accepts).decode(arguments))
    except MismatchError as error:
        raise RefusedError(
            f"Bad arguments for {agent.name}: {error}. Correct them and call again."
        ) from None


async def _filtered_input(agent: BaseAgent, mode: str, context: Context) -> types.Content:
    """Handoff rules filter a local agent's model request. A mount has none, so it asks them."""
    delivery = delivery_for(agent.name, context)
    if isinstance(delivery, DeniedError):
        raise delivery
    data = delivery and delivery.data
    if mode == "chat":
        for plugin in context.get_invocation_context().plugin_manager.plugins:
            if isinstance(plugin, Handoffs):
                data = await plugin.filtered_for_chat(context, agent) or data
    if data is None:
        return context.user_content or types.Content()
    history = (types.Part(text=text_of(each)) for each in data.history)
    return as_message(data, *history)
