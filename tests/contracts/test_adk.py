"""What we lean on in ADK, tried on a bare Runner. After an upgrade, look here first."""

from contextlib import aclosing

import pytest
from google.adk import Agent, Event, Runner, Workflow
from google.adk.apps import App, ResumabilityConfig
from google.adk.events import RequestInput
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.sessions import InMemorySessionService
from google.adk.tools import get_user_choice, request_input
from google.adk.tools.set_model_response_tool import SetModelResponseTool
from google.adk.workflow import FunctionNode
from google.genai import types
from helpers import Bookings, coordinator, heard, single_turn_agent, task_agent, texts
from pydantic import BaseModel, Field

from teamport.adk import internals
from teamport.adk.events import user_message
from teamport.testing import ScriptedModel, call, finish


class Stay(BaseModel):
    nights: int = Field(gt=0, alias="nightCount")


class Bare:
    def __init__(self, root, *plugins):
        resumable = ResumabilityConfig(is_resumable=True)
        app = App(name="app", root_agent=root, plugins=list(plugins), resumability_config=resumable)
        self.runner = Runner(
            app=app, session_service=InMemorySessionService(), auto_create_session=True
        )

    def stream(self, text=None, **options):
        message = user_message(text) if text else None
        return self.runner.run_async(user_id="u", session_id="s", new_message=message, **options)

    async def run(self, text="Go.", **options):
        return [event async for event in self.stream(text, **options)]


def flow(*steps):
    return Workflow(name="flow", edges=[("START", *steps)])


def pauses(events):
    return [call for e in events if e.long_running_tool_ids for call in e.get_function_calls()]


async def test_a_task_agent_as_root_takes_its_answer_for_a_new_task():
    model = ScriptedModel("Which day?", finish(result="Done."))
    bare = Bare(task_agent(model))
    await bare.run("Book Oslo.")
    await bare.run("Monday")
    assert "Book Oslo." not in texts(model.requests[-1])


async def test_a_single_turn_agent_is_refused_as_root():
    with pytest.raises(ValueError, match="must have mode='chat' or 'task'"):
        await Bare(single_turn_agent(ScriptedModel())).run()


def test_a_clone_forgets_its_parent_and_so_its_model():
    worker = task_agent("")
    desk = Agent(name="desk", model=ScriptedModel(), sub_agents=[worker])
    assert worker.canonical_model is desk.model
    assert worker.clone().canonical_model is not desk.model


async def test_how_a_finish_is_rejected_and_accepted():
    model = ScriptedModel(finish(nightCount=0), finish(nightCount=1))
    events = await Bare(task_agent(model, output_schema=Stay)).run()
    rejected, accepted = (event for event in events if event.get_function_responses())
    error = rejected.get_function_responses()[0].response["error"]
    assert internals.summarise_rejection(error) == "nightCount: Input should be greater than 0"
    assert accepted.get_function_responses()[0].response == {
        "result": internals.FINISH_TASK_SUCCESS_RESULT
    }
    assert [internals.is_finish_task_terminal_fr(e) for e in (rejected, accepted)] == [False, True]
    assert accepted.output == {"nights": 1}  # By field name, so not fit for the wire.


def test_an_output_that_is_no_object_is_wrapped():
    assert [internals.get_output_wrapper_key(s) for s in (None, Stay, list[int])] == [
        None,
        None,
        "result",
    ]


def test_the_names_of_adks_own_tools():
    assert get_user_choice.name == internals.GET_USER_CHOICE
    assert request_input.name == internals.REQUEST_INPUT
    assert SetModelResponseTool(Stay).name == internals.SET_MODEL_RESPONSE
    desk = Agent(name="desk", tools=[flow(len)], sub_agents=[task_agent(""), single_turn_agent("")])
    node_tool, *delegations = desk.tools
    assert isinstance(node_tool, internals.NodeTool)
    assert {type(tool) for tool in delegations} == set(internals.DELEGATION_TOOLS)


async def test_how_a_tool_asks_for_approval():
    [asked] = pauses(await Bare(Bookings().agent).run())
    assert asked.name == internals.REQUEST_CONFIRMATION
    assert asked.args["originalFunctionCall"]["args"] == {"seat": "12A"}
    assert asked.args["toolConfirmation"]["hint"].startswith(
        "Please approve or reject the tool call"
    )


async def test_how_a_node_asks_for_approval_and_for_input():
    def pay(node_input: str): ...

    def ask():
        yield RequestInput(message="How many?", response_schema=int)

    node = FunctionNode(func=pay, require_confirmation=True, rerun_on_resume=True)
    [approval], [question] = [pauses(await Bare(flow(step)).run()) for step in (node, ask)]
    assert approval.name == question.name == internals.REQUEST_INPUT
    assert approval.id.startswith(internals.NODE_CONFIRMATION_ID_PREFIX)
    assert approval.args["payload"] == {"tool_name": "pay", "args": {"node_input": "Go."}}
    assert question.args["response_schema"] == {"type": "integer"}


