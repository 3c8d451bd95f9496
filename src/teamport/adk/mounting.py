"""`mount` and `mount_team`: remote MCP tools as ADK agents."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

from google.adk.agents import LlmAgent
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.tools import BaseTool
from google.adk.tools.base_toolset import BaseToolset
from pydantic import RootModel
from typing_extensions import override

from teamport.adk.mount_inputs import text_argument
from teamport.adk.mounted import Mode, MountedAgent
from teamport.client.contracts import read_pin, write_pin
from teamport.client.endpoints import Child, Endpoint, InMemory, Url
from teamport.client.remote import Remote
from teamport.core.catalog import Kind
from teamport.core.errors import RemoteError, SetupError
from teamport.core.remote import Contract
from teamport.core.shapes import JsonObject, SchemaShape

_MODES: dict[Kind | None, Mode] = {"single_turn": "single_turn", "chat": "chat"}


class Reach(TypedDict, total=False):
    """How to reach a server."""

    token: str | None
    """A bearer token, for a URL."""
    auth: Any
    """An `httpx2.Auth`, such as those of `mcp.client.oauth`, for a URL."""
    headers: Mapping[str, str]
    env: Mapping[str, str]
    """Variables for a command, which otherwise gets only the SDK's safe few."""
    cwd: str | Path
    pin: str | Path
    """A file that keeps the remote contract, so that importing the team needs no connection."""
    timeout_seconds: float
    """How long the server may take over one request. By default, 300."""


def mount(
    server: object, tool: str, *, name: str | None = None, mode: Mode | None = None, **options: Any
) -> LlmAgent:
    """Make a remote tool into an ADK agent, with the tool's own schemas.

    Args:
        server: A URL; a command, as a list; a `Path` to a team; or a `TeamServer`.
        tool: The tool's name there.
        name: The agent's name. By default the remote agent's, or else the tool's.
        mode: By default that of a teamport tool's agent, and "task" for any other tool.
        **options: Those of `Reach`, and any field of an ADK agent, such as `description`.

    Raises:
        SetupError: The server cannot be reached, or has no such tool.
    """
    reach = cast(Reach, {key: options.pop(key) for key in Reach.__annotations__ if key in options})
    remote, contracts = _open(server, reach, tool)
    return _agent(remote, contracts[tool], name, mode, options)


def mount_team(server: object, **reach: Unpack[Reach]) -> list[LlmAgent]:
    """Mount each of a server's agents, over shared connections. Arguments are as for `mount`.

    Of a teamport server these are its typed agents, or its chat if it has none. Of any other
    server, all its tools.
    """
    remote, contracts = _open(server, reach, None)
    everything = list(contracts.values())
    agents = [each for each in everything if each.kind]
    chosen = [each for each in agents if each.kind != "chat"] or agents or everything
    return [_agent(remote, contract, None, None, {}) for contract in chosen]


def _open(server: object, reach: Reach, tool: str | None) -> tuple[Remote, dict[str, Contract]]:
    pin = Path(reach["pin"]) if "pin" in reach else None
    remote = Remote(
        _endpoint(server, reach), timeout_seconds=reach.get("timeout_seconds", 300), pin=pin
    )
    pinned = read_pin(pin) if pin else {}
    if tool in pinned or (tool is None and pinned):
        return remote, pinned
    try:
        offered = remote.contracts()
    except RemoteError as error:
        hint = "" if pin else " If it is only down at times, mount it once with pin=FILE."
        raise SetupError(f"{error}{hint}") from None
    if tool and tool not in offered:
        raise SetupError(
            f"There is no tool '{tool}' on {remote.label}. It has: {', '.join(offered)}."
        )
    if pin:
        write_pin(pin, offered | pinned)
    return remote, offered


def _endpoint(server: object, reach: Reach) -> Endpoint:
    env, cwd = reach.get("env", {}), Path(reach["cwd"]) if "cwd" in reach else None
    if isinstance(server, str) and server.startswith(("http://", "https://")):
        bearer = (
            {"Authorization": f"Bearer {token.strip()}"} if (token := reach.get("token")) else {}
        )
        return Url(server, {**reach.get("headers", {}), **bearer}, reach.get("auth"))
    if isinstance(server, Path):
        return Child.team(server, env, cwd)
    if isinstance(server, list | tuple) and server:
        return Child.command(cast(Sequence[object], server), env, cwd)
    if hasattr(cast(object, server), "catalog"):
        return InMemory(server)
    raise SetupError(
        "A mount's server must be an http(s) URL, a command as a list, a Path to a team or a "
        "TeamServer."
    )


def _agent(
    remote: Remote, contract: Contract, name: str | None, mode: Mode | None, fields: JsonObject
) -> LlmAgent:
    mode = mode or _MODES.get(contract.kind, "task")
    if mode == "chat" and not text_argument(contract.input_schema):
        raise SetupError(
            f"The tool '{contract.tool}' cannot chat, since it does not take exactly one string. "
            "Mount it with mode='task' or mode='single_turn'."
        )
    # ADK is shown open schemas, and the agent validates: a fault raised in ADK would be no reply.
    if mode != "chat":
        fields = fields | {"input_schema": _input_model(contract), "output_schema": RootModel[Any]}
    fields = {"description": contract.description} | fields
    return MountedAgent(
        **fields,
        name=name or contract.agent,
        mode=mode,
        role=mode,
        remote=remote,
        contract=contract,
        accepts=SchemaShape(contract.input_schema),
        tools=[_Closer(remote)],
    )


def _input_model(contract: Contract) -> type[RootModel[Any]]:
    class Arguments(RootModel[Any]):
        @classmethod
        @override
        def model_json_schema(cls, *args: Any, **kwargs: Any) -> JsonObject:
            return {
                key: value
                for key, value in copy.deepcopy(contract.input_schema).items()
                if key != "$schema"
            }

    return Arguments


class _Closer(BaseToolset):
    """Holds no tools. It is here because a Runner that closes, closes its agents' toolsets."""

    def __init__(self, remote: Remote) -> None:
        super().__init__()
        self._remote = remote

    @override
    async def get_tools(self, readonly_context: ReadonlyContext | None = None) -> list[BaseTool]:
        return []

    @override
    async def close(self) -> None:
        await self._remote.close()
