"""Follows one task from a terminal: shows its steps, and puts its forms to whoever is there."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

from teamport.cli.terminal import fill_form, say
from teamport.client.connecting import Form, client_for
from teamport.client.tools import ToolClient, ungrouped
from teamport.core.shapes import JsonObject

if TYPE_CHECKING:
    from teamport.team_server import TeamServer


class Conversation:
    def __init__(self, fill: Callable[[str, JsonObject], JsonObject | None] = fill_form) -> None:
        self._fill = fill
        self._has_given_up = False

    def on_form(self, form: Form) -> JsonObject | None:
        # Blocking is fine: the task waits for this answer, and nothing else runs here.
        filled = self._fill(form.message, form.schema)
        self._has_given_up = filled is None
        return filled

    async def hold(self, client: ToolClient, tool: str, arguments: JsonObject) -> JsonObject:
        """Call the tool, and stay until its task ends or a question finds nobody to answer it."""
        client.on_progress = lambda step: say(f"  {step}", file=sys.stderr, dim=True)
        result = await client.settle(await client.call(tool, **arguments))
        while result.get("status") == "input_required" and not self._has_given_up:
            result = await client.settle(await client.call("wait_task", task_id=result["task_id"]))
        return result


async def call_in_memory(server: "TeamServer", tool: str, arguments: JsonObject) -> JsonObject:
    conversation = Conversation()
    async with (
        server.open() as opened,
        ungrouped(client_for(opened.mcp, on_form=conversation.on_form)) as mcp,
    ):
        return await conversation.hold(ToolClient(mcp), tool, arguments)


def parse_arguments(text: str) -> JsonObject:
    example = """Write a JSON object, such as '{"city": "Lisbon"}'."""
    try:
        arguments = json.loads(Path(text[1:]).read_bytes() if text.startswith("@") else text)
    except OSError as error:
        message = f"{text[1:]} cannot be read: {error.strerror}."
        raise click.BadParameter(message, param_hint="--args") from None
    except ValueError as error:
        raise click.BadParameter(f"{error}. {example}", param_hint="--args") from None
    if not isinstance(arguments, dict):
        raise click.BadParameter(example, param_hint="--args")
    return cast(JsonObject, arguments)