async def test_an_empty_response_makes_no_event_and_a_cut_off_one_no_error():
    cut_off = LlmResponse(content=types.ModelContent("Whi"), finish_reason="MAX_TOKENS")
    bare = Bare(Agent(name="agent", model=ScriptedModel(LlmResponse(), cut_off)))
    assert not any(event.content or event.error_code for event in await bare.run())
    assert not any(event.error_code for event in await bare.run())


async def test_a_tool_waits_until_the_event_that_calls_it_has_been_taken():
    bookings = Bookings(needs_approval=False)
    async with aclosing(Bare(bookings.agent).stream("Go.")) as events:
        assert (await anext(events)).get_function_calls()
        assert bookings.made == []
        await anext(events)
        assert bookings.made == ["12A"]


async def test_a_resumed_workflow_takes_a_node_that_emitted_anything_for_finished():
    ran = []

    async def pay():
        ran.append("pay")
        yield Event(message="Paying...")
        yield "paid"

    bare = Bare(flow(pay))
    async with aclosing(bare.stream("Go.")) as events:
        checkpoint, _ = await anext(events), await anext(events)
    assert checkpoint.actions.agent_state["nodes"]["pay"]["status"] == internals.NODE_RUNNING
    resumed = await bare.run(None, invocation_id=checkpoint.invocation_id)
    assert (ran, [event.output for event in resumed if event.output]) == (["pay"], [])


async def test_after_tool_callback_fires_for_a_call_that_only_asked_for_approval():
    class Spy(BasePlugin):
        async def after_tool_callback(self, *, tool, tool_args, tool_context, result):
            asked.append(bool(tool_context.actions.requested_tool_confirmations))

    asked = []
    await Bare(
        task_agent(ScriptedModel(call("book", seat="1A")), tools=[Bookings().tool]), Spy("spy")
    ).run()
    assert asked == [True]


async def test_callbacks_are_called_by_keyword_or_else_by_position():
    callbacks = [lambda callback_context: None, lambda ctx: {}, lambda ctx: "not reached"]
    assert await internals.run_callbacks(callbacks, callback_context=None) == {}


def test_schema_helpers():
    assert internals.strip_code_fence("```json\n[1]\n```") == "[1]"
    assert [internals.is_type_schema(s) for s in (Stay, {}, types.Schema())] == [True, False, False]
    assert internals.schema_to_json_schema(types.Schema(type="STRING")) == {"type": "string"}
    internals.lowercase_schema_types(schema := {"properties": {"a": {"type": "STRING"}}})
    assert schema == {"properties": {"a": {"type": "string"}}}


def test_whom_an_agent_may_transfer_to():
    shy, peer = Agent(name="shy", disallow_transfer_to_parent=True), Agent(name="peer")
    Agent(name="desk", sub_agents=[shy, peer, task_agent("")])
    assert [[a.name for a in internals.transfer_targets(each)] for each in (shy, peer)] == [
        ["peer"],
        ["desk", "shy"],
    ]


def test_abort_events_answer_the_calls_that_are_open():
    asked = types.Part(function_call=types.FunctionCall(id="1", name="book"))
    events = [Event(author="desk", invocation_id="i", content=types.ModelContent([asked]))]
    [closing] = internals.build_abort_events(
        events, invocation_id="i", root_agent_name="desk", branch=None
    )
    assert closing.get_function_responses()[0].id == "1"


async def test_a_plugin_gets_a_copy_of_a_task_agent_which_it_can_make_give_up():
    class Denier(BasePlugin):
        async def before_agent_callback(self, *, agent, callback_context):
            if agent.name == "worker":
                assert callback_context.branch == f"worker@{callback_context.isolation_scope}"
                internals.make_it_give_up(agent, "No.")

    worker = task_agent(ScriptedModel(), output_schema=list[int])
    assert heard(await Bare(coordinator(worker, request="Go."), Denier("denier")).run()) == {
        "error": "No."
    }
    assert worker.output_schema == list[int]


def test_copies_share_our_finish_task_which_declares_what_adks_does():
    worker = task_agent("", output_schema=Stay, sub_agents=[single_turn_agent("")])
    internals.quicken_finish_task(ours := worker.clone())
    quick, delegation = (copy := ours.clone().clone()).tools
    assert quick is ours.tools[0]
    assert delegation.agent is copy.sub_agents[0]
    assert (
        quick._get_declaration() == quick._get_declaration() == worker.tools[0]._get_declaration()
    )


def test_a_function_node_holds_its_function():
    def pay() -> None: ...

    assert internals.function_of(FunctionNode(func=pay)) is pay
