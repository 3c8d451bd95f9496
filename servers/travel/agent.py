"""A travel desk: a coordinator, a weather specialist and a booking agent.

This is plain ADK, with nothing of teamport in it. Set TEAM_MODEL to choose the model.
"""

import os
from datetime import date

from google.adk import Agent
from google.adk.tools import FunctionTool
from pydantic import BaseModel, Field

from .flights import book_flight, search_flights
from .weather import look_up_climate


class WeatherQuery(BaseModel):
    city: str = Field(description="The city, in English.")
    day: date = Field(description="The day of the visit, as YYYY-MM-DD.")


class Weather(BaseModel):
    known: bool = Field(description="False if there is no data for the city.")
    high_celsius: int | None = Field(None, description="A typical day's high.")
    low_celsius: int | None = Field(None, description="A typical night's low.")
    advice: str = Field(description="What to pack, or which cities have data.")


class Trip(BaseModel):
    origin: str = Field(description="The city to leave from.")
    destination: str = Field(description="The city to fly to.")
    day: date = Field(description="The day of the flight, as YYYY-MM-DD.")
    passenger: str | None = Field(None, description="The name for the ticket, if known.")


class Ticket(BaseModel):
    reference: str = Field(pattern="^[A-Z0-9]{6}$", description="The booking reference.")
    flight: str
    day: date
    departs: str = Field(description="Local time, as HH:MM.")
    passenger: str
    price_eur: int


class Booking(BaseModel):
    booked: bool = Field(description="False if no flight fitted, or the traveller said no.")
    summary: str = Field(description="What happened, in a sentence.")
    ticket: Ticket | None = None


weather_checker = Agent(
    name="weather_checker",
    mode="single_turn",
    description="Gives the typical weather in a city on a day, and what to pack.",
    instruction="Call look_up_climate, and report only what it returns.",
    input_schema=WeatherQuery,
    output_schema=Weather,
    tools=[look_up_climate],
)

flight_booker = Agent(
    name="flight_booker",
    mode="task",
    description="Books a one-way flight. Asks which one, and needs approval before it books.",
    instruction="""\
1. Call search_flights.
2. Show the traveller the flights, and ask which one they want. Ask for the passenger's name too,
   if you do not have it.
3. Call book_flight. The traveller is asked to approve it; if they refuse, do not try again.
4. Finish with the ticket that book_flight returned, or with booked=false and the reason.""",
    input_schema=Trip,
    output_schema=Booking,
    tools=[search_flights, FunctionTool(book_flight, require_confirmation=True)],
)

root_agent = Agent(
    name="travel_desk",
    model=os.environ.get("TEAM_MODEL", Agent.DEFAULT_MODEL),
    description="Plans trips: checks the weather and books flights.",
    instruction="Help plan the trip. Use weather_checker for weather, and flight_booker to book.",
    sub_agents=[weather_checker, flight_booker],
)
