"""Marks the tools that may simply run again after an interruption."""

from typing import TypeVar

_T = TypeVar("_T")
_MARK = "__teamport_repeatable__"


def repeatable(tool: _T) -> _T:
    """Mark a function, an ADK tool or a function node as safe to run twice. Works as a decorator.

    After a crash, any other tool that was under way needs a person's approval to run again.
    """
    object.__setattr__(tool, _MARK, True)  # Past pydantic, for a node.
    return tool


def is_repeatable(*candidates: object) -> bool:
    return any(getattr(each, _MARK, False) is True for each in candidates)
