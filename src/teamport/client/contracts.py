"""Reads a remote tool's contract, and keeps contracts in a pin file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcp import types
from pydantic import TypeAdapter, ValidationError

from teamport.core import meta
from teamport.core.errors import SetupError
from teamport.core.remote import Contract
from teamport.core.shapes import JsonObject, explain

_PINS = TypeAdapter(dict[str, Contract])


def contract_of(tool: types.Tool) -> Contract:
    agent: JsonObject = (tool.meta or {}).get(meta.AGENT, {})
    hints = tool.annotations or types.ToolAnnotations()
    return Contract(
        tool=tool.name,
        agent=re.sub(r"\W|^(?=\d)", "_", agent.get("name", tool.name)),
        description=agent.get("description", tool.description or ""),
        kind=agent.get("kind"),
        input_schema=tool.input_schema,
        output_schema=_output_of(tool.output_schema or {}) if agent else tool.output_schema,
        is_repeatable=bool(agent or hints.read_only_hint or hints.idempotent_hint),
    )


def read_pin(pin: Path) -> dict[str, Contract]:
    try:
        return _PINS.validate_json(pin.read_text(encoding="utf-8-sig")) if pin.exists() else {}
    except (ValidationError, UnicodeDecodeError) as error:
        problem = explain(error) if isinstance(error, ValidationError) else "it is not UTF-8"
        raise SetupError(
            f"The pin {pin} cannot be read: {problem}. Delete it to pin anew."
        ) from None


def write_pin(pin: Path, contracts: Mapping[str, Contract]) -> None:
    try:
        pin.write_bytes(_PINS.dump_json(dict(contracts), indent=2) + b"\n")
    except OSError as error:
        raise SetupError(f"The pin {pin} cannot be written: {error.strerror}.") from None


def _output_of(result_schema: dict[str, Any]) -> JsonObject:
    """A teamport tool's output, out of the result that carries it."""
    return result_schema.get("properties", {}).get("output", {})
