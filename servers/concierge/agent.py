"""A concierge that puts the travel team's agents, which run in another process, on its own team.

Set TEAM_MODEL to choose the model, for both teams.
"""

import os
from pathlib import Path

from google.adk import Agent

from teamport import mount

HERE = Path(__file__).parent
TRAVEL = HERE.parent / "travel"
# With the contracts pinned, the travel team starts at the first call rather than at import.
PIN = HERE / "travel.pin.json"

root_agent = Agent(
    name="concierge",
    model=os.environ.get("TEAM_MODEL", Agent.DEFAULT_MODEL),
    description="A hotel concierge, who also arranges onward travel.",
    instruction="Help the guest. Use trip_weather for weather, and trip_booker to book a flight.",
    sub_agents=[
        mount(TRAVEL, "weather_checker", name="trip_weather", pin=PIN),
        mount(TRAVEL, "request_task_flight_booker", name="trip_booker", pin=PIN),
    ],
)
