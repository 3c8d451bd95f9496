"""A tool's arguments: the schema that is published, and the check on what arrives."""

from collections.abc import Generator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import Any

from pydantic_core import to_json

from teamport.core.decoding import Decoder
from teamport.core.errors import MismatchError, RefusedError
from teamport.core.portable import portable_input, portable_wrapper
from teamport.core.shapes import JsonObject, Shape, levels, resolve

_WRAPPER = "input"


class Parameters:
    """The fields of an object schema, or any other schema under the one argument `input`."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._root = resolve(shape.accepts, shape.accepts)
        self._wrapped = self._root.get("type") != "object"

    @cached_property
    def schema(self) -> JsonObject:
        """As published."""
        accepts = self._shape.accepts
        if not self._wrapped:
            return portable_input(accepts)
        return portable_wrapper(accepts, _WRAPPER)

    def decode(self, arguments: JsonObject, *, tool: str) -> JsonObject:
        """The arguments as their sender meant them. Raises `RefusedError`."""
        with self._refusing(tool):
            self._check_names(arguments)
            path = f"{_WRAPPER}." if self._wrapped else ""
            return self.wrap(self._decoder.decode(self.unwrap(arguments), path))

    def wrap(self, value: Any) -> JsonObject:
        """The arguments that stand for a value."""
        return {_WRAPPER: value} if self._wrapped else value

    def unwrap(self, arguments: JsonObject) -> Any:
        """The value that the arguments stand for, as it was sent."""
        return arguments[_WRAPPER] if self._wrapped else arguments

    def parse(self, arguments: JsonObject, *, tool: str) -> Any:
        """The validated value, as plain JSON. Raises `RefusedError`."""
        with self._refusing(tool):
            self._check_names(arguments)
            # As JSON, because that is what was sent: a strict model takes a date only so.
            return self._shape.conform_json(to_json(self.unwrap(arguments)), refuse_unknown=True)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._shape.accepts)

    @contextmanager
    def _refusing(self, tool: str) -> Generator[None]:
        try:
            yield
        except MismatchError as error:
            names = ", ".join(self.schema.get("properties", ()))
            remedy = f"Correct them and call again; it takes: {names}." if names else ""
            raise RefusedError(f"Bad arguments for {tool}: {error}. {remedy}".strip()) from None

    def _check_names(self, arguments: JsonObject) -> None:
        root = self._root
        is_open = not self._wrapped and (
            root.get("additionalProperties")
            or "patternProperties" in root
            or "properties" not in root
        )
        if not is_open and (unknown := arguments.keys() - self.schema["properties"].keys()):
            raise MismatchError(f"{', '.join(sorted(unknown))[:200]}: unknown field")
        if self._wrapped and _WRAPPER not in arguments:
            raise MismatchError(f"{_WRAPPER}: Field required")


def check_size(arguments: JsonObject, *, max_bytes: int, max_nesting: int) -> None:
    """Refuse arguments that are too deep or too large, before any validator sees them."""
    too_deep = next(islice(levels(arguments), max_nesting, None), ())
    if any(isinstance(each, dict | list) for each in too_deep):
        raise RefusedError(
            f"The arguments nest deeper than the limit of {max_nesting} levels (--max-nesting). "
            "Send a flatter value."
        )
    if (size := len(to_json(arguments))) > max_bytes:
        raise RefusedError(
            f"The arguments take {size:,} bytes, over the limit of {max_bytes:,} "
            "(--max-argument-bytes). Send less."
        )
