"""The files that a run makes, kept as its task's artifacts."""

import mimetypes
from typing import Any

from google.adk import Event
from google.adk.sessions import Session

from teamport.adk.services import Services
from teamport.tasks.job import Job


class TaskFiles:
    def __init__(self, job: Job, services: Services, session: Session) -> None:
        self._job = job
        self._services = services
        self._session = session
        self._ids: dict[str, Any] = {
            "app_name": session.app_name,
            "user_id": session.user_id,
            "session_id": session.id,
        }

    async def keep_saved(self, event: Event) -> None:
        """List with the task the artifacts that a step saved."""
        for name, version in event.actions.artifact_delta.items():
            if (known := self._job.artifacts.get(name)) and known.version >= version:
                continue
            if artifact := await self._services.stored_artifacts.keep(
                self._services.artifacts, **self._ids, filename=name, version=version
            ):
                self._job.artifacts[name] = artifact

    async def save_inline(self, event: Event) -> None:
        """Save the images and other files in a model's reply, which no text output can hold."""
        for number, part in enumerate(event.content.parts or () if event.content else ()):
            if part.inline_data and not part.thought:
                suffix = mimetypes.guess_extension(part.inline_data.mime_type or "") or ""
                name = f"{event.author}-{len(self._session.events)}-{number}{suffix}"
                event.actions.artifact_delta[name] = await self._services.artifacts.save_artifact(
                    **self._ids,
                    filename=name,
                    artifact=part,
                )
