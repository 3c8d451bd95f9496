"""The served teams' agents, behind the one call that a task's life needs."""

from collections.abc import Sequence

from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.context_cache_config import ContextCacheConfig
from google.adk.agents.run_config import ToolThreadPoolConfig
from google.adk.apps import ResumabilityConfig
from google.adk.workflow import BaseNode

from teamport.adk import internals
from teamport.adk.alone import root_for
from teamport.adk.gates import Gates
from teamport.adk.plugins import Gatekeeper, Observer, admitted
from teamport.adk.reading import Reader
from teamport.adk.run import Served, advance
from teamport.adk.services import OwnServices, Services
from teamport.adk.team import Team
from teamport.core.catalog import Tool
from teamport.core.task import Failure, Outcome
from teamport.settings import Settings
from teamport.tasks.job import Job
from teamport.tasks.store import Store

# Threads start on demand. With ADK's 4, or none, a few blocking tools would hold up every task.
_TOOL_THREADS = 1000


class TeamAgents:
    def __init__(
        self, teams: Sequence[Team], store: Store, settings: Settings, own: OwnServices
    ) -> None:
        self._teams = teams
        self._settings = settings
        self._services = {team.id: Services.of(team, store, settings, own) for team in teams}
        self._agents = {
            (team.id, tool.agent): (team, tool, agent)
            for team in teams
            for tool, agent in team.agents
        }
        self._served: dict[tuple[str, str], Served] = {}

    async def advance(self, job: Job) -> Outcome | None:
        key = job.task.team, job.task.agent
        if key not in self._agents or self._agents[key][1].kind != job.task.kind:
            return Failure(
                code="team_changed",
                message=f"The team no longer has the {job.task.kind} agent '{job.task.agent}' "
                "that this task was started on. Start a new task.",
            )
        if key not in self._served:
            self._served[key] = self._prepare(*self._agents[key])
        return await advance(job, self._served[key])

    async def close(self) -> None:
        """Close toolsets and plugins, which tasks share, once and through the original team."""
        for team in self._teams:
            # Without a cache config, a Runner would warn about transfers that never happen here.
            app = team.app.model_copy(update={"context_cache_config": ContextCacheConfig()})
            await self._services[team.id].runner(app).close()

    def _prepare(self, team: Team, tool: Tool, agent: BaseNode) -> Served:
        services = self._services[team.id]
        app = team.app.model_copy(
            update={
                "root_agent": root_for(agent, tool.kind, on_admitted=admitted),
                "plugins": [Observer(), *team.app.plugins, Gatekeeper()],
                "resumability_config": ResumabilityConfig(is_resumable=True),
            }
        )
        is_task = tool.kind == "task"
        return Served(
            team=team,
            services=services,
            settings=self._settings,
            runner=services.runner(app),
            run_config=RunConfig(
                tool_thread_pool_config=ToolThreadPoolConfig(max_workers=_TOOL_THREADS),
                # Ours comes first, and unlike ADK's it counts across pauses.
                max_llm_calls=self._settings.max_model_calls + 1,
            ),
            reader=Reader(
                tool, internals.get_output_wrapper_key(agent.output_schema) if is_task else None
            ),
            gates=Gates(agent, has_plugins=bool(team.app.plugins)),
            output_key=agent.output_key if isinstance(agent, LlmAgent) and not is_task else None,
        )
