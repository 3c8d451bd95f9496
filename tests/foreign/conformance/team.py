"""The tools that the conformance suite calls by name, each as an ordinary agent."""

import asyncio
import json
from base64 import b64decode
from typing import Literal

from google.adk import Agent
from google.adk.tools import request_input
from google.genai import types
from pydantic import BaseModel, Field, create_model

from teamport.testing import ScriptedModel, call

PIXEL = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)
PAST_THE_WAIT = 2
"""Seconds. The server's --wait is shorter, so that the call returns a task handle."""


def agent(name, /, *calls, **arguments):
    """Its model makes these calls, one a turn, and then says what it got."""

    def script(request):
        parts = [part for content in request.contents for part in content.parts]
        results = [part.function_response.response for part in parts if part.function_response]
        if len(results) == len(calls):
            return f"Done: {json.dumps(results)}"
        step = calls[len(results)]
        return step(json.loads(parts[0].text)) if callable(step) else step

    return Agent(
        name=name,
        mode="single_turn",
        description=f"The suite's {name}.",
        model=ScriptedModel.always(script),
        input_schema=create_model("Arguments", **arguments),
        tools=[request_input, save, work],
    )


async def save(name: str, mime_type: str, tool_context) -> dict:
    await tool_context.save_artifact(name, types.Part.from_bytes(data=PIXEL, mime_type=mime_type))
    return {}


async def work(seconds: float) -> dict:
    await asyncio.sleep(seconds)
    return {}


def ask(model=None, **fields):
    model = model or create_model("Answer", **fields)
    schema = model if isinstance(model, dict) else model.model_json_schema()
    return call("adk_request_input", message="Please fill this in.", response_schema=schema)


def compute(arguments):
    return call("work", seconds=arguments["seconds"] and arguments["seconds"] + PAST_THE_WAIT)


def fail(arguments):
    raise RuntimeError("As the scenario asks.")


class Address(BaseModel):
    street: str
    city: str


class Defaults(BaseModel):
    name: str = "John Doe"
    age: int = 30
    score: float = 95.5
    status: Literal["active", "inactive", "pending"] = "active"
    verified: bool = True


OPTIONS = ["option1", "option2", "option3"]
TITLED = [{"const": f"value{n}", "title": f"Value {n}"} for n in (1, 2, 3)]
ENUMS = {
    "untitledSingle": {"type": "string", "enum": OPTIONS},
    "titledSingle": {"type": "string", "oneOf": TITLED},
    "legacyEnum": {"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": OPTIONS},
    "untitledMulti": {"type": "array", "items": {"type": "string", "enum": OPTIONS}},
    "titledMulti": {"type": "array", "items": {"anyOf": TITLED}},
}

picture = call("save", name="pixel.png", mime_type="image/png")
briefly, slowly = call("work", seconds=0), call("work", seconds=PAST_THE_WAIT)
region = (str, Field(json_schema_extra={"x-mcp-header": "Region"}))

root_agent = Agent(
    name="suite",
    model=ScriptedModel.always("Hello."),
    sub_agents=[
        agent("test_simple_text"),
        agent("test_image_content", picture),
        agent("test_audio_content", call("save", name="beep.wav", mime_type="audio/wav")),
        agent("test_embedded_resource", call("save", name="data", mime_type="text/plain")),
        agent("test_multiple_content_types", picture),
        agent("test_error_handling", fail),
        agent("test_tool_with_progress", briefly, briefly, briefly),
        agent("test_logging_tool", briefly),
        agent("test_reconnection", briefly),
        agent("json_schema_2020_12_tool", name=str, address=Address),
        agent("test_custom_headers", region=region),
        agent("test_elicitation", ask(username=str, email=str), message=str),
        agent("test_elicitation_sep1034_defaults", ask(Defaults)),
        agent("test_elicitation_sep1330_enums", ask({"type": "object", "properties": ENUMS})),
        agent("test_streaming_elicitation", ask(name=str)),
        agent("test_input_required_result_elicitation", ask(name=str)),
        agent("test_input_required_result_request_state", ask(ok=bool)),
        agent("test_input_required_result_multi_round", ask(name=str), ask(color=str)),
        agent("test_input_required_result_tampered_state", ask(ok=bool)),
        agent("test_input_required_result_capabilities", ask(name=str)),
        agent("greet", name=str),
        agent("slow_compute", compute, seconds=float, label=(str, "")),
        agent("failing_job", slowly, fail),
        agent("confirm_delete", slowly, ask(confirm=bool), filename=str),
        agent("multi_input", slowly, [ask(name=str), ask(confirm=bool)]),
        agent("test_tool_with_task", ask(name=str), slowly),
    ],
)
