"""Schemas, whether written as Python types or as JSON Schema, behind one interface."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, cast
from urllib.parse import unquote

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import JsonSchemaMode
from pydantic_core import from_json, to_jsonable_python

from teamport.core.errors import MismatchError

JsonObject = dict[str, Any]

FORMS = {
    "date": "YYYY-MM-DD",
    "date-time": "YYYY-MM-DDTHH:MM:SS, with an offset if known",
    "time": "HH:MM:SS",
    "duration": "an ISO 8601 duration, such as PT90M",
}
"""How to write a string of each `format`."""
_FORMAT_OF_ERROR = {
    "date": "date",
    "datetime": "date-time",
    "time": "time",
    "time_delta": "duration",
}
_MOST_PROBLEMS = 10
_LONGEST_PROBLEM = 300


class Shape(ABC):
    """A schema. Each `conform` returns the value as plain JSON, or raises `MismatchError`."""

    @cached_property
    def accepts(self) -> JsonObject:
        """The JSON Schema of what may come in."""
        return self._json_schema("validation")

    @cached_property
    def emits(self) -> JsonObject:
        """The JSON Schema of what `conform` returns."""
        return self._json_schema("serialization")

    @abstractmethod
    def conform(self, value: object) -> Any: ...

    @abstractmethod
    def conform_json(self, text: str | bytes, *, refuse_unknown: bool = False) -> Any: ...

    @abstractmethod
    def _json_schema(self, mode: JsonSchemaMode) -> JsonObject: ...


class TypeShape(Shape):
    """Anything that pydantic validates. Values come out by alias, with defaults filled in."""

    def __init__(self, annotation: Any) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(annotation)

    def conform(self, value: object) -> Any:
        return self._dump(lambda: self._adapter.validate_python(value, by_name=True))

    def conform_json(self, text: str | bytes, *, refuse_unknown: bool = False) -> Any:
        extra = "forbid" if refuse_unknown and not self._allows_extra else None
        return self._dump(lambda: self._adapter.validate_json(text, by_name=True, extra=extra))

    def _json_schema(self, mode: JsonSchemaMode) -> JsonObject:
        return self._adapter.json_schema(mode=mode)

    @cached_property
    def _allows_extra(self) -> bool:
        # pydantic's `extra=` overrides every nested model too, even one that says "allow".
        models: list[JsonObject] = [self.accepts, *self.accepts.get("$defs", {}).values()]
        return any("properties" in each and each.get("additionalProperties") for each in models)

    def _dump(self, validate: Callable[[], object]) -> Any:
        try:
            valid = validate()
        except ValidationError as error:
            raise MismatchError(explain(error)) from None
        return _finite(self._adapter.dump_python(valid, mode="json", by_alias=True))


class SchemaShape(Shape):
    """A JSON Schema. Values come out as they went in."""

    def __init__(self, schema: JsonObject) -> None:
        self._schema = schema

    def conform(self, value: object) -> Any:
        plain = _finite(to_jsonable_python(value))
        if problems := _list_problems(self._problems(plain)):
            raise MismatchError(problems)
        return plain

    def conform_json(self, text: str | bytes, *, refuse_unknown: bool = False) -> Any:
        try:
            value = from_json(text)
        except ValueError as error:
            raise MismatchError(f"Invalid JSON: {error}") from None
        return self.conform(value)

    def _json_schema(self, mode: JsonSchemaMode) -> JsonObject:
        return self._schema

    def _problems(self, value: object) -> Iterator[tuple[Sequence[str | int], str]]:
        for error in self._validator.iter_errors(value):
            form = FORMS.get(error.validator_value) if error.validator == "format" else None
            yield list(error.absolute_path), f"write it as {form}" if form else error.message

    @cached_property
    def _validator(self) -> Any:
        # Slow to import, and most teams never need it.
        from jsonschema import Draft202012Validator, FormatChecker, validators
        from referencing import Registry

        dialect: Any = validators.validator_for(self.accepts, default=Draft202012Validator)
        # With a registry of its own, jsonschema does not fetch the URL that a `$ref` names.
        return dialect(self.accepts, registry=Registry[Any](), format_checker=FormatChecker())


def is_json_schema(schema: JsonObject) -> bool:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError:
        return False
    return True


def resolve(schema: JsonObject | bool, root: JsonObject) -> JsonObject:
    """Replace a schema's own `$ref` into `root` with what it names. Any other names anything."""
    if isinstance(schema, bool):
        return {}
    if not isinstance(ref := schema.get("$ref"), str):
        return schema
    target: Any = root if ref.startswith("#") else {}
    try:
        for step in ref.split("/")[1:]:
            step = unquote(step).replace("~1", "/").replace("~0", "~")
            target = target[int(step) if target.__class__ is list else step]
    except (LookupError, TypeError, ValueError):
        target = {}
    own = {key: value for key, value in schema.items() if key != "$ref"}
    return cast(JsonObject, target) | own if isinstance(target, dict) else own


def branches(
    schema: JsonObject | bool, root: JsonObject, via: tuple[str, ...] = ()
) -> Iterator[tuple[JsonObject, tuple[str, ...]]]:
    """The alternatives that a schema allows, each of one type, with the refs that led to it."""
    if isinstance(schema, dict) and isinstance(ref := schema.get("$ref"), str):
        yield from (
            branches(resolve(schema, root), root, (*via, ref)) if ref not in via else [({}, via)]
        )
        return
    schema = resolve(schema, root)
    options = schema.get("anyOf") or schema.get("oneOf")
    if "type" not in schema and len(parts := schema.get("allOf", ())) == 1:
        options = parts
    if options and "type" not in schema:
        for option in options:
            yield from branches(option, root, via)
    elif isinstance(kinds := schema.get("type"), list):
        yield from ((schema | {"type": kind}, via) for kind in cast(list[str], kinds))
    else:
        yield schema, via


def explain(error: ValidationError) -> str:
    """Say what is wrong, field by field, without repeating the values."""
    return _list_problems(
        (each["loc"], _reword(each["type"], each["msg"]))
        for each in error.errors(include_url=False, include_input=False, include_context=False)
    )


def _reword(kind: str, message: str) -> str:
    if kind == "extra_forbidden":
        return "unknown field"
    if (match := re.fullmatch(r"(\w+?)(_from_\w+)?_(parsing|type)", kind)) and match[
        1
    ] in _FORMAT_OF_ERROR:
        return f"write it as {FORMS[_FORMAT_OF_ERROR[match[1]]]}"
    return message


def _list_problems(problems: Iterable[tuple[Sequence[str | int], str]]) -> str:
    lines = [
        (f"{'.'.join(map(str, path))}: {message}" if path else message)[:_LONGEST_PROBLEM]
        for path, message in problems
    ]
    if (more := len(lines) - _MOST_PROBLEMS) > 0:
        lines[_MOST_PROBLEMS:] = [f"and {more} more"]
    return "; ".join(lines)


def levels(value: Any) -> Iterator[list[Any]]:
    """The values at each depth of some plain JSON, from the top down."""
    level: list[Any] = [value]
    while level:
        yield level
        containers = cast(list[Any], [each for each in level if isinstance(each, (dict, list))])
        level = [
            inner
            for each in containers
            for inner in cast(Any, each.values() if isinstance(each, dict) else each)
        ]


def _finite(value: Any) -> Any:
    """Refuse NaN and the infinities, which would turn into null on the wire."""
    floats = (each for level in levels(value) for each in level if isinstance(each, float))
    if not all(map(math.isfinite, floats)):
        raise MismatchError("every number must be finite")
    return value
