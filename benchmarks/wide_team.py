"""Teams with an agent for each feature, and `crowd_N`, a team of N agents."""

import asyncio
import json

from google.adk import Agent, Context, Workflow
from google.adk.apps import App
from google.adk.models import BaseLlm
from google.adk.models.llm_response import LlmResponse
from google.adk.tools import FunctionTool
from google.genai import types
from pydantic import BaseModel

from teamport import Handoff, Handoffs

call = types.Part.from_function_call


class Row(BaseModel):
    id: int
    label: str
    price: float
    tags: list[str]


class Sheet(BaseModel):
    note: str = ""
    rows: list[Row] = []


def look_up() -> str:
    return "Found."


async def save(tool_context: Context) -> str:
    note = json.loads(tool_context.user_content.parts[0].text)["note"]
    await tool_context.save_artifact("note.txt", types.Part(text=note))
    return "Saved."


def passed_on(node_input: str) -> str:
    return node_input


class Model(BaseLlm):
    """Uses its agent's one tool or asks its one question, then gives back what it was given."""

    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        await asyncio.sleep(0)
        yield LlmResponse(
            content=types.ModelContent([self._reply(llm_request)]),
            usage_metadata=types.GenerateContentResponseUsageMetadata(prompt_token_count=0),
        )

    def _reply(self, request):
        agent, contents = request.config.labels["adk_agent_name"], request.contents
        if agent in ("desk", "talker"):
            return types.Part(text=contents[-1].parts[0].text)
        if "finish_task" not in request.tools_dict:
            return types.Part(text=contents[0].parts[0].text)
        if len(contents) > 1:
            return call(name="finish_task", args=json.loads(contents[0].parts[0].text))
        if tools := request.tools_dict.keys() - {"finish_task"}:
            return call(name=tools.pop(), args={})
        return types.Part(text="Go on?")


def agent(name, mode, *tools):
    schemas = {"input_schema": Sheet, "output_schema": Sheet}
    return Agent(
        name=name, mode=mode, description="Echoes.", model=Model(), tools=list(tools), **schemas
    )


staff = [
    agent("echo", "single_turn"),
    agent("guarded", "single_turn"),
    agent("finder", "task", look_up),
    agent("asker", "task"),
    agent("careful", "task", FunctionTool(look_up, require_confirmation=True)),
    agent("filer", "task", save),
]
rule = Handoff(source="desk", target="guarded", input_filter=lambda data: data)
root = Agent(name="desk", model=Model(), sub_agents=staff)
desk = App(name="desk", root_agent=root, plugins=[Handoffs(rule)])
talker = Agent(name="talker", model=Model())
flow = Workflow(name="flow", edges=[("START", passed_on)])


def __getattr__(name):
    if not name.startswith("crowd_"):
        raise AttributeError(name)
    numbers = range(int(name.removeprefix("crowd_")))
    crowd = [agent(f"echo{number or ''}", "single_turn") for number in numbers]
    return Agent(name="desk", description="Chats.", model=Model(), sub_agents=crowd)
