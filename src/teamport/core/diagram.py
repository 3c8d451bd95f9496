"""Boxes and links, written out as a Mermaid flowchart. Their words are only ever text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

BoxKind = Literal["agent", "mount", "step", "start", "group"]
LinkKind = Literal["call", "transfer", "rule", "dead_rule"]

_SHAPES: dict[BoxKind, str] = {
    "agent": "({})",
    "mount": "[[{}]]",
    "step": "[{}]",
    "start": "(({}))",
    "group": "[{}]",
}
_ARROWS: dict[LinkKind, str] = {
    "call": "-->",
    "transfer": "-.->",
    "rule": "==>",
    "dead_rule": "--x",
}
# A label is read as Mermaid, then as Markdown, then as HTML. This matches all but what none of
# them acts on: an underscore is safe between letters, and a colon before a space. Mermaid obeys
# "direction LR" even inside quotes.
_ACTIVE = re.compile(r"(?<![^\W_])_|_(?![^\W_])|:(?! )|(?<=direction) |[^\w ,.:'()?/·…-]")


@dataclass(eq=False)
class Box:
    kind: BoxKind
    name: str
    notes: Sequence[str] = ()
    inside: list["Box"] = field(default_factory=list["Box"])


@dataclass(frozen=True)
class Link:
    kind: LinkKind
    source: Box
    target: Box
    notes: Sequence[str] = ()


def mermaid(boxes: Sequence[Box], links: Sequence[Link]) -> str:
    # Numbered, since names may repeat, or be Mermaid's own words.
    ids: dict[Box, str] = {}

    def declare(box: Box, indent: str) -> Iterator[str]:
        ids[box] = f"n{len(ids) + 1}"
        name, notes = f"<b>{_text(box.name)}</b>", map(_text, box.notes)
        if box.inside:  # Mermaid leaves room for one line of a group's title.
            title = " · ".join((name, *notes))
            yield f'{indent}subgraph {ids[box]}["{title}"]'
            for each in box.inside:
                yield from declare(each, indent + "  ")
            yield f"{indent}end"
        else:
            label = "<br>".join((name, *notes))
            yield indent + ids[box] + _SHAPES[box.kind].format(f'"{label}"')

    lines = ["flowchart LR", *(line for box in boxes for line in declare(box, "  "))]
    for link, arrow in _arrows(links):
        label = f'|"{words}"|' if (words := "<br>".join(map(_text, link.notes))) else ""
        lines.append(f"  {ids[link.source]} {arrow}{label} {ids[link.target]}")
    return "\n".join(lines)


def _arrows(links: Sequence[Link]) -> list[tuple[Link, str]]:
    """Two transfers that mirror each other are one arrow, with two heads."""
    arrows: dict[tuple[object, ...], tuple[Link, str]] = {}
    for link in links:
        mirror = link.kind, link.target, link.source, *link.notes
        if link.kind in ("transfer", "rule") and mirror in arrows:
            arrows[mirror] = arrows[mirror][0], f"<{_ARROWS[link.kind]}"
        else:
            arrows[link.kind, link.source, link.target, *link.notes] = link, _ARROWS[link.kind]
    return list(arrows.values())


def _text(words: str) -> str:
    """On one line, with invisible characters spelled out, and the rest as Mermaid's entities."""
    spelled = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(words.split()))
    return _ACTIVE.sub(lambda match: f"#{ord(match[0])};", spelled)
