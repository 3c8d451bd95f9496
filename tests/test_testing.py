"""`teamport.testing` tells its user when a script and a team disagree."""

import pytest
from helpers import start, task_agent

from teamport.testing import ScriptedModel, connect, finish


async def run(model, agent):
    with model.standing_in(agent):
        async with connect(agent) as client:
            await start(client)


async def test_an_unused_step_fails_the_test_and_the_model_is_put_back():
    agent = task_agent("gemini-3.5-flash")
    with pytest.raises(AssertionError, match=r"unused steps: \['Extra.'\]"):
        await run(ScriptedModel(finish(result="Done."), "Extra."), agent)
    assert agent.model == "gemini-3.5-flash"


async def test_a_call_past_the_script_fails_the_test():
    with pytest.raises(AssertionError, match="no step left for: worker"):
        await run(ScriptedModel(), task_agent(""))


async def test_an_error_in_the_block_comes_out_as_itself():
    with pytest.raises(ZeroDivisionError):
        async with connect(task_agent("")):
            raise ZeroDivisionError


def test_a_script_refuses_to_stand_in_for_a_path():
    with pytest.raises(TypeError, match="not a str"), ScriptedModel().standing_in("my/team"):
        pass
