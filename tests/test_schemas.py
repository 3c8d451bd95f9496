"""Schemas that every host takes, and arguments as hosts' models really send them."""

import json
from dataclasses import make_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal
from uuid import UUID

import jsonschema
import pytest
from foreign.awkward import Awkward, Colour, Stamped, root_agent
from helpers import single_turn_agent, texts
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import Field, TypeAdapter, create_model
from typing_extensions import TypedDict

from teamport import RefusedError, TeamServer
from teamport.core.arguments import Parameters
from teamport.core.portable import portable_input, portable_output
from teamport.core.shapes import SchemaShape, TypeShape
from teamport.testing import ScriptedModel, connect

KEYWORDS = {
    *("type", "description", "default", "enum", "anyOf", "pattern"),
    *("properties", "required", "additionalProperties", "items"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems"),
}


def assert_portable(schema):
    assert schema.keys() <= KEYWORDS
    assert schema.keys() - {"description", "default"}
    assert isinstance(schema.get("type", ""), str)
    assert (schema.get("type") == "array") == isinstance(schema.get("items"), dict)
    inner = [schema[key] for key in ("items", "additionalProperties") if key in schema]
    for each in (*inner, *schema.get("anyOf", ()), *schema.get("properties", {}).values()):
        assert_portable(each)


def published(name):
    return next(tool for tool in TeamServer(root_agent).tools() if tool["name"] == name)


def test_every_published_schema_is_portable_and_has_a_plain_object_at_its_root():
    for tool in TeamServer(root_agent, approvals="host").tools():
        for schema in tool["inputSchema"], tool["outputSchema"]:
            assert_portable(schema)
            assert (schema["type"], "anyOf" in schema) == ("object", False)
    assert [published(name)["inputSchema"]["required"] for name in ("a_list", "a_union")] == [
        ["input"]
    ] * 2


def test_how_awkward_inputs_are_published():
    schema = published("everything")["inputSchema"]
    fields = schema["properties"]
    assert (list(fields)[:3], schema["required"]) == (["title", "type", "default"], ["title"])
    assert fields["note"] == {"type": "string"}
    assert fields["limit"] == {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": 5}
    assert fields["point"]["items"] == {"type": "integer"}
    assert fields["day"] == {"type": "string", "description": "Format: YYYY-MM-DD."}
    assert fields["code"]["pattern"] == "^[A-Z][0-9]{1,3}$"
    assert "pattern" not in fields["word"]
    deeper = fields["folder"]["properties"]["folders"]["items"]
    assert deeper == {"type": "object", "description": "An object with: name, folders."}


def test_models_that_share_models_are_not_written_out_without_end():
    model = create_model("Leaf", value=int)
    for level in range(20):
        model = create_model(f"Level{level}", left=model, right=model)
    assert len(json.dumps(Parameters(TypeShape(model)).schema)) < 30_000


def test_a_draft_7_schema_is_rewritten_too():
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "definitions": {"a/b": {"type": ["string", "null"], "format": "uri"}},
        "properties": {"link": {"$ref": "#/definitions/a~1b"}, "self": {"$ref": "#"}, "any": True},
        "oneOf": [{"properties": {"pair": {"type": "array", "items": [{"type": "integer"}]}}}],
    }
    assert_portable(plain := portable_input(schema))
    assert list(plain["properties"]) == ["pair", "link", "self", "any"]
    assert Parameters(SchemaShape(schema)).decode({"self": "{}"}, tool="t") == {"self": {}}


async def test_an_output_is_described_as_it_is_sent_and_no_zone_is_invented():
    reply = {"title": "hi", "at": "2027-01-02T03:04:05", "priceEur": "1.50"}
    async with connect(single_turn_agent(ScriptedModel(reply), output_schema=Stamped)) as client:
        output = (await client.call("helper", request="Go."))[
            "output"
        ]  # The SDK checks the schema.
        [tool, *_] = (await client.mcp.list_tools()).tools
    assert (output["at"], output["priceEur"], output["shout"], output["count"]) == (
        reply["at"],
        "1.50",
        "HI",
        None,
    )
    assert list(tool.output_schema["properties"]["output"]["properties"]) == list(output)


async def received(**arguments):
    model = ScriptedModel("Ok.")
    async with connect(single_turn_agent(model, input_schema=Awkward)) as client:
        await client.call("helper", **{"title": "t"} | arguments)
    return json.loads(texts(model.requests[0])[0])


@pytest.mark.parametrize(
    ("field", "sent", "meant"),
    [
        ("point", "[1, 2]", [1, 2]),
        ("size", '{"width": "2.5"}', {"width": 2.5}),
        (
            "folder",
            {"name": "[]", "folders": '[{"name": "a"}]'},
            {"name": "[]", "folders": [{"name": "a", "folders": []}]},
        ),
        ("title", '{"a": 1}', '{"a": 1}'),
        ("note", "null", "null"),
        ("anything", "[1]", "[1]"),
        ("default", None, 5),
        ("default", 0, 0),
        ("limit", None, None),
        ("note", None, None),
        ("type", "GREEN", "Green"),
        ("pet", {"kind": "Dog", "tricks": '["sit"]'}, {"kind": "dog", "tricks": ["sit"]}),
        ("word", "Ångström", "Ångström"),
    ],
)
async def test_an_argument_with_one_meaning_is_taken(field, sent, meant):
    assert (await received(**{field: sent}))[field] == meant


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"day": "03/04/2027"}, "day: write it as YYYY-MM-DD"),
        ({"day": 86400}, "day: write it as YYYY-MM-DD"),
        ({"day": "86400"}, "day: write it as YYYY-MM-DD"),
        ({"default": True}, "default: write it as a number"),
        ({"point": [1, True]}, "point.1: write it as a number"),
        ({"tags": "a, b"}, "tags: Input should be a valid array"),
        ({"title": None}, "title: Input should be a valid string"),
        ({"type": "Blue"}, "type: Input should be 'Red' or 'Green'"),
        ({"word": "a1"}, "word: String should match pattern"),
        (
            {"folder": {"name": "a", "folders": [{"name": "b", "folders": [{}]}]}},
            "folder.folders.0.folders.0.name: Field",
        ),
    ],
)
async def test_any_other_is_refused_with_its_path_and_the_form_wanted(arguments, message):
    with pytest.raises(RefusedError, match=message):
        await received(**arguments)


