"""ADK's artifact service, on our store. One per team, so it ignores ADK's `app_name`."""

from typing import Any

from google.adk.artifacts import BaseArtifactService, artifact_util
from google.adk.artifacts.base_artifact_service import ArtifactVersion, ensure_part
from google.genai import types
from typing_extensions import override

from teamport.core.task import Artifact
from teamport.tasks.artifacts import ArtifactRecords, Details
from teamport.tasks.sessions import SessionKey

_UNKNOWN_TYPE = "application/octet-stream"


class StoredArtifacts(BaseArtifactService):
    def __init__(self, records: ArtifactRecords, team: str) -> None:
        self._records = records
        self._team = team

    async def keep(
        self,
        source: BaseArtifactService,
        *,
        app_name: str,
        user_id: str,
        session_id: str,
        filename: str,
        version: int,
    ) -> Artifact | None:
        """Describe an artifact for a result, first copying it here from a team's own service.

        So every artifact that a result links can be read from the store alone.
        """
        key, name = self._locate(user_id, session_id, filename)
        if source is not self:
            part = await source.load_artifact(
                app_name=app_name,
                user_id=user_id,
                session_id=session_id,
                filename=filename,
                version=version,
            )
            if part is not None:
                await self._records.save(key, name, *_take_apart(part), version=version)
        for details in await self._records.versions(key, name):
            if details.version == version:
                mime_type = "text/uri-list" if details.form == "link" else details.mime_type
                return Artifact(name=name, version=version, mime_type=mime_type, size=details.size)
        return None

    @override
    async def save_artifact(
        self,
        *,
        app_name: str,
        user_id: str,
        filename: str,
        artifact: types.Part | dict[str, Any],
        session_id: str | None = None,
        custom_metadata: dict[str, Any] | None = None,
    ) -> int:
        part = await self._follow(ensure_part(artifact), app_name, user_id, session_id)
        details, data = _take_apart(part)
        details = details.model_copy(update={"metadata": custom_metadata or {}})
        return await self._records.save(*self._locate(user_id, session_id, filename), details, data)

    @override
    async def load_artifact(
        self,
        *,
        app_name: str,
        user_id: str,
        filename: str,
        session_id: str | None = None,
        version: int | None = None,
    ) -> types.Part | None:
        found = await self._records.load(*self._locate(user_id, session_id, filename), version)
        return _put_together(*found) if found else None

    @override
    async def list_artifact_keys(
        self, *, app_name: str, user_id: str, session_id: str | None = None
    ) -> list[str]:
        return await self._records.names(SessionKey(self._team, user_id, session_id or ""))

    @override
    async def delete_artifact(
        self, *, app_name: str, user_id: str, filename: str, session_id: str | None = None
    ) -> None:
        await self._records.delete(*self._locate(user_id, session_id, filename))

    @override
    async def list_versions(
        self, *, app_name: str, user_id: str, filename: str, session_id: str | None = None
    ) -> list[int]:
        versions = await self._records.versions(*self._locate(user_id, session_id, filename))
        return [details.version for details in versions]

    @override
    async def list_artifact_versions(
        self, *, app_name: str, user_id: str, filename: str, session_id: str | None = None
    ) -> list[ArtifactVersion]:
        key, name = self._locate(user_id, session_id, filename)
        shared = name.startswith("user:")
        return [
            ArtifactVersion(
                version=details.version,
                canonical_uri=artifact_util.get_artifact_uri(
                    app_name, user_id, name, details.version, None if shared else session_id
                ),
                custom_metadata=details.metadata,
                create_time=details.created_at,
                mime_type=details.mime_type,
            )
            for details in await self._records.versions(key, name)
        ]

    @override
    async def get_artifact_version(
        self,
        *,
        app_name: str,
        user_id: str,
        filename: str,
        session_id: str | None = None,
        version: int | None = None,
    ) -> ArtifactVersion | None:
        versions = await self.list_artifact_versions(
            app_name=app_name, user_id=user_id, filename=filename, session_id=session_id
        )
        return next((each for each in reversed(versions) if version in (None, each.version)), None)

    def _locate(self, user: str, session: str | None, name: str) -> tuple[SessionKey, str]:
        if session is None and not name.startswith("user:"):
            name = f"user:{name}"
        return SessionKey(self._team, user, session or ""), name

    async def _follow(
        self, part: types.Part, app_name: str, user_id: str, session_id: str | None
    ) -> types.Part:
        """Replace a reference to another artifact with that artifact."""
        uri = part.file_data.file_uri if part.file_data else None
        if (named := artifact_util.parse_artifact_uri(uri or "")) is None:
            return part
        artifact_util.validate_artifact_reference_scope(
            app_name=app_name, user_id=user_id, session_id=session_id, parsed_uri=named
        )
        return await self.load_artifact(**named._asdict()) or part


def _take_apart(part: types.Part) -> tuple[Details, bytes]:
    if (source := part.inline_data) is not None:
        form, data = "bytes", source.data or b""
    elif (source := part.file_data) is not None:
        form, data = "link", (source.file_uri or "").encode()
    elif part.text is not None:
        data = part.text.encode()
        return Details(form="text", mime_type="text/plain", size=len(data)), data
    else:
        raise ValueError("An artifact must hold text, inline_data or file_data.")
    mime_type = source.mime_type or _UNKNOWN_TYPE
    details = Details(
        form=form, mime_type=mime_type, size=len(data), display_name=source.display_name
    )
    return details, data


def _put_together(details: Details, data: bytes) -> types.Part:
    mime_type, name = details.mime_type, details.display_name
    match details.form:
        case "text":
            return types.Part(text=data.decode())
        case "bytes":
            blob = types.Blob(data=data, mime_type=mime_type, display_name=name)
            return types.Part(inline_data=blob)
        case "link":
            link = types.FileData(file_uri=data.decode(), mime_type=mime_type, display_name=name)
            return types.Part(file_data=link)
