"""The team that `teamport demo` serves."""

from pathlib import Path


def travel_folder() -> Path:
    """The wheel carries `servers/travel` in this package. A checkout has it at its top."""
    here = Path(__file__).parent
    return here / "travel" if (here / "travel").is_dir() else here.parents[2] / "servers" / "travel"
