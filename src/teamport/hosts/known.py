"""The hosts that we know, and where each keeps its servers. Light enough for `--help`."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from teamport.core.errors import SetupError


@dataclass(frozen=True, kw_only=True)
class Host:
    title: str
    user_file: Callable[[], Path]
    project_file: str | None = None
    section: str = "mcpServers"
    is_toml: bool = False
    defaults: Mapping[str, object] = field(default_factory=dict[str, object])
    """What an entry needs there, beside its command."""
    call_limit_seconds: float = float("inf")
    name_limit: float = float("inf")
    """A server's name and a tool's must together be shorter than this."""

    def file(self, *, in_project: bool) -> Path:
        if not in_project:
            return self.user_file()
        if self.project_file is None:
            raise SetupError(f"{self.title} has no settings for a project. Leave out --project.")
        return Path(self.project_file).absolute()


def _folder(variable: str, *in_home: str) -> Path:
    return Path(os.environ.get(variable) or Path.home().joinpath(*in_home))


def _application_data() -> Path:
    if sys.platform == "win32":
        return _folder("APPDATA", "AppData", "Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support"
    return _folder("XDG_CONFIG_HOME", ".config")


def _claude_desktop() -> Path:
    folder = _application_data() / "Claude"
    if sys.platform == "win32":  # The MSIX build reads a private copy of that folder.
        packages = _folder("LOCALAPPDATA", "AppData", "Local") / "Packages"
        folder = next(packages.glob("Claude_*/LocalCache/Roaming/Claude"), folder)
    return folder / "claude_desktop_config.json"


def _zed() -> Path:
    if sys.platform == "darwin":
        return Path.home() / ".config/zed/settings.json"
    return _application_data() / ("Zed" if sys.platform == "win32" else "zed") / "settings.json"


HOSTS = {
    "claude-desktop": Host(
        title="Claude Desktop", user_file=_claude_desktop, call_limit_seconds=240
    ),
    "claude-code": Host(
        title="Claude Code",
        user_file=lambda: _folder("CLAUDE_CONFIG_DIR") / ".claude.json",
        project_file=".mcp.json",
    ),
    "vscode": Host(
        title="VS Code",
        user_file=lambda: _application_data() / "Code/User/mcp.json",
        project_file=".vscode/mcp.json",
        section="servers",
        defaults={"type": "stdio"},
    ),
    "cursor": Host(
        title="Cursor",
        user_file=lambda: Path.home() / ".cursor/mcp.json",
        project_file=".cursor/mcp.json",
        call_limit_seconds=60,
        name_limit=60,
    ),
    "codex": Host(
        title="Codex",
        user_file=lambda: _folder("CODEX_HOME", ".codex") / "config.toml",
        project_file=".codex/config.toml",
        section="mcp_servers",
        is_toml=True,
        defaults={"startup_timeout_sec": 60},  # Importing ADK takes seconds.
        call_limit_seconds=300,
    ),
    "gemini": Host(
        title="Gemini CLI",
        user_file=lambda: Path.home() / ".gemini/settings.json",
        project_file=".gemini/settings.json",
        call_limit_seconds=600,
    ),
    "zed": Host(
        title="Zed",
        user_file=_zed,
        project_file=".zed/settings.json",
        section="context_servers",
        call_limit_seconds=60,
    ),
}
