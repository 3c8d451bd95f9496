"""ADK's session service, on our store. One per team, so it ignores ADK's `app_name`."""

import asyncio
import uuid
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from typing import Any

from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.events import Event
from google.adk.sessions import BaseSessionService, Session, State
from google.adk.sessions.base_session_service import GetSessionConfig, ListSessionsResponse
from typing_extensions import override

from teamport.tasks.sessions import SessionKey, SessionRecords


class StoredSessions(BaseSessionService):
    def __init__(self, records: SessionRecords, team: str) -> None:
        self._records = records
        self._team = team
        self._held: dict[SessionKey, tuple[Session, asyncio.Task[Any] | None]] = {}

    @contextmanager
    def holding(self, session: Session) -> Generator[None]:
        """While a job runs, hand ADK this very object instead of reading it back each time.

        Once the job is being cancelled, no more is stored. ADK would mark its run as aborted
        for good, and a run that we stop must stay resumable.
        """
        key = self._key_of(session)
        self._held[key] = session, asyncio.current_task()
        try:
            yield
        finally:
            del self._held[key]

    async def rewrite(self, session: Session, position: int) -> None:
        """Store an event again, after it was changed in place."""
        record = _record(session.events[position])
        await self._records.replace(self._key_of(session), position, record)

    @override
    async def create_session(
        self,
        *,
        app_name: str,
        user_id: str,
        state: dict[str, Any] | None = None,
        session_id: str | None = None,
    ) -> Session:
        key = SessionKey(self._team, user_id, session_id or str(uuid.uuid4()))
        if not await self._records.create(key, _lasting(state or {})):
            raise AlreadyExistsError(f"Session with id {key.session} already exists.")
        state = await self._records.state(key)
        return Session(id=key.session, app_name=app_name, user_id=user_id, state=state)

    @override
    async def get_session(
        self,
        *,
        app_name: str,
        user_id: str,
        session_id: str,
        config: GetSessionConfig | None = None,
    ) -> Session | None:
        key = SessionKey(self._team, user_id, session_id)
        if config is None and key in self._held:
            return self._held[key][0]
        if (stored := await self._records.load(key)) is None:
            return None
        # A turn that was replayed is stored twice under one id, and belongs in the later place.
        latest: dict[str, Event] = {}
        for event in map(Event.model_validate_json, reversed(stored.events)):
            latest.setdefault(event.id, event)
        events = list(reversed(latest.values()))
        return Session(
            id=session_id,
            app_name=app_name,
            user_id=user_id,
            state=stored.state,
            events=_select(events, config) if config else events,
            last_update_time=events[-1].timestamp if events else stored.created_at,
        )

    @override
    async def list_sessions(
        self, *, app_name: str, user_id: str | None = None
    ) -> ListSessionsResponse:
        no_events = GetSessionConfig(num_recent_events=0)
        found = [
            await self.get_session(
                app_name=app_name, user_id=key.user, session_id=key.session, config=no_events
            )
            for key in await self._records.keys(self._team, user_id)
        ]
        sessions = sorted(filter(None, found), key=lambda session: session.last_update_time)
        return ListSessionsResponse(sessions=sessions)

    @override
    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        await self._records.delete(SessionKey(self._team, user_id, session_id))

    @override
    async def get_user_state(self, *, app_name: str, user_id: str) -> dict[str, Any]:
        state = await self._records.state(SessionKey(self._team, user_id, ""))
        return {
            name.removeprefix(State.USER_PREFIX): value
            for name, value in state.items()
            if name.startswith(State.USER_PREFIX)
        }

    @override
    async def append_event(self, session: Session, event: Event) -> Event:
        key = self._key_of(session)
        _, holder = self._held.get(key, (None, None))
        if event.partial or (holder and holder.cancelling()):
            return event
        event = await super().append_event(session, event)
        await self._records.append(key, _record(event), event.actions.state_delta)
        session.last_update_time = event.timestamp
        return event

    def _key_of(self, session: Session) -> SessionKey:
        return SessionKey(self._team, session.user_id, session.id)


def _record(event: Event) -> str:
    return event.model_dump_json(exclude_none=True, fallback=str)


def _lasting(state: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in state.items() if not name.startswith(State.TEMP_PREFIX)}


def _select(events: list[Event], config: GetSessionConfig) -> list[Event]:
    if config.after_timestamp is not None:
        events = [event for event in events if event.timestamp >= config.after_timestamp]
    if config.num_recent_events is not None:
        events = events[max(len(events) - config.num_recent_events, 0) :]
    return events
