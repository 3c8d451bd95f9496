from google.adk import Agent
from google.adk.tools import FunctionTool
from pydantic import BaseModel


class Stay(BaseModel):
    city: str
    nights: int


class Reservation(BaseModel):
    hotel: str
    total_eur: int


def reserve(hotel: str, nights: int) -> dict:
    """Reserve a room."""
    return {"total_eur": 90 * nights}


room_booker = Agent(
    name="room_booker",
    mode="task",
    description="Reserves a hotel room.",
    instruction="Ask which hotel the guest wants, then reserve it.",
    input_schema=Stay,
    output_schema=Reservation,
    tools=[FunctionTool(reserve, require_confirmation=True)],
)
translator = Agent(name="translator", mode="single_turn", description="Translates into English.")
root_agent = Agent(
    name="desk",
    model="gemini-3.5-flash",
    description="Helps a hotel's guests.",
    sub_agents=[room_booker, translator],
)
