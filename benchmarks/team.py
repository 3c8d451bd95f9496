"""The team that both servers serve. As a script, it serves itself with ADK's `to_mcp_server`."""

import asyncio
import json
import os
import time

from google.adk import Agent
from google.adk.models import BaseLlm
from google.adk.models.llm_response import LlmResponse
from google.genai import types
from pydantic import BaseModel

MODEL_SECONDS = float(os.environ.get("MODEL_SECONDS", 0))
TOOL_CALLS = int(os.environ.get("TOOL_CALLS", 1))
time.sleep(float(os.environ.get("IMPORT_SECONDS", 0)))


class Order(BaseModel):
    city: str
    note: str = ""


class Receipt(BaseModel):
    city: str
    price: int
    note: str = ""


def quote(city: str) -> dict:
    """Price a trip to a city."""
    return {"price": 10 * len(city)}


class Model(BaseLlm):
    """Takes the fewest calls that each agent can: it never asks, errs or chats."""

    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        if MODEL_SECONDS:
            await asyncio.sleep(MODEL_SECONDS)
        yield LlmResponse(
            content=types.Content(role="model", parts=[self._reply(llm_request)]),
            usage_metadata=types.GenerateContentResponseUsageMetadata(prompt_token_count=0),
        )

    def _reply(self, request):
        agent, last = request.config.labels["adk_agent_name"], request.contents[-1].parts[0]
        call = types.Part.from_function_call
        if agent == "desk":
            if last.function_response:
                return types.Part(text=json.dumps(last.function_response.response))
            specialist, order = json.loads(last.text)
            return call(name=specialist, args=order)
        order = json.loads(request.contents[0].parts[0].text)
        if agent == "pricer":
            return types.Part(text=json.dumps(order | {"price": 40}))
        if len(request.contents) > 2 * TOOL_CALLS:
            return call(name="finish_task", args=order | last.function_response.response)
        return call(name="quote", args={"city": order["city"]})


def specialist(name, mode, **fields):
    return Agent(
        name=name, mode=mode, model=Model(), input_schema=Order, output_schema=Receipt, **fields
    )


root_agent = Agent(
    name="desk",
    model=Model(),
    sub_agents=[specialist("pricer", "single_turn"), specialist("booker", "task", tools=[quote])],
)

if __name__ == "__main__":
    import logging

    from google.adk.tools.mcp_tool import to_mcp_server

    logging.disable(logging.WARNING)  # It would log each call, and teamport does not.
    to_mcp_server(root_agent).run()
