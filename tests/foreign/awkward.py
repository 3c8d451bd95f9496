"""A team whose schemas hold everything that hosts are known to trip on."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal

from google.adk import Agent
from pydantic import BaseModel, Field, RootModel, computed_field
from typing_extensions import TypedDict


class Colour(Enum):
    RED = "Red"
    GREEN = "Green"


class Folder(BaseModel):
    name: str
    folders: list["Folder"] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: list[str] = []


@dataclass
class Size:
    width: float


class Labels(TypedDict):
    main: str


class Awkward(BaseModel):
    title: str
    type: Colour = Colour.RED
    default: int = 5
    limit: int | None = 5
    note: str | None = None
    point: tuple[int, int] = (0, 0)
    pair: tuple[str, int] | None = None
    folder: Folder | None = None
    pet: Annotated[Cat | Dog, Field(discriminator="kind")] | None = None
    code: str = Field("A1", pattern=r"^[A-Z][0-9]{1,3}$")
    word: str = Field("é", pattern=r"(?i)^\p{L}+$")
    day: date | None = None
    price: Decimal = Field(Decimal(1), alias="priceEur")
    tags: set[str] = set()
    scores: dict[str, float] = {}
    size: Size | None = None
    labels: Labels | None = None
    extras: dict[str, Any] = {}
    anything: Any = None
    things: list[Any] = []


class Stamped(Awkward):
    at: datetime
    count: int = None

    @computed_field
    def shout(self) -> str:
        return self.title.upper()


def agent(name, takes, gives):
    return Agent(
        name=name,
        mode="single_turn",
        description="Awkward.",
        input_schema=takes,
        output_schema=gives,
    )


root_agent = Agent(
    name="awkward",
    description="Awkward.",
    sub_agents=[
        agent("everything", Awkward, Stamped),
        agent("a_list", RootModel[list[Folder]], list[Folder]),
        agent("a_union", RootModel[Cat | Dog], dict[str, int]),
        agent("a_number", RootModel[int], {"type": ["array", "null"]}),
    ],
)
