"""A question as a flat form, and a filled form as its answer.

Forms hold only strings, numbers, booleans and choices. Anything else is typed in as JSON.
"""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json, to_json

from teamport.core.questions import Question
from teamport.core.shapes import JsonObject, resolve

_KEYWORDS = {
    "string": ("minLength", "maxLength"),
    "number": ("minimum", "maximum"),
    "integer": ("minimum", "maximum"),
    "boolean": (),
}
_FORMATS = ("email", "uri", "date", "date-time")


def form_message(question: Question, task_id: str) -> str:
    return "\n\n".join(filter(None, (question.message, question.action, f"Task {task_id}")))


def form_schema(question: Question, *, has_pickers: bool = False) -> JsonObject:
    """`has_pickers`: the form can show titled and multiple choices, as from MCP 2025-11-25."""
    fields, required = _fields(question)
    flat = {
        name: (has_pickers and _picker(field, question.answer_schema)) or _flatten(field)
        for name, field in fields.items()
    }
    return {"type": "object", "properties": flat, "required": required}


def form_answer(question: Question, filled: JsonObject) -> Any:
    """The answer that a filled form gives, still unchecked. None if the form is empty."""
    fields, _ = _fields(question)
    values = {
        name: _unflatten(filled[name], field)
        for name, field in fields.items()
        if filled.get(name) not in (None, "")
    }
    if _has_fields(question):
        return values or None
    return next(iter(values.values()), None)


def _has_fields(question: Question) -> bool:
    return bool(resolve(question.answer_schema, question.answer_schema).get("properties"))


def _fields(question: Question) -> tuple[dict[str, JsonObject], list[str]]:
    if question.kind == "approval":
        return {"approved": {"type": "boolean", "title": "Approve"}}, ["approved"]
    root = question.answer_schema
    if not _has_fields(question):
        return {"answer": {"title": "Answer"} | _plain(root, root)}, ["answer"]
    model = resolve(root, root)
    fields = {name: _plain(field, root) for name, field in model["properties"].items()}
    return fields, [name for name in model.get("required", ()) if name in fields]


def _plain(field: JsonObject | bool, root: JsonObject) -> JsonObject:
    """See through references and `| None`: a form's way to say None is to leave a field out."""
    if isinstance(field, bool):
        return {}
    field = resolve(field, root)
    options = [each for each in field.get("anyOf", ()) if each != {"type": "null"}]
    return _plain(options[0], root) | field if len(options) == 1 else field


def _is_flat(field: JsonObject) -> bool:
    return isinstance(kind := field.get("type"), str) and kind in _KEYWORDS


def _picker(field: JsonObject, root: JsonObject) -> JsonObject | None:
    labels = {key: field[key] for key in ("title", "description", "default") if field.get(key)}
    if field.get("type") == "array":
        item = _plain(field.get("items", False), root)
        labels |= {key: field[key] for key in ("type", "minItems", "maxItems") if key in field}
        if titled := _titled_choices(item):
            return labels | {"items": {"anyOf": titled}}
        if item.get("type") == "string" and "enum" in item:
            return labels | {"items": {"type": "string", "enum": item["enum"]}}
    elif titled := _titled_choices(field):
        return labels | {"type": "string", "oneOf": titled}
    return None


def _titled_choices(field: JsonObject) -> list[JsonObject]:
    options: list[Any] = field.get("oneOf") or field.get("anyOf") or []
    if not all(
        each not in (True, False) and isinstance(each.get("const"), str) for each in options
    ):
        return []
    return [{"const": each["const"], "title": each.get("title", each["const"])} for each in options]


def _flatten(field: JsonObject) -> JsonObject:
    flat = {key: field[key] for key in ("title", "description") if key in field}
    if not _is_flat(field):
        wanted = {key: field[key] for key in ("type", "items", "properties") if key in field}
        note = f"As JSON: {to_json(wanted).decode()}" if wanted else "Text, or JSON."
        return flat | {
            "type": "string",
            "description": f"{flat.get('description', '')} {note}".strip(),
        }
    flat |= {key: field[key] for key in ("type", *_KEYWORDS[field["type"]]) if key in field}
    if field.get("default") is not None:
        flat["default"] = field["default"]
    if field["type"] == "string" and "enum" in field:
        flat |= {key: field[key] for key in ("enum", "enumNames") if key in field}
    elif field["type"] == "string" and (titled := _titled_choices(field)):
        flat["enum"] = [each["const"] for each in titled]
        flat["enumNames"] = [each["title"] for each in titled]
    elif field.get("format") in _FORMATS:
        flat["format"] = field["format"]
    return flat


def _unflatten(value: Any, field: JsonObject) -> Any:
    if isinstance(value, str) and not _is_flat(field):
        with suppress(ValueError):
            return from_json(value)
    return value
