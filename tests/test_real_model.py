"""Opt-in: a real model, through a real provider client and the real server. See docs/testing.md."""

import os

import pytest
from helpers import serve, write

TEAM = """
import os
from google.adk import Agent
from google.adk.integrations.openai import OpenAILlm
from pydantic import BaseModel

URL = os.environ["LOCAL_MODEL_URL"]

class Stay(BaseModel):
    city: str
    nights: int

root_agent = Agent(
    name="extractor",
    mode="task",
    model=OpenAILlm(model="local", base_url=URL, api_key="none", max_tokens=128),
    instruction="Call finish_task with the city and the number of nights that the user names.",
    generate_content_config={"temperature": 0},
    output_schema=Stay,
)
"""


@pytest.mark.real_model
async def test_a_real_model_completes_a_task(tmp_path):
    assert os.environ["LOCAL_MODEL_URL"].startswith("http://127.0.0.1:")
    async with serve(write(tmp_path / "team", {"agent.py": TEAM})) as client:
        started = await client.call(
            "request_task_extractor", goal="I will stay in Lisbon for 3 nights."
        )
        result = await client.settle(started)
    assert result["output"] == {"city": "Lisbon", "nights": 3}
