"""Packs the running teamport into a wheel, since no registry has one.

It works from what is installed, so it needs neither a checkout nor a build tool.
"""

import hashlib
from base64 import urlsafe_b64encode
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

_PACKAGE = Path(__file__).parents[1]
_METADATA = ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE")


def write_wheel(folder: Path) -> Path:
    installed = distribution("teamport")
    stem = f"teamport-{installed.version}"
    names = (path.relative_to(_PACKAGE.parent) for path in sorted(_PACKAGE.rglob("*")))
    files = {
        name.as_posix(): (_PACKAGE.parent / name).read_bytes()
        for name in names
        if (_PACKAGE.parent / name).is_file()
        and not any(part.startswith((".", "__pycache__")) for part in name.parts)
    }
    for name in _METADATA:
        files[f"{stem}.dist-info/{name}"] = (installed.read_text(name) or "").encode()
    record = f"{stem}.dist-info/RECORD"
    rows = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[record] = "".join([*rows, f"{record},,\n"]).encode()

    path = folder / f"{stem}-py3-none-any.whl"
    with ZipFile(path, "w", ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return path


def _digest(data: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
