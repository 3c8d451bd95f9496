"""The served teams' agents, behind the one call that a task's life needs."""

from collections.abc import Sequence

from google.adk.agents import BaseAgent, LlmAgent, RunConfig
from google.adk.agents.context_cache_config import ContextCacheConfig
from google.adk.agents.run_config import ToolThreadPoolConfig
from google.adk.apps import ResumabilityConfig
from google.adk.workflow import BaseNode

from teamport.adk import internals
from teamport.adk.alone import needs_checkpoints, root_for
from teamport.adk.chat import ChatReader
from teamport.adk.gates import Gates
from teamport.adk.mounted import cancel_open_calls
from teamport.adk.plugins import Gatekeeper, Observer, admitted
from teamport.adk.reading import Reader
from teamport.adk.run import advance
from teamport.adk.served import Served
from teamport.adk.services import OwnServices, Services
from teamport.adk.team import Team, delegates_of, family_of, llm_agents
from teamport.core.catalog import Tool
from teamport.core.task import Failure, Outcome, Task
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

    def knows(self, task: Task) -> bool:
        found = self._agents.get((task.team, task.agent))
        return found is not None and found[1].contract == task.contract

    async def advance(self, job: Job) -> Outcome | None:
        key = job.task.team, job.task.agent
        if not self.knows(job.task):
            change = "has a new mode or new schemas" if key in self._agents else "is gone"
            return Failure(
                code="team_changed",
                message=f"The agent '{job.task.agent}' {change}. Start a new task.",
            )
        if key not in self._served:
            self._served[key] = self._prepare(*self._agents[key])
        return await advance(job, self._served[key])

    async def release(self, task: Task) -> None:
        """A mount may have left a remote task waiting for this one's answer."""
        if (team := next((each for each in self._teams if each.id == task.team), None)) is None:
            return
        session = await self._services[team.id].sessions.get_session(
            app_name=team.app.name, user_id=task.caller, session_id=task.session
        )
        if session:
            await cancel_open_calls(team.root, session)

    async def close(self) -> None:
        """Close toolsets and plugins, which tasks share, once and through the original team."""
        for team in self._teams:
            # Without a cache config, a Runner would warn about transfers that never happen here.
            app = team.app.model_copy(update={"context_cache_config": ContextCacheConfig()})
            await self._services[team.id].runner(app).close()

    def _prepare(self, team: Team, tool: Tool, agent: BaseNode) -> Served:
        services = self._services[team.id]
        checkpoints = ResumabilityConfig(is_resumable=True) if needs_checkpoints(agent) else None
        app = team.app.model_copy(
            update={
                "root_agent": root_for(agent, tool.kind, on_admitted=admitted),
                "plugins": [Observer(), *team.app.plugins, Gatekeeper()],
                "resumability_config": checkpoints or team.app.resumability_config,
            }
        )
        is_task, is_single_turn = tool.kind == "task", tool.kind == "single_turn"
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
            reader=(ChatReader if tool.kind == "chat" else Reader)(
                tool=tool,
                finish_key=internals.get_output_wrapper_key(agent.output_schema)
                if is_task
                else None,
                resumes_one_branch=isinstance(agent, BaseAgent) and bool(checkpoints),
                delegates=delegates_of(agent),
                task_agents=frozenset(
                    each.name for each in llm_agents(agent) if each.mode == "task"
                ),
            ),
            gates=Gates(agent, tool, team.app.plugins),
            has_own_steps=not all(isinstance(each, LlmAgent) for each in family_of(agent)),
            output_key=agent.output_key if isinstance(agent, LlmAgent) and is_single_turn else None,
        )
