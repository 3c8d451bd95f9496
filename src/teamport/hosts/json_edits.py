"""Edits JSON with comments and trailing commas, leaving every other byte as it was.

tree-sitter says where things are. The standard library says what they mean, or what is wrong.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

import tree_sitter_json
from tree_sitter import Language, Node, Parser, Query, QueryCursor

_JSON = Language(tree_sitter_json.language())
_CLOSES = re.compile(rb"\s*[\]}]")
_COMMA = re.compile(rb"\s*,")


def read(text: str) -> Any:
    """Raises `ValueError`, with the line at fault."""
    plain = _Source(text).plain.decode()
    return json.loads(plain) if plain.strip() else {}


def put(text: str, path: Sequence[str], value: object) -> str:
    """Set the value at `path`, adding the objects that lead to it."""
    source = _Source(text)
    if not source.plain.strip():
        return put(f"{text.rstrip()}\n{{}}\n".lstrip(), path, value)
    node, missing = source.find(path)
    for key in reversed(missing[1:]):
        value = {key: value}
    if missing:
        source.append(node, missing[0], value)
    else:
        source.raw[node.start_byte : node.end_byte] = source.render(value, source.margin(node))
    return source.raw.decode()


def drop(text: str, path: Sequence[str]) -> str:
    source = _Source(text)
    pair = source.find(path)[0].parent
    assert pair is not None
    source.remove(pair)
    return source.raw.decode()


class _Source:
    """Good for one edit, which works backwards through `raw` so that offsets stay true."""

    def __init__(self, text: str) -> None:
        self.raw = bytearray(text.encode())
        tree = Parser(_JSON).parse(bytes(self.raw))
        found = QueryCursor(Query(_JSON, '(comment) @comment "," @comma')).captures(tree.root_node)
        # Two copies with the same offsets: one without comments, one that is plain JSON.
        self.code = self.raw.copy()
        for comment in found.get("comment", ()):
            span = slice(*comment.byte_range)
            self.code[span] = re.sub(rb"[^\n]", b" ", self.code[span])
        self.plain = self.code.copy()
        for comma in found.get("comma", ()):
            if not comma.is_missing and _CLOSES.match(self.code, comma.end_byte):
                self.plain[comma.start_byte] = ord(" ")
        indented = re.search(rb'^([ \t]+)"', self.raw, re.MULTILINE)
        self.indent = bytes(indented[1]) if indented else b"  "

    def find(self, path: Sequence[str]) -> tuple[Node, Sequence[str]]:
        """The deepest value on the way to `path`, and the keys that are missing below it."""
        node = Parser(_JSON).parse(bytes(self.plain)).root_node.children[0]
        for depth, key in enumerate(path):
            values = {
                json.loads(pair.children[0].text or b""): pair.children[-1] for pair in _pairs(node)
            }
            if key not in values:
                return node, path[depth:]
            node = values[key]
        return node, ()

    def margin(self, node: Node) -> bytes:
        """The indentation of the line on which it starts."""
        line = self.raw[: node.start_byte].rpartition(b"\n")[2]
        return bytes(line.removesuffix(line.lstrip()))

    def render(self, value: object, margin: bytes) -> bytes:
        text = json.dumps(value, indent=self.indent.decode(), ensure_ascii=False)
        return text.encode().replace(b"\n", b"\n" + margin)

    def append(self, parent: Node, key: str, value: object) -> None:
        last = next(reversed(_pairs(parent)), None)
        margin = self.margin(parent) + self.indent
        if last and last.start_point.row > parent.start_point.row:
            margin = self.margin(last)
        added = b"\n%s%s: %s" % (margin, self.render(key, b""), self.render(value, margin))
        has_trailing_comma = last and _COMMA.match(self.code, last.end_byte)
        if has_trailing_comma:
            added += b","
        brace = parent.end_byte - 1
        end = len(self.raw[:brace].rstrip())  # After any comment, which stays with its own line.
        if not last and b"\n" not in self.raw[end:brace]:
            added += b"\n" + self.margin(parent)
        self.raw[end:end] = added
        if last and not has_trailing_comma:
            self.raw.insert(last.end_byte, ord(","))

    def remove(self, pair: Node) -> None:
        parent, before = pair.parent, pair.prev_sibling
        assert parent is not None
        assert before is not None
        start, end = pair.byte_range
        if comma := _COMMA.match(self.code, end):
            del self.raw[comma.end() - 1]
        rest_of_line = self.raw[end:].partition(b"\n")[0]
        follows_comment = self.raw[before.end_byte : start].strip()
        # Joining lines must not pull what follows into a comment.
        if not (follows_comment and rest_of_line.strip()):
            start = len(self.raw[:start].rstrip())
        del self.raw[start:end]
        if not comma and before.type == ",":
            del self.raw[before.start_byte]
        elif empty := re.compile(rb"\{(\s+)\}").match(self.raw, parent.start_byte):
            del self.raw[slice(*empty.span(1))]


def _pairs(node: Node) -> list[Node]:
    return [child for child in node.children if child.type == "pair"]
