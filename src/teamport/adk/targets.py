"""Where a TARGET's team lies, and how Python reaches it. Runs none of the team's code."""

import ast
import importlib.machinery
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dotenv import dotenv_values

from teamport.core.errors import SetupError

YAML_TEAM = "root_agent.yaml"
_PREFIXED = re.compile(r"([A-Za-z][A-Za-z0-9_-]*)=(.+)")
_NAMED = re.compile(r"(.+):([^\W\d]\w*)")


@dataclass(frozen=True, kw_only=True)
class Target:
    location: Path
    """The team's folder or, for a team in a lone file, that file."""
    modules: tuple[str, ...]
    """Where to look for the team, in order."""
    import_root: Path
    attribute: str | None = None
    yaml: Path | None = None
    prefix: str | None = None

    @property
    def folder(self) -> Path:
        return self.location if self.location.is_dir() else self.location.parent

    @property
    def import_path(self) -> list[Path]:
        """Where its imports resolve: as under `adk web`, then beside it, then from its project."""
        project = self.folder
        while (project / "__init__.py").is_file() and project != project.parent:
            project = project.parent
        return list(dict.fromkeys([self.import_root, self.folder, project]))

    @property
    def env_file(self) -> Path | None:
        """As in ADK: the nearest `.env` at or above the team."""
        nearby = (folder / ".env" for folder in (self.folder, *self.folder.parents))
        return next(filter(Path.is_file, nearby), None)

    def read_env(self) -> dict[str, str]:
        """What its `.env` sets. Raises `SetupError`."""
        if (file := self.env_file) is None:
            return {}
        try:
            values = dotenv_values(file, encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not saved as UTF-8"
            raise SetupError(f"{file} cannot be read: {cause}. Mend that and try again.") from None
        return {name: value for name, value in values.items() if value is not None}


def absolute_imports(source: bytes) -> Iterator[str]:
    """The modules that some Python source imports, even inside functions."""
    with suppress(SyntaxError):  # Loading reports it, if the file is ever imported.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module


def find_targets(text: str) -> list[Target]:
    """The teams that one TARGET names. Raises `SetupError`."""
    prefix = attribute = None
    if not Path(text).exists() and (match := _PREFIXED.fullmatch(text)):
        prefix, text = match.groups()
    if not Path(text).exists() and (match := _NAMED.fullmatch(text)):
        text, attribute = match.groups()
    path = Path(text).expanduser().resolve()

    if path.is_file():
        return [_file(path, prefix, attribute)]
    if attribute and all(part.isidentifier() for part in text.split(".")):
        return [_module(text, prefix, attribute)]
    if not path.is_dir():
        raise SetupError(
            f"There is nothing at {path}. A TARGET is an agent folder, a folder of them, "
            f"file.py[:name], module:name or a {YAML_TEAM}."
        )
    teams = [path] if _is_team(path) else list(filter(_is_team, sorted(path.iterdir())))
    if not teams and not (path / "__init__.py").is_file():
        raise SetupError(
            f"{path} holds no team: neither it nor a folder in it has an agent.py or a "
            f"{YAML_TEAM}. For a team in another file, name that file."
        )
    return [_folder(team, prefix, attribute) for team in teams or [path]]


def _is_team(folder: Path) -> bool:
    package = folder / "__init__.py"
    return (
        (folder / "agent.py").is_file()
        or (folder / YAML_TEAM).is_file()
        or (package.is_file() and b"root_agent" in package.read_bytes())
    )


def _folder(folder: Path, prefix: str | None, attribute: str | None) -> Target:
    has_agent_file, yaml = (folder / "agent.py").is_file(), folder / YAML_TEAM
    if "." in folder.name:  # Python cannot import it as a package.
        root, modules = folder, ["agent"] * has_agent_file
    else:
        root, modules = folder.parent, [folder.name, *[f"{folder.name}.agent"] * has_agent_file]
    return Target(
        location=folder,
        modules=tuple(modules),
        import_root=root,
        attribute=attribute,
        yaml=yaml if yaml.is_file() else None,
        prefix=prefix,
    )


def _file(file: Path, prefix: str | None, attribute: str | None) -> Target:
    folder = file.parent
    location = folder if file.name in ("agent.py", "__init__.py", YAML_TEAM) else file
    if file.suffix in (".yaml", ".yml"):
        return Target(
            location=location, modules=(), import_root=folder.parent, yaml=file, prefix=prefix
        )
    if file.suffix != ".py" or "." in file.stem:
        raise SetupError(f"{file} cannot hold a team. Name a NAME.py file or a {YAML_TEAM}.")
    in_package = location == folder or (folder / "__init__.py").is_file()
    if in_package and "." not in folder.name:
        root, module = folder.parent, f"{folder.name}.{file.stem}".removesuffix(".__init__")
    else:
        root, module = folder, file.stem
    return Target(
        location=location, modules=(module,), import_root=root, attribute=attribute, prefix=prefix
    )


def _module(name: str, prefix: str | None, attribute: str) -> Target:
    # Step by step, because `find_spec` would run the parent packages before `.env` is read.
    search, found = [str(Path.cwd()), *sys.path], None
    for part in name.split("."):
        if not (spec := importlib.machinery.PathFinder.find_spec(part, search)):
            raise SetupError(
                f"There is no module '{name}' in {Path.cwd()} or in the environment of "
                f"{sys.executable}. Install it there, or give the path of its file."
            )
        search = list(spec.submodule_search_locations or ())
        found = Path(search[0] if search else spec.origin or "").resolve()
    assert found is not None
    return Target(
        location=found.parent if found.name == "agent.py" else found,
        modules=(name,),
        import_root=found.parents[name.count(".")],
        attribute=attribute,
        prefix=prefix,
    )
