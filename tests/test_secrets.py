"""Secrets reach neither a caller nor the log, and names are never paths."""

import pytest
from google.adk.tools import ToolContext
from google.genai import types
from helpers import start, task_agent, teamport, write

from teamport import RefusedError
from teamport.core.secrets import masked
from teamport.testing import ScriptedModel, call, connect, finish

LEAKY = """
    import os
    from google.adk import Agent
    from teamport.testing import ScriptedModel, call

    def pay():
        raise OSError(f"the bank refused {os.environ['BANK_TOKEN']} at {os.environ['LEDGER']}")

    root_agent = Agent(name="payer", mode="task", model=ScriptedModel(call("pay")), tools=[pay])
"""


def test_an_exceptions_text_reaches_only_the_log_and_without_its_secrets(tmp_path):
    dotenv = "BANK_TOKEN=hunter2-token\nLEDGER=postgres://kim:hunter2@127.0.0.1/books"
    team = write(tmp_path / "team", {"agent.py": LEAKY, ".env": dotenv})
    done = teamport("call", team, "request_task_payer", "--args", '{"goal": "Pay."}')
    assert "agent_error" in done.stdout
    assert "bank refused" not in done.stdout
    assert "bank refused *** at postgres://kim:***@127.0.0.1/books" in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Bearer hunter2",
        "{'client_secret': 'hunter2'}",
        "GET /v1?key=hunter2&alt=sse",
        "host=db password=hunter2 user=kim",
        "redis://:p@hunter2/x@127.0.0.1:6379",
    ],
)
def test_a_labelled_secret_is_masked(text):
    assert "hunter2" not in masked(text, {})


def test_ordinary_text_is_not_masked():
    text = "http://127.0.0.1:80/mcp: KeyError: 'key'; max_output_tokens=5 in /home/kim"
    assert masked(text, {"HOME": "/home/kim", "API_KEY": "5"}) == text


async def test_names_and_ids_that_look_like_paths_stay_inside_the_store(tmp_path):
    async def save(tool_context: ToolContext) -> None:
        for name in ("../../escaped", str(tmp_path / "escaped")):
            await tool_context.save_artifact(name, types.Part(text="Kept."))

    agent = task_agent(ScriptedModel(call("save"), finish(result="Done.")), tools=[save])
    async with connect(agent, store=tmp_path / "a/b/store", team_id="../../escaped") as client:
        artifacts = (await start(client))["artifacts"]
        assert [await client.read(each["uri"]) for each in artifacts] == [b"Kept."] * 2
        with pytest.raises(RefusedError, match="task_id"):
            await client.call("wait_task", task_id="../../escaped")
    assert not list(tmp_path.rglob("escaped*"))


@pytest.mark.parametrize("ending", ["-----END RSA PRIVATE KEY----- was refused", ""])
def test_a_private_key_is_masked_whole_even_if_it_is_cut_short(ending):
    text = f"bad key: -----BEGIN RSA PRIVATE KEY-----\nhunter2\nhunter2\n{ending}"
    assert masked(text, {}) == "bad key: ***" + " was refused" * bool(ending)
