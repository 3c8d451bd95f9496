from hotel import root_agent

from teamport.testing import ScriptedModel, call, connect, finish


async def test_a_room_is_reserved_after_a_question_and_an_approval():
    model = ScriptedModel(
        "Which hotel?",
        call("reserve", hotel="Tejo", nights=2),
        finish(hotel="Tejo", total_eur=180),
    )
    with model.standing_in(root_agent):
        async with connect(root_agent) as client:
            result = await client.call("request_task_room_booker", city="Lisbon", nights=2)
            assert result["question"]["message"] == "Which hotel?"

            result = await client.answer(result, "Tejo")
            assert result["question"]["action"] == 'reserve({"hotel":"Tejo","nights":2})'

            result = await client.approve(result)
            assert result["output"] == {"hotel": "Tejo", "total_eur": 180}
