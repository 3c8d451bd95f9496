"""What one server offers, and how much of it each caller may use."""

import logging
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mcp.server.apps import client_supports_apps

from teamport.core.catalog import Tool
from teamport.core.errors import RefusedError, StoreError
from teamport.core.results import ApprovalRoute
from teamport.core.scopes import Needs
from teamport.core.task import Task
from teamport.server.callers import ANONYMOUS, LOCAL, caller_of, identity_of
from teamport.server.changes import Changes
from teamport.server.connections import Context
from teamport.settings import Settings, default_store
from teamport.tasks.life import Tasks

logger = logging.getLogger(__name__)

_ON_THE_SERVER = (
    "teamport tasks approve {task_id}\nThat works only with the server's store, so they may have "
    "to pass it to whoever runs the server."
)


@dataclass
class Offer:
    """What every call to one server shares."""

    catalog: Mapping[str, Tool]
    needs: Needs
    tasks: Tasks
    settings: Settings
    changes: Changes = field(default_factory=Changes)
    notice: str | None = None
    """Why the team's last edit is not in force. Hosts hide the log, so results carry it."""

    def __post_init__(self) -> None:
        store = self.settings.store
        self._command_here = _approve_command(store) if isinstance(store, Path) else _ON_THE_SERVER

    def catalog_for(self, context: Context) -> Mapping[str, Tool]:
        """The tools that this caller's scopes allow."""
        if not self.settings.scopes:
            return self.catalog
        return {n: tool for n, tool in self.catalog.items() if self.allows(context, tool)}

    def allows(self, context: Context, work: Tool | Task) -> bool:
        return not self._lacking(context, work)

    async def find(self, context: Context, task_id: str) -> Task:
        """The caller's own task, if it may still use that task's agent. Raises `RefusedError`."""
        task = await self.tasks.find(task_id, caller=caller_of(context))
        if lacking := self._lacking(context, task):
            raise RefusedError(
                f"task_id names a task of {task.tool}, which needs a token with the scope "
                f"{' and '.join(sorted(lacking))}."
            )
        return task

    def approval_route(self, context: Context, task: Task) -> ApprovalRoute:
        return ApprovalRoute(
            self._command_here if self.is_here(context) else _ON_THE_SERVER,
            host_may_approve=self.settings.approvals == "host",
            has_card=task.question is not None and client_supports_apps(context),
        )

    def explain(self, context: Context, error: StoreError) -> str:
        if self.is_here(context):
            return str(error)
        logger.error("%s", error)
        return "The server's store cannot be used. Call again later. The cause is in its log."

    def is_here(self, context: Context) -> bool:
        """Whether the caller is on this machine. No other is told its paths or its database."""
        identity, settings = identity_of(context), self.settings
        has_proxy = settings.public_url or settings.allowed_hosts
        return identity is LOCAL or (identity is ANONYMOUS and settings.http and not has_proxy)

    def _lacking(self, context: Context, work: Tool | Task) -> frozenset[str]:
        if (held := identity_of(context).scopes) is None:
            return frozenset()
        return self.needs.get((work.team, work.agent), frozenset[str]()) - held


def _approve_command(store: Path) -> str:
    """A command that works as pasted, though teamport's environment is seldom on the PATH."""
    script = shutil.which("teamport", path=sysconfig.get_path("scripts"))
    words = [script] if script else [sys.executable, "-m", "teamport"]
    words += ["tasks", "approve", "TASK_ID"]
    if store != default_store():
        words += ["--store", str(store)]
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(words).replace(" TASK_ID", " {task_id}", 1)
