"""Starts a server as the least helpful host would: from the root folder, with a bare PATH."""

import os
from collections.abc import Mapping, Sequence

import anyio

from teamport.client.connecting import Command, client_for
from teamport.core.errors import SetupError

_PATIENCE_SECONDS = 60


def try_server(words: Sequence[str], env: Mapping[str, str], *, remedy: str) -> dict[str, str]:
    """Its tools' descriptions, by name. Its own complaints go to standard error."""

    async def list_tools() -> dict[str, str]:
        command = Command(words, {"PATH": os.defpath, **env, "TEAMPORT_LOAD_FIRST": "1"}, cwd="/")
        with anyio.fail_after(_PATIENCE_SECONDS):
            async with client_for(command, protocol="2025-11-25") as client:
                listed = await client.list_tools()
        return {tool.name: tool.description or "" for tool in listed.tools}

    try:
        return anyio.run(list_tools)
    except TimeoutError:
        fault = f"listed no tools within {_PATIENCE_SECONDS} seconds"
    except Exception:  # The client knows only that the line went dead.
        fault = "stopped, for the reason above"
    raise SetupError(
        "Nothing was written. Started as a host would start it, from / and without this shell's "
        f"variables, the server {fault}. {remedy}"
    )
