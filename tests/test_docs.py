"""The docs say what the code does."""

import re
import sys

import pytest
from helpers import ROOT, serve, teamport

from teamport.client.connecting import Command, client_for
from teamport.settings import Settings

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_blocks_come_from_the_examples_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    examples = [path.read_text(encoding="utf-8") for path in ROOT.glob("examples/*.py")]
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        assert any(block in example for example in examples), block
    for link in re.findall(r'(?:\]\(|<img src=")(?!http)([^)#"]+)', text):
        assert (page.parent / link).exists(), link


def test_every_option_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    flags = [f"--{name.replace('_', '-')}" for name in Settings.model_fields if name != "tokens"]
    assert [name for name in [*flags, "TEAMPORT_TOKENS"] if f"`{name}`" not in manual] == []


async def test_the_example_script_serves_its_team(store):
    script = Command(
        [sys.executable, str(ROOT / "examples/serve_hotel.py")], {"TEAMPORT_STORE": str(store)}
    )
    async with client_for(script) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
    assert {"request_task_room_booker", "translator"} < set(names)


async def test_the_example_mount_is_behind_its_rule():
    async with serve(ROOT / "examples/front_desk.py") as client:
        result = await client.call("request_task_room_booker", city="Lisbon", nights=2)
    assert result["error"]["code"] == "denied"


@pytest.mark.parametrize("team", ["hotel.py", "front_desk.py"])
def test_the_example_teams_lack_only_a_key(team):
    done = teamport("check", ROOT / "examples" / team, env={"GOOGLE_API_KEY": "unused"})
    assert done.stdout == "No problems found.\n"
