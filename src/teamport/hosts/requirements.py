"""The dependencies that a team declares, so far as another machine could install them."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from teamport.core.errors import SetupError

_REMEDY = "Give the team a requirements.txt that names only published packages."


def declared_by(team_folder: Path) -> tuple[Path | None, list[str]]:
    """The nearest file at or above the team that declares any, and what it declares."""
    for folder in (team_folder, *team_folder.parents):
        for name, read in (("requirements.txt", _listed), ("pyproject.toml", _of_project)):
            if not (file := folder / name).is_file():
                continue
            try:
                lines = list(read(file))
            except (OSError, ValueError) as error:
                raise SetupError(f"Cannot read {file}: {error}. Mend it and try again.") from None
            if lines or read is _listed:
                return file, [each for line in lines if (each := _portable(*line))]
        if (folder / ".git").exists():
            break
    return None, []


def _listed(file: Path, within: tuple[Path, ...] = ()) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(file.read_text(encoding="utf-8-sig").splitlines(), start=1):
        line = re.sub(r"(^|\s)(#|--hash\b|\\$).*", "", line).strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", line):
            if (other := (file.parent / included[1]).resolve()) not in within:
                yield from _listed(other, (*within, other))
        elif line:
            yield line, f"{file}, line {number}"


def _of_project(file: Path) -> Iterator[tuple[str, str]]:
    project = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    sources = project.get("tool", {}).get("uv", {}).get("sources", {})
    elsewhere = set(map(canonicalize_name, sources)) - {"teamport"}
    for line in project.get("project", {}).get("dependencies", ()):
        name = canonicalize_name(Requirement(line).name)
        if name in elsewhere:  # By its name alone, it would be a stranger's package.
            raise SetupError(f"{file} takes {name} from a source of its own. {_REMEDY}")
        yield line, f"{file}, {name}"


def _portable(line: str, where: str) -> str | None:
    # The line is not quoted in errors: an index's URL may hold a password.
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        raise SetupError(f"{where}: a bundle takes no paths or pip options. {_REMEDY}") from None
    if canonicalize_name(requirement.name) == "teamport":  # The bundle's own wheel stands in.
        return f"teamport[{','.join(sorted(requirement.extras))}]" if requirement.extras else None
    if requirement.url and ("@" in (host := urlsplit(requirement.url).netloc) or not host):
        raise SetupError(f"{where}: its URL is local, or needs a sign-in. {_REMEDY}")
    return str(requirement)
