"""A research workflow: plan the questions, find evidence in a library, write it up.

This is plain ADK, with nothing of teamport in it. Set TEAM_MODEL to choose the model.
"""

import os

from google.adk import Agent, Workflow
from pydantic import BaseModel, Field, model_validator

from .library import NOTES, read_note, search_library

MODEL = os.environ.get("TEAM_MODEL", Agent.DEFAULT_MODEL)


class Brief(BaseModel):
    topic: str = Field(description="What to find out about the town of Eastmere's transport.")
    audience: str = Field("residents", description="Who will read the report.")


class Plan(Brief):
    questions: list[str] = Field(min_length=1, max_length=4)


class Finding(BaseModel):
    claim: str
    note: str = Field(description="The id of the note that supports the claim.")
    quote: str = Field(min_length=10, description="Words copied exactly from that note.")

    @model_validator(mode="after")
    def quote_is_real(self) -> "Finding":
        # A made-up source goes back to the researcher, with this message.
        if " ".join(self.quote.split()) not in NOTES.get(self.note, ""):
            raise ValueError(f"the note '{self.note}' does not contain this quote")
        return self


class Findings(Brief):
    findings: list[Finding]
    unanswered: list[str] = Field([], description="Questions that the library does not answer.")


class Report(BaseModel):
    title: str
    text: str = Field(description="The report, in Markdown, citing notes as [id].")
    sources: list[str] = Field(description="The ids of the notes that it cites.")


planner = Agent(
    name="planner",
    model=MODEL,
    instruction="Break the topic into at most four questions that a search could answer.",
    output_schema=Plan,
)

researcher = Agent(
    name="researcher",
    mode="task",
    model=MODEL,
    instruction="""\
Answer each question from the library: search_library, then read_note. If the topic could mean
different things, ask the user which. Finish with findings that quote the notes exactly.""",
    output_schema=Findings,
    tools=[search_library, read_note],
)

writer = Agent(
    name="writer",
    model=MODEL,
    instruction="Write a short report for the audience from the findings alone, and name the gaps.",
    output_schema=Report,
)

root_agent = Workflow(
    name="research",
    description="Researches a topic in the transport library of Eastmere, a fictional town, "
    "and writes a report with sources.",
    input_schema=Brief,
    output_schema=Report,
    edges=[("START", planner, researcher, writer)],
)