def test_a_letter_case_that_fits_two_members_is_not_guessed():
    parameters = Parameters(TypeShape(create_model("Units", unit=Literal["mb", "MB"])))
    assert parameters.decode({"unit": "Mb"}, tool="t") == {"unit": "Mb"}


# Each of these is a type, and a strategy for its values.
Level = Enum("Level", {"LOW": 1, "HIGH": 2})
LEAVES = [
    (int, st.integers()),
    (float, st.floats(allow_nan=False, allow_infinity=False)),
    (bool, st.booleans()),
    (str, st.text() | st.sampled_from(["null", "[1]", "{}", "5", "true"])),
    (date, st.dates()),
    (datetime, st.datetimes()),
    (time, st.times()),
    (timedelta, st.timedeltas(timedelta(days=-999), timedelta(days=999))),
    (UUID, st.uuids()),
    (Decimal, st.decimals(allow_nan=False, allow_infinity=False)),
    (Colour, st.sampled_from(Colour)),
    (Level, st.sampled_from(Level)),
    (Literal["a", "A", 3], st.sampled_from(["a", "A", 3])),
    (Annotated[int, Field(gt=0, le=9)], st.integers(1, 9)),
    (Annotated[str, Field(pattern=r"^\w{2}$")], st.text("aé7", min_size=2, max_size=2)),
]
NAMES = st.sampled_from(["title", "type", "default", "properties", "items", "input", "format", "x"])


@st.composite
def records(draw, inner):
    fields = draw(st.dictionaries(NAMES, inner, min_size=1, max_size=4))
    values = st.fixed_dictionaries({name: strategy for name, (_, strategy) in fields.items()})
    types = {name: kind for name, (kind, _) in fields.items()}
    name = f"Record{draw(st.integers(0, 999))}"
    match draw(st.sampled_from(["model", "aliased model", "dataclass", "typed dict"])):
        case "dataclass":
            made = make_dataclass(name, types.items())
        case "typed dict":
            return TypedDict(name, types), values
        case style:
            config = (
                {"alias_generator": str.upper, "validate_by_name": True} if "alias" in style else {}
            )
            optional = draw(st.sets(st.sampled_from(sorted(types))))
            defined = {
                n: (kind | None, None) if n in optional else (kind, ...)
                for n, kind in types.items()
            }
            made = create_model(name, __config__=config, **defined)
    return made, values.map(lambda chosen: made(**chosen))


def containers(inner):
    return (
        records(inner)
        | inner.map(lambda t: (list[t[0]], st.lists(t[1], max_size=2)))
        | inner.map(lambda t: (dict[str, t[0]], st.dictionaries(NAMES, t[1], max_size=2)))
        | inner.map(lambda t: (t[0] | None, st.none() | t[1]))
        | st.tuples(inner, inner).map(
            lambda t: (tuple[t[0][0], t[1][0]], st.tuples(t[0][1], t[1][1]))
        )
        | inner.map(
            lambda t: (t[0] | list[bool], t[1] | st.lists(st.booleans(), min_size=1, max_size=2))
        )
    )


def as_the_schema_allows(value, schema):
    """Leave out a null wherever the published schema says it by absence."""
    if isinstance(value, dict | list) and "anyOf" in schema:
        forms = [as_the_schema_allows(value, option) for option in schema["anyOf"]]
        return next(
            (f for f in forms if jsonschema.Draft202012Validator(schema).is_valid(f)), value
        )
    if isinstance(value, list):
        return [as_the_schema_allows(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    fields, others = schema.get("properties", {}), schema.get("additionalProperties", {})
    return {
        name: as_the_schema_allows(item, fields.get(name, others))
        for name, item in value.items()
        if item is not None or name not in fields or name in schema.get("required", ())
    }


@settings(
    derandomize=True,
    max_examples=400,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.recursive(st.sampled_from(LEAVES), containers, max_leaves=6), st.data())
def test_any_valid_value_can_be_sent_and_comes_back_as_its_own_dump(typed, data):
    annotation, values = typed
    adapter, shape = TypeAdapter(annotation), TypeShape(annotation)
    dump = adapter.dump_python(data.draw(values), mode="json", by_alias=True)
    parameters, output_schema = Parameters(shape), portable_output(shape.emits)
    assert_portable(parameters.schema)
    assert_portable(output_schema)

    arguments = as_the_schema_allows(parameters.wrap(dump), parameters.schema)
    jsonschema.validate(arguments, parameters.schema)
    assert parameters.parse(parameters.decode(arguments, tool="t"), tool="t") == dump

    assert shape.conform_json(json.dumps(dump)) == dump
    jsonschema.validate(dump, output_schema)
