"""The server's options. Each is a keyword, a command-line flag and a `TEAMPORT_` variable."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import from_json
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from teamport.core.errors import SetupError


def default_store() -> Path:
    return platformdirs.user_data_path("teamport", appauthor=False)


def _split_names(value: str | list[str]) -> list[str]:
    joined = value if isinstance(value, str) else ",".join(value)
    return [name.strip() for name in joined.split(",") if name.strip()]


def _decode_json(value: object) -> object:
    return from_json(value) if isinstance(value, str) else value


Names = Annotated[list[str], NoDecode, BeforeValidator(_split_names)]
JsonState = Annotated[dict[str, Any], NoDecode, BeforeValidator(_decode_json)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TEAMPORT_", env_ignore_empty=True, frozen=True)

    store: Path | str = Field(
        default_factory=default_store,
        description="A folder or a postgresql:// URL, to keep tasks. By default, your data folder.",
        repr=False,
    )
    queue: str | None = Field(
        default=None, description="A redis:// URL, through which replicas share work.", repr=False
    )
    team_id: str | None = Field(
        default=None,
        min_length=1,
        description="Whose tasks and state these are. By default, the team's name and location.",
    )
    wait: float = Field(
        default=45, ge=0, description="Seconds that a call blocks before it returns 'working'."
    )
    only: Names = Field(default=[], description="Serve only these agents.")
    exclude: Names = Field(default=[], description="Do not serve these agents.")
    initial_state: JsonState = Field(
        default={}, description="A JSON object that seeds each ADK session's state."
    )
    approvals: Literal["human", "host"] = Field(
        default="human",
        description="'host' adds approve_task, trusting the host's own consent prompt.",
    )
    repeatable: Names = Field(default=[], description="Tools that are safe to run again.")
    reload: bool = Field(default=False, description="Follow edits to the team.")
    log_format: Literal["text", "json"] = Field(
        default="text", description="'json' writes one object a line, with the task's id."
    )
    memory_service_uri: str | None = Field(
        default=None, description="The team's memory service, as for 'adk web'."
    )
    artifact_service_uri: str | None = Field(
        default=None, description="The team's artifact service, as for 'adk web'."
    )
    max_argument_bytes: int = Field(
        default=4 * 1024 * 1024, gt=0, description="The largest arguments of a call."
    )
    max_nesting: int = Field(default=64, gt=0, description="The deepest arguments of a call.")
    max_model_calls: int = Field(default=200, gt=0, description="Model calls in a task.")
    max_invalid_finishes: int = Field(
        default=5, ge=0, description="Invalid outputs that a task may send back to its model."
    )
    max_running_seconds: float = Field(
        default=3600, gt=0, description="A task's running time, not counting waits for answers."
    )
    max_silent_seconds: float = Field(
        default=600, gt=0, description="How long one model call may take."
    )
    max_running: int = Field(default=1000, gt=0, description="Tasks that run at once.")
    max_queued: int = Field(default=10_000, ge=0, description="Tasks that wait for their turn.")
    max_per_caller: int = Field(
        default=100, gt=0, description="Tasks that one signed-in caller may have working."
    )
    keep_days: float = Field(
        default=30, gt=0, description="Days that a task is kept after its last change."
    )

    @property
    def keep_seconds(self) -> float:
        return self.keep_days * 86400

    @classmethod
    def read(cls, **options: Any) -> Self:
        """These options, over the environment's, over the defaults. Raises `SetupError`."""
        try:
            return cls(**options)
        except ValidationError as error:
            problems = (
                f"--{str(each['loc'][0]).replace('_', '-')}: {each['msg']}"
                for each in error.errors()
            )
            raise SetupError(f"Bad option {'; '.join(problems)}.") from None

    @field_validator("store", mode="before")
    @classmethod
    def _a_folder_or_postgres(cls, value: str | Path) -> Path | str:
        if str(value).strip().startswith(("postgresql://", "postgres://")):
            return str(value).strip()
        if "://" in str(value):
            raise ValueError("give a folder, or a URL that starts with postgresql://")
        return Path(value).expanduser().absolute()

    @field_validator("queue")
    @classmethod
    def _redis_beside_postgres(cls, value: str | None, others: ValidationInfo) -> str | None:
        if value is None:
            return None
        if not value.strip().startswith(("redis://", "rediss://")):
            raise ValueError("give a URL that starts with redis:// or rediss://")
        if isinstance(others.data.get("store"), Path):
            raise ValueError("replicas need a store that they share: --store postgresql://...")
        return value.strip()
