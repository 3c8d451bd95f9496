"""The services that a team's runners share."""

import hashlib
from dataclasses import dataclass
from typing import Any, Self

from google.adk.apps import App
from google.adk.artifacts import BaseArtifactService
from google.adk.auth.credential_service.in_memory_credential_service import (
    InMemoryCredentialService,
)
from google.adk.memory import BaseMemoryService, SqliteMemoryService
from google.adk.runners import Runner

from teamport.adk.artifacts import StoredArtifacts
from teamport.adk.memory import StoredMemory
from teamport.adk.sessions import StoredSessions
from teamport.adk.team import Team
from teamport.core.errors import SetupError
from teamport.core.secrets import masked
from teamport.settings import Settings
from teamport.tasks.memories import MemoryRecords
from teamport.tasks.sqlite import Sqlite
from teamport.tasks.store import Store


@dataclass(frozen=True)
class OwnServices:
    """Services that the team brings, in place of the store's."""

    memory: BaseMemoryService | None = None
    artifacts: BaseArtifactService | None = None


@dataclass(frozen=True)
class Services:
    sessions: StoredSessions
    stored_artifacts: StoredArtifacts
    artifacts: BaseArtifactService
    memory: BaseMemoryService
    credentials: InMemoryCredentialService

    @classmethod
    def of(cls, team: Team, store: Store, settings: Settings, own: OwnServices) -> Self:
        stored_artifacts = StoredArtifacts(store.artifacts, team.id)
        artifacts = own.artifacts or _from_uri(team, "artifact", settings.artifact_service_uri)
        memory = own.memory or _from_uri(team, "memory", settings.memory_service_uri)
        return cls(
            sessions=StoredSessions(store.sessions, team.id),
            stored_artifacts=stored_artifacts,
            artifacts=artifacts or stored_artifacts,
            memory=memory or _stored_memory(team, store),
            credentials=InMemoryCredentialService(),
        )

    def runner(self, app: App) -> Runner:
        return Runner(
            app=app,
            session_service=self.sessions,
            artifact_service=self.artifacts,
            memory_service=self.memory,
            credential_service=self.credentials,
        )


def _stored_memory(team: Team, store: Store) -> BaseMemoryService:
    if not isinstance(store.database, Sqlite):
        return StoredMemory(MemoryRecords(store.database), team.id)
    name = hashlib.sha256(team.id.encode()).hexdigest()[:16]
    return SqliteMemoryService(store.database.subfolder("memory") / f"{name}.sqlite3")


def _from_uri(team: Team, kind: str, uri: str | None) -> Any:
    """Build a service as `adk web` does, with the schemes that the team's `services.py` adds."""
    if uri is None:
        return None
    from google.adk.cli.service_registry import get_service_registry, load_services_module

    for folder in (team.folder, team.folder.parent):
        if any(folder.glob("services.*")):
            load_services_module(str(folder))
            break
    registry = get_service_registry()
    create = (
        registry.create_memory_service if kind == "memory" else registry.create_artifact_service
    )
    scheme = uri.partition(":")[0]  # The rest may hold a password.
    try:
        service = create(uri, agents_dir=str(team.folder))
    except (ValueError, ImportError, OSError) as error:
        cause = masked(str(error), {})
        raise SetupError(f"--{kind}-service-uri: the '{scheme}' service failed: {cause}") from None
    if service is None:
        raise SetupError(
            f"--{kind}-service-uri: ADK has no {kind} service for the scheme '{scheme}'. "
            f"Register one in {team.folder / 'services.py'}."
        )
    return service
