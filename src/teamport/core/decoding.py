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


class Decoder:
    """Reads the values at one place in a schema, which it studies once: a list may be long."""

    def __init__(self, schema: JsonObject | bool, *, outer: "Decoder | None" = None) -> None:
        self._root: JsonObject = outer._root if outer else cast(JsonObject, schema)
        self._by_schema: dict[int, Decoder] = outer._by_schema if outer else {}
        options = [branch for branch, _ in branches(schema, self._root)]
        self._untyped = [each for each in options if "type" not in each]
        self._by_type = {
            kind: [each for each in options if "type" not in each or each["type"] in names]
            for kind, names in _TYPES.items()
        }
        dated = (each for each in options if each.get("format") in ("date", "date-time"))
        self._date_form = next((FORMS[each["format"]] for each in dated), None)
        self._wants_number = any(each.get("type") in _TYPES[int] for each in options)
        self._members = _members_by_case(self._by_type[str])

    def decode(self, value: Any, path: str = "") -> Any:
        """Raises `MismatchError` for what a validator would take, but might misread."""
        fitting = self._fitting(value)
        if not fitting and isinstance(value, str):
            with suppress(ValueError):
                if fitting := self._fitting(parsed := from_json(value, allow_inf_nan=False)):
                    value = parsed
        if (self._date_form or not fitting) and (form := self._guessed_form(value, fitting)):
            raise MismatchError(f"{path.rstrip('.')}: write it as {form}".removeprefix(": "))
        if isinstance(value, str):
            alike = self._members.get(value.casefold(), ()) if self._members else ()
            return next(iter(alike)) if len(alike) == 1 else value
        if isinstance(value, dict) and (one := _the_object(cast(JsonObject, value), fitting)):
            return self._fields(cast(JsonObject, value), one, path)
        if isinstance(value, list) and len(fitting) == 1:
            places, rest = item_schemas(fitting[0])
            return [
                self._inner(places[i] if i < len(places) else rest).decode(item, f"{path}{i}.")
                for i, item in enumerate(cast(list[Any], value))
            ]
        return cast(Any, value)

    def _inner(self, schema: JsonObject | bool) -> "Decoder":
        if (known := self._by_schema.get(id(schema))) is None:
            known = self._by_schema[id(schema)] = Decoder(schema, outer=self)
        return known

    def _fitting(self, value: object) -> list[JsonObject]:
        return self._by_type.get(type(value), self._untyped)

    def _guessed_form(self, value: object, fitting: list[JsonObject]) -> str | None:
        """How to write what pydantic would guess at: 20270304 as a time in 1970, or true as 1."""
        if isinstance(value, bool):
            return "a number" if self._wants_number and not fitting else None
        is_number = (
            _NUMBER.fullmatch(value) if isinstance(value, str) else type(value) in (int, float)
        )
        is_only_date = all(each.get("format") in FORMS for each in fitting)
        return self._date_form if is_number and is_only_date else None

    def _fields(self, value: JsonObject, schema: JsonObject, path: str) -> JsonObject:
        named, others = schema.get("properties", {}), schema.get("additionalProperties", True)
        decoded: JsonObject = {}
        for name, item in value.items():
            field = self._inner(named.get(name, others))
            is_optional = item is None and name in named and name not in schema.get("required", ())
            if is_optional and not field._fitting(None):
                continue  # How many models say "use the default".
            decoded[name] = field.decode(item, f"{path}{name}.")
        return decoded


def _members_by_case(options: list[JsonObject]) -> dict[str, set[str]]:
    """The texts that these allow, by their case-folded form. Empty, if free text is allowed too."""
    choices = [members_of(each) for each in options]
    by_case: dict[str, set[str]] = {}
    for members in () if None in choices else choices:
        for member in members or ():
            if isinstance(member, str):
                by_case.setdefault(member.casefold(), set()).add(member)
    return by_case


def _the_object(value: JsonObject, fitting: list[JsonObject]) -> JsonObject | None:
    """Of a union's objects, the only one that this value can be meant as."""
    meant = fitting if len(fitting) == 1 else [each for each in fitting if _could_be(value, each)]
    return meant[0] if len(meant) == 1 else None


def _could_be(value: JsonObject, schema: JsonObject) -> bool:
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
