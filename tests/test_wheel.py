"""The wheel holds the demo and the card, and nothing of the checkout that built it."""

import shutil
import subprocess
import sys
import zipfile

from helpers import ROOT, teamport


def test_the_demo_runs_from_the_wheel_alone(tmp_path):
    source = tmp_path / "source"
    for name in ("src", "servers"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    (source / "servers/travel/.env").write_text("GOOGLE_API_KEY=secret")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
    subprocess.run(build, cwd=source, check=True, capture_output=True)

    site = tmp_path / "site"
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert not any(name.endswith(".env") for name in wheel.namelist())
        wheel.extractall(site)
    card = "teamport/server/card_page"
    sources = {path.name for path in (source / "src" / card).glob("*.*")}
    assert {path.name for path in (site / card).iterdir()} == sources > {"page.html"}
    shutil.rmtree(source)
    demo = teamport("demo", env={"PYTHONPATH": str(site)}, cwd=tmp_path)
    assert '"status": "completed"' in demo.stdout
