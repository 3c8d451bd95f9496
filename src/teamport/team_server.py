"""`TeamServer`: joins teams, a store and MCP."""

import asyncio
import gc
import inspect
import logging
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio

from teamport.adk.agents import TeamAgents
from teamport.adk.checking import check_team
from teamport.adk.handoffs import Handoffs
from teamport.adk.loading import load_teams, reload_teams
from teamport.adk.services import OwnServices
from teamport.adk.team import Team, llm_agents, with_team_id
from teamport.core.catalog import build_catalog
from teamport.core.errors import SetupError
from teamport.core.findings import Finding, check_tools
from teamport.core.scopes import scopes_needed
from teamport.core.shapes import JsonObject
from teamport.process.exporting import exporting
from teamport.process.leaving import end_children, until_dismissed
from teamport.process.log import start_log
from teamport.process.stalls import reporting_stalls
from teamport.reloading import Generations, following_edits
from teamport.server.app import OpenServer, build_server, list_tools
from teamport.server.early import EarlyAnswers
from teamport.server.offer import Offer
from teamport.server.stdio import serve_stdio
from teamport.server.wire import Wire
from teamport.settings import SIGN_IN, Settings
from teamport.tasks.life import Tasks
from teamport.tasks.store import Store

if TYPE_CHECKING:
    from teamport.server.http.app import HttpApp

logger = logging.getLogger(__name__)


