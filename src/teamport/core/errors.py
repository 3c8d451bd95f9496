"""Our exceptions, divided by who can fix the problem. Their text is safe to show."""

from collections.abc import Generator
from contextlib import contextmanager


class TeamportError(Exception):
    """The base of every error that teamport raises on purpose."""


class SetupError(TeamportError):
    """The team or the options are at fault, and whoever starts the server can fix it."""


class HandoffError(SetupError):
    """Handoff rules do not fit their team."""


class RemoteError(TeamportError):
    """A mounted agent's server is at fault."""


class RefusedError(TeamportError):
    """The call is at fault. It called no model and changed no task."""


class StoreError(TeamportError):
    """The store cannot be read or written."""


class MismatchError(TeamportError):
    """A value does not fit its schema. The text names each field at fault."""


@contextmanager
def needing_extra(extra: str, purpose: str) -> Generator[None]:
    """Around the import of something optional."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(
            f"{purpose} needs the package {error.name}. Install teamport with its "
            f"'{extra}' extra: pip install 'path/to/teamport[{extra}]'."
        ) from None
