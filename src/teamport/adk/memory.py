"""ADK's memory service on a PostgreSQL store, which ADK has none for. Its own service searches."""

from collections.abc import Mapping, Sequence

from google.adk.events import Event
from google.adk.memory import BaseMemoryService, InMemoryMemoryService
from google.adk.memory.base_memory_service import SearchMemoryResponse
from google.adk.sessions import Session
from typing_extensions import override

from teamport.adk.events import text_of
from teamport.tasks.memories import MemoryRecords
from teamport.tasks.sessions import SessionKey


class StoredMemory(BaseMemoryService):
    def __init__(self, records: MemoryRecords, team: str) -> None:
        self._records = records
        self._team = team

    @override
    async def add_session_to_memory(self, session: Session) -> None:
        await self.add_events_to_memory(
            app_name=session.app_name,
            user_id=session.user_id,
            events=session.events,
            session_id=session.id,
        )

    @override
    async def add_events_to_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        events: Sequence[Event],
        session_id: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        kept = {"id", "author", "timestamp", "content"}
        records = {
            event.id: event.model_dump_json(include=kept, exclude_none=True, fallback=str)
            for event in events
            if text_of(event.content)
        }
        await self._records.add(SessionKey(self._team, user_id, session_id or ""), records)

    @override
    async def search_memory(
        self, *, app_name: str, user_id: str, query: str
    ) -> SearchMemoryResponse:
        events = [*map(Event.model_validate_json, await self._records.of_user(self._team, user_id))]
        memory = InMemoryMemoryService()
        await memory.add_events_to_memory(app_name=app_name, user_id=user_id, events=events)
        return await memory.search_memory(app_name=app_name, user_id=user_id, query=query)

    @override
    async def delete_memory(
        self, *, app_name: str, user_id: str, memory_id: str | None = None
    ) -> None:
        await self._records.delete(self._team, user_id, memory_id)