class TeamServer:
    """Serves ADK teams as MCP tools.

    Args:
        *teams: Each an App, an agent, a Workflow or a builder of one; or a TARGET to load, as a
            path or a string.
        memory_service: The team's own ADK memory service, in place of the store's.
        artifact_service: The team's own ADK artifact service, in place of the store's.
        **options: The options of `teamport serve`, with underscores: `store`, `wait`, `team_id`...

    Raises:
        SetupError: A team does not load, two tools have one name, or an option is wrong.
    """

    def __init__(
        self,
        *teams: object,
        memory_service: Any = None,
        artifact_service: Any = None,
        **options: Any,
    ) -> None:
        if not teams:
            raise SetupError("TeamServer needs a team: an ADK App, an agent or a Workflow.")
        self.settings = Settings.read(**options)
        self._own_services = OwnServices(memory_service, artifact_service)
        self._targets = [str(team) for team in teams if isinstance(team, str | Path)]
        location = _calling_file()
        self._given = [
            Team.of(t, location=location) for t in teams if not isinstance(t, str | Path)
        ]
        if self.settings.reload and self._given:
            raise SetupError("--reload needs each team as a TARGET, so that it can load it again.")
        self._adopt(load_teams(self._targets))

    def check(self) -> list[Finding]:
        """What would go wrong, found without calling a model."""
        seeded = self.settings.initial_state
        in_teams = (finding for team in self._teams for finding in check_team(team, seeded))
        return [*check_tools(self.catalog.values()), *in_teams]

    def tools(self) -> list[JsonObject]:
        """The tools that a host would see, as MCP sends them."""
        return [
            tool.model_dump(mode="json", by_alias=True, exclude_none=True)
            for tool in list_tools(self.catalog, self.settings)
        ]

    def run(self, *, wire: Wire | None = None, early: EarlyAnswers | None = None) -> None:
        """Serve over stdio until the client closes it, or over HTTP. SIGTERM ends either.

        Make it the program's last act: within 3 seconds, or over HTTP once it has drained, the
        process and its children are ended. The arguments are for `teamport serve`, which takes
        charge of stdio before it imports the team.
        """
        start_log(self.settings.log_format)
        with exporting():
            if self.settings.http:
                anyio.run(self._serve_http)
            else:
                anyio.run(self._serve_stdio, wire or Wire.claim(), early)
        end_children()

    def http_app(self, *, allow_anonymous: bool = False) -> "HttpApp":
        """An ASGI app that serves `/mcp`. An app that mounts it must run its `lifespan`.

        Args:
            allow_anonymous: Serve with no authentication. All callers are then one user.

        Raises:
            SetupError: There is no authentication, and that was not asked for.
        """
        from teamport.server.http.app import HttpApp

        if not self.settings.has_authentication:
            if self.settings.scopes:
                raise SetupError(f"--scopes needs callers to sign in. {SIGN_IN}")
            if not allow_anonymous:
                raise SetupError(
                    f"Anyone who reaches this app could run the team. {SIGN_IN} "
                    "If something else guards it, pass allow_anonymous=True."
                )
        return HttpApp(self.open, self.settings)

    @asynccontextmanager
    async def open(self, *, may_change: bool = False) -> AsyncGenerator[OpenServer]:
        """Open the store. On leaving, running tasks stop where a later server can pick them up.

        Args:
            may_change: Tell clients that the tools may change, even without `reload`.
        """
        stack = AsyncExitStack()
        try:
            store = await stack.enter_async_context(Store.open(self.settings.store))
            stack.enter_context(reporting_stalls([team.folder for team in self._teams]))
            agents = Generations(self._agents(store))
            stack.push_async_callback(agents.close)
            teams = {team.id for team in self._teams}
            tasks = await stack.enter_async_context(Tasks.open(store, agents, teams, self.settings))
            offer = Offer(self.catalog, self._needs, tasks, self.settings)
            if self.settings.reload:
                places = {
                    each for team in self._teams for each in (team.folder, team.env_file) if each
                }
                reload = partial(self._reload, agents, offer)
                await stack.enter_async_context(following_edits(places, reload))
            mcp = await build_server(offer, may_change=may_change or self.settings.reload)
            yield OpenServer(mcp, tasks, offer.changes)
        finally:
            with anyio.CancelScope(shield=True):
                await stack.aclose()

    async def _serve_stdio(self, wire: Wire, early: EarlyAnswers | None) -> None:
        async with self.open(may_change=early is not None) as server:
            _tune_the_collector()
            with until_dismissed(wire.reading):
                await serve_stdio(server, wire, early)

    async def _serve_http(self) -> None:
        from teamport.server.http.app import REPLY_SECONDS
        from teamport.server.http.listening import bind, listening

        settings = self.settings
        app = self.http_app(allow_anonymous=True)  # The settings keep that to loopback.
        async with listening(app, bind(settings.host, settings.port)):
            _tune_the_collector()
            with until_dismissed(grace_seconds=settings.drain_seconds + REPLY_SECONDS):
                await anyio.sleep_forever()

    def _adopt(self, loaded: list[Team]) -> None:
        teams = with_team_id([*loaded, *self._given], self.settings.team_id)
        for team in teams:
            for plugin in team.app.plugins:
                if isinstance(plugin, Handoffs):
                    plugin.check(team.root)
        settings, served = self.settings, [each for team in teams for each in team.agents]
        reach = ((tool, [each.name for each in llm_agents(agent)]) for tool, agent in served)
        needs = scopes_needed(settings.scopes, reach)
        tools = (tool for tool, _ in served)
        self.catalog = build_catalog(tools, only=settings.only, exclude=settings.exclude)
        self._teams, self._needs = teams, needs

    def _agents(self, store: Store) -> TeamAgents:
        return TeamAgents(self._teams, store, self.settings, self._own_services)

    async def _reload(self, agents: Generations, offer: Offer) -> None:
        try:
            self._adopt(await asyncio.to_thread(reload_teams, self._targets, self._teams))
            newest = self._agents(offer.tasks.store)
        except SetupError as error:
            offer.notice = f"The team's last edit was not loaded, so its earlier code ran. {error}"
            logger.error("The team's last edit was not loaded: %s", error)
            return
        offer.tasks.teams = {*offer.tasks.teams, *(team.id for team in self._teams)}
        offer.catalog, offer.needs, offer.notice = self.catalog, self._needs, None
        await agents.replace(newest)
        await offer.changes.announce()


def _tune_the_collector() -> None:
    gc.freeze()  # The team and its libraries are here to stay: stop scanning them.
    gc.set_threshold(50_000)  # Or a large payload is scanned again and again while it is built.


def _calling_file() -> Path:
    """Where a team that is given as an object lies: in the file that serves it."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("teamport.", "contextlib")):
        frame = frame.f_back
    return Path(frame.f_globals.get("__file__", ".") if frame else ".").resolve()
