from pathlib import Path

from google.adk import Agent
from google.adk.apps import App

from teamport import Handoff, Handoffs, mount

hotel = Path(__file__).parent / "hotel.py"
booker = mount(hotel, "request_task_room_booker")  # a task agent named room_booker
root_agent = Agent(
    name="front_desk", model="gemini-3.5-flash", description="Greets guests.", sub_agents=[booker]
)


def is_signed_in(context, input_text: str) -> bool:
    return "user:guest" in context.state


handoffs = Handoffs(
    Handoff(source=root_agent, target=booker, description="Rooms.", condition=is_signed_in),
)
handoffs.subscribe(lambda event: print(event.source, event.target, event.allowed))
app = App(name="front_desk", root_agent=root_agent, plugins=[handoffs])
