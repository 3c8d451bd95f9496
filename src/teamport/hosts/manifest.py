"""A bundle's manifest: what Claude Desktop shows, asks for and runs."""

import re
from collections.abc import Mapping, Sequence

from teamport.core.secrets import is_secret
from teamport.core.shapes import JsonObject

ENTRY_POINT = "teamport_bundle.py"
PYTHON = ">=3.11,<3.14"
_MODEL_KEY = re.compile(
    r"(GOOGLE|GEMINI|OPENAI|ANTHROPIC|AZURE|MISTRAL|GROQ|DEEPSEEK|OPENROUTER|XAI)_API_KEY"
)


def settings_for(variables: Mapping[str, str], keys: Sequence[str]) -> dict[str, JsonObject]:
    """What to ask the user, by variable: the model's key, then the rest of the team's `.env`."""
    keys = keys or list(filter(_MODEL_KEY.fullmatch, variables))
    key = {"description": "The key for the team's model.", "sensitive": True, "required": True}
    # Without a default, the host passes on an unfilled setting's placeholder as its value.
    other = {"description": "A setting of the team.", "required": False, "default": ""}
    if not keys:  # A guess, which must not lock out a team whose model takes no such key.
        keys = ["GOOGLE_API_KEY"]
        key |= other | {"description": "The key for the team's model, if that is Gemini."}
    return {name: {"type": "string", "title": name, **key} for name in keys} | {
        name: {"type": "string", "title": name, "sensitive": is_secret(name, value), **other}
        for name, value in variables.items()
        if name not in keys
    }


def manifest(
    *,
    name: str,
    version: str,
    author: str,
    tools: Mapping[str, str],
    settings: Mapping[str, JsonObject],
) -> JsonObject:
    return {
        "manifest_version": "0.4",
        "name": name,
        "version": version,
        "description": f"The {name} agent team, served by teamport.",
        "author": {"name": author},
        "server": {
            "type": "uv",
            "entry_point": ENTRY_POINT,
            "mcp_config": {
                "command": "uv",
                "args": ["run", "--directory", "${__dirname}", ENTRY_POINT],
                "env": {each: f"${{user_config.{each.lower()}}}" for each in settings},
            },
        },
        "tools": [{"name": tool, "description": text} for tool, text in tools.items()],
        "compatibility": {"runtimes": {"python": PYTHON}},
        "user_config": {each.lower(): setting for each, setting in settings.items()},
    }
