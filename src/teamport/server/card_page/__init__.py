"""The card's page, joined from the files here into the one document that a host loads.

The scripts are ordinary ES modules, so that editors can follow them. Joined, they share one scope:
their imports are dropped, and no two may declare the same name.
"""

import re
from functools import cache
from importlib.resources import files

# Each comes after those that it imports.
_SCRIPTS = "dom host schema values controls questions files timeline show model main"
_IMPORT = re.compile(r"^import \{[^}]*\} from .*\n", re.MULTILINE)


@cache
def html() -> str:
    style = _read("style.css")
    script = "".join(_IMPORT.sub("", _read(f"{name}.js")) for name in _SCRIPTS.split())
    return (
        _read("page.html")
        .replace('<link rel="stylesheet" href="style.css">', f"<style>\n{style}</style>")
        .replace(' src="main.js">', f">\n{script}")
    )


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
