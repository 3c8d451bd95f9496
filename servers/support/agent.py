"""A support desk: a router, two isolated specialists, and a chain of peers for faults.

Set TEAM_MODEL to choose the model.
"""

import os
import re

from google.adk import Agent
from google.adk.apps import App

from teamport import Handoff, HandoffData, Handoffs

from .records import look_up_invoices, search_known_faults

CARD_NUMBER = re.compile(r"\b\d(?:[ -]?\d){12,18}\b")

# With both flags a specialist cannot transfer, and the router takes the next message.
ISOLATED = {"disallow_transfer_to_parent": True, "disallow_transfer_to_peers": True}


def hide_card_numbers(data: HandoffData) -> HandoffData:
    data.input_text = CARD_NUMBER.sub("[card]", data.input_text)
    for part in (part for content in data.history for part in content.parts or ()):
        part.text = part.text and CARD_NUMBER.sub("[card]", part.text)
    return data


billing = Agent(
    name="billing",
    description="Explains invoices.",
    instruction="Answer from look_up_invoices alone. Ask for the account number if you lack it.",
    tools=[look_up_invoices],
    **ISOLATED,
)
technical = Agent(
    name="technical",
    description="Answers a quick technical question.",
    instruction="Answer from search_known_faults alone.",
    tools=[search_known_faults],
    **ISOLATED,
)
intake = Agent(
    name="intake",
    description="Takes the details of a fault that needs looking into.",
    instruction="Find out the device, the symptom and when it began. Then transfer to diagnosis.",
)
diagnosis = Agent(
    name="diagnosis",
    description="Finds a fault's cause, once intake has its details.",
    instruction="Find the cause with search_known_faults. Then transfer to resolution.",
    tools=[search_known_faults],
)
resolution = Agent(
    name="resolution",
    description="Takes the customer through the fix for a diagnosed fault.",
    instruction="Give the fix a step at a time. Once it works, transfer to support.",
)

root_agent = Agent(
    name="support",
    model=os.environ.get("TEAM_MODEL", Agent.DEFAULT_MODEL),
    description="Customer support for a broadband provider.",
    instruction="Transfer the customer to the right specialist. Answer nothing yourself.",
    sub_agents=[billing, technical, intake, diagnosis, resolution],
)

handoffs = Handoffs(
    Handoff(source=root_agent, target=billing, description="Charges, refunds and due dates."),
    # A filter belongs to one edge, so every way into the technical agents has it.
    *(
        Handoff(source=source, target=target, input_filter=hide_card_numbers)
        for source in (root_agent, intake, diagnosis, resolution)
        for target in (technical, intake, diagnosis, resolution)
        if source is not target
    ),
)

app = App(name="support", root_agent=root_agent, plugins=[handoffs])
