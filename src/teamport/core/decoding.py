"""Reads arguments as hosts' models really send them. It changes only what has one meaning."""

import re
from contextlib import suppress
from typing import Any, cast

from pydantic_core import from_json

from teamport.core.errors import MismatchError
from teamport.core.portable import item_schemas, members_of
from teamport.core.shapes import FORMS, JsonObject, branches

_TYPES: dict[type, tuple[str, ...]] = {
    dict: ("object",),
    list: ("array",),
    str: ("string",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("integer", "number"),
    type(None): ("null",),
}
_NUMBER = re.compile(r"\s*-?\d+(\.\d+)?\s*")


def decode(value: Any, schema: JsonObject | bool, root: JsonObject, path: str = "") -> Any:
    """Raises `MismatchError` for what a validator would take, but might misread."""
    options = [branch for branch, _ in branches(schema, root)]
    fitting = _fitting(value, options)
    if isinstance(value, str) and not fitting:
        with suppress(ValueError):
            if fitting := _fitting(parsed := from_json(value, allow_inf_nan=False), options):
                value = parsed
    _refuse_guesses(value, options, fitting, path)
    if isinstance(value, str):
        return _in_its_own_case(value, fitting)
    if isinstance(value, dict) and (one := _the_object(cast(JsonObject, value), fitting)):
        return _fields(cast(JsonObject, value), one, root, path)
    if isinstance(value, list) and len(fitting) == 1:
        places, rest = item_schemas(fitting[0])
        return [
            decode(item, places[i] if i < len(places) else rest, root, f"{path}{i}.")
            for i, item in enumerate(cast(list[Any], value))
        ]
    return cast(Any, value)


def _fitting(value: object, options: list[JsonObject]) -> list[JsonObject]:
    kinds = _TYPES.get(type(value), ())
    return [each for each in options if "type" not in each or each["type"] in kinds]


def _refuse_guesses(
    value: object, options: list[JsonObject], fitting: list[JsonObject], path: str
) -> None:
    """pydantic reads 20270304 as a time in 1970, and true as 1."""
    dates = [
        FORMS[each["format"]] for each in options if each.get("format") in ("date", "date-time")
    ]
    is_number = type(value) in (int, float) or (isinstance(value, str) and _NUMBER.fullmatch(value))
    if dates and is_number and all(each.get("format") in FORMS for each in fitting):
        raise MismatchError(f"{path.rstrip('.')}: write it as {dates[0]}".removeprefix(": "))
    wants_number = any(each.get("type") in ("integer", "number") for each in options)
    if isinstance(value, bool) and wants_number and not fitting:
        raise MismatchError(f"{path.rstrip('.')}: write it as a number".removeprefix(": "))


def _in_its_own_case(text: str, fitting: list[JsonObject]) -> str:
    choices = [members_of(each) for each in fitting]
    if None in choices:
        return text  # Free text is allowed here too.
    members = {each for members in choices for each in members or () if isinstance(each, str)}
    alike = [member for member in members if member.casefold() == text.casefold()]
    return alike[0] if len(alike) == 1 else text


def _the_object(value: JsonObject, fitting: list[JsonObject]) -> JsonObject | None:
    """Of a union's objects, the only one that this value can be meant as."""

    def could_be(schema: JsonObject) -> bool:
        tags = {
            name: members_of(field)
            for name, field in schema.get("properties", {}).items()
            if field is not True and field
        }
        return all(name in value for name in schema.get("required", ())) and all(
            str(value[name]).casefold() in (str(member).casefold() for member in members)
            for name, members in tags.items()
            if members and name in value
        )

    meant = fitting if len(fitting) == 1 else list(filter(could_be, fitting))
    return meant[0] if len(meant) == 1 else None


def _fields(value: JsonObject, schema: JsonObject, root: JsonObject, path: str) -> JsonObject:
    decoded: JsonObject = {}
    for name, item in value.items():
        field = schema.get("properties", {}).get(name, schema.get("additionalProperties", True))
        if item is None and name in schema.get("properties", ()):
            is_nullable = _fitting(None, [branch for branch, _ in branches(field, root)])
            if not is_nullable and name not in schema.get("required", ()):
                continue  # How many models say "use the default".
        decoded[name] = decode(item, field, root, f"{path}{name}.")
    return decoded
