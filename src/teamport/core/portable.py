"""Rewrites a JSON Schema into the plain part of the language that every host takes.

It only ever loosens. What cannot be said plainly is left out, or put into words, and the team's
own schema still decides what is valid.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from pydantic_core import to_json

from teamport.core.shapes import FORMS, JsonObject, branches, resolve

_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)
# Patterns that mean the same to JavaScript as to pydantic: no \d or \w, which differ outside
# ASCII, and no flags, named groups or POSIX classes.
_PLAIN_PATTERN = re.compile(
    r"""(?: [A-Za-z0-9 _:/@,;=!<>\#%&'"~^$|)-] | \\[.*+?()\[\]{}|^$/\\] | \((?!\?) | \(\?:
          | \[ (?!\^) (?:[A-Za-z0-9 _.:/@,+-])+ \] | (?:[*+?]|\{\d+(?:,\d*)?\})(?!\+) )*""",
    re.VERBOSE,
)
_PLAIN_VALUES = [{"type": kind} for kind in ("string", "number", "boolean", "object", "null")]
ANY_VALUE: JsonObject = {
    # Hosts refuse a schema that says nothing, and an array without `items`. Spelling both out
    # would never end, so an array inside an array is admitted by a rule that all arrays meet.
    "anyOf": [
        *_PLAIN_VALUES,
        {"type": "array", "items": {"anyOf": [*_PLAIN_VALUES, {"minItems": 0}]}},
    ]
}
_MOST_NODES = 500
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


def portable_input(schema: JsonObject) -> JsonObject:
    """For arguments. The root is a plain object, whatever combinators it had."""
    root = resolve(schema, schema)
    fields: JsonObject = {}
    for part in (*root.get("anyOf", ()), *root.get("oneOf", ()), *root.get("allOf", ()), root):
        fields |= resolve(part, schema).get("properties", {})
    plain = {key: value for key, value in root.items() if key not in ("anyOf", "oneOf", "allOf")}
    return _within_bounds(plain | {"type": "object", "properties": fields}, schema, is_input=True)


def portable_wrapper(schema: JsonObject, name: str) -> JsonObject:
    """For a schema that is no object, as the one argument of a tool."""
    wrapper = {"type": "object", "properties": {name: schema}, "required": [name]}
    return _within_bounds(wrapper, schema, is_input=True)


def portable_output(schema: JsonObject) -> JsonObject:
    """For results. Hosts check these, so it has no rule that a validator's output could break."""
    return _within_bounds(schema, schema, is_input=False)


def _within_bounds(schema: JsonObject, root: JsonObject, *, is_input: bool) -> JsonObject:
    """Models that share models can grow exponentially when written out, so go less deep."""
    for depth in (16, 8, 6, 4, 3, 2):
        with suppress(OverflowError):
            return _Rewriter(root, is_input, _MOST_NODES).rewrite(schema, (), depth)
    return _Rewriter(root, is_input, float("inf")).rewrite(schema, (), 1)


class _Rewriter:
    def __init__(self, root: JsonObject, is_input: bool, most_nodes: float) -> None:
        self._root = root
        self._is_input = is_input
        self._nodes_left = most_nodes

    def rewrite(self, schema: JsonObject | bool, within: tuple[str, ...], depth: int) -> JsonObject:
        self._nodes_left -= 1
        if self._nodes_left < 0:
            raise OverflowError
        outer = resolve(schema, self._root)
        options: list[JsonObject] = []
        for branch, refs in branches(schema, self._root):
            is_repeat = any(ref in within for ref in refs)
            option = self._one_type(branch, (*within, *refs), 0 if is_repeat else depth)
            is_typed = "type" in option or "enum" in option
            options += [
                each
                for each in ([option] if is_typed else ANY_VALUE["anyOf"])
                if each not in options
            ]
        if not self._is_input and "default" in outer:
            options += self._for_default(outer["default"], options)

        plain: JsonObject = options[0] if len(options) == 1 else {"anyOf": options}
        if (own := outer.get("description", "")) not in (inner := plain.get("description", "")):
            plain = plain | {"description": f"{own} {inner}".strip()}
        if self._is_input and outer.get("default") is not None:
            plain = plain | {"default": outer["default"]}
        return plain

    def _one_type(self, schema: JsonObject, within: tuple[str, ...], depth: int) -> JsonObject:
        values = members_of(schema)
        plain: JsonObject = {"type": schema["type"]} if "type" in schema else {}
        if values is not None:
            kinds = {_JSON_TYPES.get(value.__class__) for value in values}
            plain = {"type": kind} if len(kinds) == 1 and (kind := kinds.pop()) else {}
            plain |= {} if values == [None] else {"enum": values}
        notes = [schema["description"]] if schema.get("description") else []
        if self._is_input:
            plain |= {key: schema[key] for key in _BOUNDS if type(schema.get(key)) in (int, float)}
            notes += self._string_rules(schema, plain)

        if plain.get("type") == "array":
            plain["items"] = self._items(schema, notes, within, depth) if depth else ANY_VALUE
        elif plain.get("type") == "object" and depth:
            plain |= self._fields(schema, within, depth)
        elif schema.get("properties"):
            notes.append(f"An object with: {', '.join(schema['properties'])}.")
        return plain | {"description": " ".join(notes)} if notes else plain

    def _string_rules(self, schema: JsonObject, plain: JsonObject) -> Iterator[str]:
        if (name := schema.get("format")) and FORMS.get(name, name) not in schema.get(
            "description", ""
        ):
            yield f"Format: {FORMS.get(name, name)}."
        if (pattern := schema.get("pattern")) and _PLAIN_PATTERN.fullmatch(pattern):
            plain["pattern"] = pattern
        elif pattern:
            yield f"Must match: {pattern}"

    def _items(
        self, schema: JsonObject, notes: list[str], within: tuple[str, ...], depth: int
    ) -> JsonObject:
        places, rest = item_schemas(schema)
        if not places:
            return self.rewrite(rest, within, depth - 1)
        kinds = [self.rewrite(place, within, depth - 1).get("type", "any") for place in places]
        notes.append(f"In order: {', '.join(kinds)}.")
        is_closed = rest is False or schema.get("maxItems") == len(places)
        return self.rewrite({"anyOf": places if is_closed else [*places, rest]}, within, depth - 1)

    def _fields(self, schema: JsonObject, within: tuple[str, ...], depth: int) -> JsonObject:
        plain: JsonObject = {}
        required = schema.get("required", ())
        if "properties" in schema:
            plain["properties"] = {
                name: self._field(field, name in required, within, depth - 1)
                for name, field in schema["properties"].items()
            }
            if required := [name for name in required if name in schema["properties"]]:
                plain["required"] = required
        if isinstance(others := schema.get("additionalProperties"), dict) and others:
            plain["additionalProperties"] = self.rewrite(
                cast(JsonObject, others), within, depth - 1
            )
        return plain

    def _field(
        self, schema: JsonObject | bool, is_required: bool, within: tuple[str, ...], depth: int
    ) -> JsonObject:
        field = self.rewrite(schema, within, depth)
        means_null = not is_required and resolve(schema, self._root).get("default", 0) is None
        if self._is_input and means_null and "anyOf" in field:  # Leaving it out says null.
            options = [each for each in field.pop("anyOf") if each.get("type") != "null"]
            return (options[0] if len(options) == 1 else {"anyOf": options}) | _join(field, options)
        return field

    def _for_default(self, default: object, options: list[JsonObject]) -> list[JsonObject]:
        """pydantic does not validate defaults, and `count: int = None` is common."""
        allows_it = any(
            each.get("type") == "null" or None in each.get("enum", ()) for each in options
        )
        return [{"type": "null"}] if default is None and not allows_it else []


def members_of(schema: JsonObject) -> list[Any] | None:
    """The values that a schema allows, if it lists them."""
    return [schema["const"]] if "const" in schema else schema.get("enum")


def item_schemas(schema: JsonObject) -> tuple[list[Any], Any]:
    """An array's schemas for its first places, and for the rest, in either draft's words."""
    if isinstance(items := schema.get("items", True), list):
        return cast(list[Any], items), schema.get("additionalItems", True)
    return schema.get("prefixItems", []), items


def _join(field: JsonObject, options: list[JsonObject]) -> JsonObject:
    notes = (field.get("description"), options[0].get("description") if len(options) == 1 else None)
    return field | {"description": " ".join(filter(None, notes))} if any(notes) else field


def fingerprint(*schemas: JsonObject) -> bytes:
    """What callers rely on in portable schemas: all but their wording."""

    def bare(schema: JsonObject) -> JsonObject:
        inner = {
            "properties": {name: bare(each) for name, each in schema.get("properties", {}).items()},
            "anyOf": [bare(each) for each in schema.get("anyOf", ())],
            **{
                key: bare(schema[key]) for key in ("items", "additionalProperties") if key in schema
            },
        }
        return {k: v for k, v in schema.items() if k not in ("description", "default")} | inner

    return to_json([bare(schema) for schema in schemas])
