"""The server's options. Each is a keyword, a command-line flag and a `TEAMPORT_` variable."""

import re
from collections.abc import Mapping
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import from_json
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from teamport.core.errors import SetupError
from teamport.core.tokens import Token, read_tokens

MCP_PATH = "/mcp"
SIGN_IN = "Set TEAMPORT_TOKENS=name:secret, or give --issuer and --audience."


def default_store() -> Path:
    return platformdirs.user_data_path("teamport", appauthor=False)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_private_line(url: str) -> bool:
    """Whether nobody on the way can read or change what this URL serves."""
    parts = urlsplit(url)
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or ""))


def _split_names(value: str | list[str]) -> list[str]:
    joined = value if isinstance(value, str) else ",".join(value)
    return [name.strip() for name in joined.split(",") if name.strip()]


def _split_pairs(value: str | list[str] | Mapping[str, str | list[str]]) -> dict[str, list[str]]:
    """`NAME=SCOPE,...` or a dict. A name may have several scopes."""
    if isinstance(value, Mapping):
        value = [
            f"{name}={scopes if isinstance(scopes, str) else ' '.join(scopes)}"
            for name, scopes in value.items()
        ]
    pairs: dict[str, list[str]] = {}
    for pair in _split_names(value):
        name, _, scopes = pair.partition("=")
        if not name.strip() or not scopes.strip() or "=" in scopes:
            raise ValueError("give NAME=SCOPE, with commas between pairs")
        pairs.setdefault(name.strip(), []).extend(scopes.split())
    return pairs


def _decode_json(value: object) -> object:
    return from_json(value) if isinstance(value, str) else value


Names = Annotated[list[str], NoDecode, BeforeValidator(_split_names)]
JsonState = Annotated[dict[str, Any], NoDecode, BeforeValidator(_decode_json)]
Pairs = Annotated[dict[str, list[str]], NoDecode, BeforeValidator(_split_pairs)]
Tokens = Annotated[tuple[Token, ...], NoDecode, BeforeValidator(read_tokens)]


class HttpSettings(BaseSettings):
    """The options that mean nothing on stdio."""

    model_config = SettingsConfigDict(
        env_prefix="TEAMPORT_", env_ignore_empty=True, frozen=True, validate_default=False
    )

    http: bool = Field(default=False, description="Serve Streamable HTTP at /mcp, not stdio.")
    host: str = Field(
        default="127.0.0.1",
        description="The address to listen on. Any but loopback needs authentication.",
    )
    port: int = Field(default=8000, ge=0, le=65535, description="The port. 0 takes a free one.")
    tokens: Tokens = Field(default=(), repr=False)
    """Has no flag, since other users can read a command line."""
    issuer: str | None = Field(default=None, description="Accept JWTs from this OAuth issuer.")
    audience: str | None = Field(default=None, description="What their 'aud' must hold.")
    scopes: Pairs = Field(
        default={}, description="AGENT=SCOPE: only callers with that scope may run that agent."
    )
    token_scopes: Pairs = Field(
        default={}, description="NAME=SCOPE: gives a scope to a token of TEAMPORT_TOKENS."
    )
    public_url: str | None = Field(
        default=None, description="The URL at which callers reach /mcp, behind a proxy."
    )
    allowed_hosts: Names = Field(default=[], description="Domain names that the server goes by.")
    allowed_origins: Names = Field(default=[], description="Web pages' origins that may call it.")
    drain_seconds: float = Field(
        default=20, ge=0, description="How long running tasks may go on after SIGTERM."
    )

    @property
    def has_authentication(self) -> bool:
        return bool(self.tokens or self.issuer)

    @property
    def endpoint_url(self) -> str | None:
        """Where callers reach us, if that is known. MCP clients ask for it as the audience."""
        audience = self.audience or ""
        is_ours = audience.endswith(MCP_PATH) and audience.startswith(("http://", "https://"))
        return self.public_url or (audience if is_ours else None)

    @field_validator("host", "issuer", "audience", "public_url", mode="before")
    @classmethod
    def _trimmed(cls, value: object) -> object:
        if isinstance(value, str) and not (value := value.strip()):
            raise ValueError("it is empty")
        return value

    @field_validator("issuer")
    @classmethod
    def _over_tls(cls, url: str | None) -> str | None:
        if url and not is_private_line(url):
            raise ValueError("give a URL that starts with https://")
        return url

    @field_validator("public_url")
    @classmethod
    def _of_the_endpoint(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[^\s?#]*)?", url):
            raise ValueError("give a URL such as https://agents.example.com/mcp")
        return url and url.rstrip("/").removesuffix(MCP_PATH) + MCP_PATH

    @field_validator("allowed_hosts")
    @classmethod
    def _bare_names(cls, hosts: list[str]) -> list[str]:
        if not all(re.fullmatch(r"\*|[\w.-]+(:\d+)?", host) for host in hosts):
            raise ValueError("give whole names such as agents.example.com, or * for any")
        return [host.partition(":")[0].lower() for host in hosts]

    @field_validator("allowed_origins")
    @classmethod
    def _bare_origins(cls, origins: list[str]) -> list[str]:
        if not all(re.fullmatch(r"[\w+.-]+://[\w.:\[\]-]+/?", origin) for origin in origins):
            raise ValueError("give whole origins such as https://app.example.com")
        return [origin.rstrip("/").lower() for origin in origins]

    @model_validator(mode="after")
    def _safe_together(self) -> Self:
        if bool(self.issuer) != bool(self.audience):
            raise SetupError(
                "--issuer and --audience go together: without an audience, a token made for any "
                "other service would be accepted."
            )
        if self.token_scopes.keys() - {token.name for token in self.tokens}:
            raise SetupError("--token-scopes has a name that TEAMPORT_TOKENS lacks.")
        if self.http and not (self.has_authentication or is_loopback(self.host)):
            raise SetupError(
                f"--host {self.host} would let anyone on the network run the team. {SIGN_IN}"
            )
        return self


class Settings(HttpSettings):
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
    load_first: bool = Field(
        default=False, description="List no tools from the saved catalog while the team loads."
    )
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
        default=100, gt=0, description="Working tasks, and sessions, of one signed-in caller."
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
                f"--{str(each['loc'][0]).replace('_', '-')}: "
                + each["msg"].removeprefix("Value error, ")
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
