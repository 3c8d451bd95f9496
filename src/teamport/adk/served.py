"""An agent that is ready to run, and the sessions that it runs in."""

import copy
from dataclasses import dataclass

from google.adk import Runner
from google.adk.agents import BaseAgent, LlmAgent, RunConfig
from google.adk.sessions import Session, State

from teamport.adk.gates import Gates
from teamport.adk.reading import Reader
from teamport.adk.services import Services
from teamport.adk.team import Team
from teamport.settings import Settings
from teamport.tasks.job import Job


@dataclass(frozen=True, kw_only=True)
class Served:
    """One agent, made ready to run alone. Shared by all its tasks."""

    team: Team
    services: Services
    settings: Settings
    runner: Runner
    run_config: RunConfig
    reader: Reader
    gates: Gates
    output_key: str | None
    has_own_steps: bool
    """Code other than a model decides what runs next, in the agent or below it."""

    @property
    def can_resume(self) -> bool:
        """ADK resumes a custom root agent only if its App says that it was written for that."""
        root, config = self.runner.agent, self.runner.resumability_config
        is_custom = isinstance(root, BaseAgent) and not isinstance(root, LlmAgent)
        return not is_custom or bool(config and config.is_resumable)

    async def open_session(self, job: Job) -> Session:
        sessions, task = self.services.sessions, job.task
        ids = {"app_name": self.team.app.name, "user_id": task.caller, "session_id": task.session}
        seed = copy.deepcopy(self.settings.initial_state)
        session = None if job.opening else await sessions.get_session(**ids, config=None)
        if session is None:
            # Shared keys are only defaults: stored here, they would undo what earlier tasks wrote.
            shared = (State.APP_PREFIX, State.USER_PREFIX)
            own = {name: value for name, value in seed.items() if not name.startswith(shared)}
            session = await sessions.create_session(**ids, state=own)
        session.state = seed | session.state
        return session
