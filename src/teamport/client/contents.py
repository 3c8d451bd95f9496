"""Takes text and files out of MCP content."""

import mimetypes
from base64 import b64decode
from typing import Any
from urllib.parse import unquote

from mcp import Client, types

from teamport.core.remote import File

_Resource = types.TextResourceContents | types.BlobResourceContents


def text_in(result: types.CallToolResult) -> str:
    """Its text, with links spelled out so that a model can use them."""
    texts = (
        block.text if isinstance(block, types.TextContent) else f"{block.name}: {block.uri}"
        for block in result.content
        if isinstance(block, types.TextContent | types.ResourceLink)
    )
    return "\n".join(texts)


def files_in(result: types.CallToolResult, stem: str) -> list[File]:
    files: list[File] = []
    for block in result.content:
        if isinstance(block, types.ImageContent | types.AudioContent):
            name = f"{stem}-{len(files) + 1}{mimetypes.guess_extension(block.mime_type) or ''}"
            files.append(File(name, block.mime_type, b64decode(block.data)))
        elif isinstance(block, types.EmbeddedResource):
            last = unquote(block.resource.uri.rstrip("/").rpartition("/")[2])
            files.append(_file(block.resource, f"{stem}-{len(files) + 1}-{last}"))
    return files


async def read_file(client: Client, uri: str, name: str, meta: Any = None) -> File:
    [contents] = (await client.read_resource(uri, meta=meta)).contents
    return _file(contents, name)


def _file(contents: _Resource, name: str) -> File:
    if isinstance(contents, types.TextResourceContents):
        return File(name, contents.mime_type or "text/plain", contents.text.encode())
    return File(name, contents.mime_type or "application/octet-stream", b64decode(contents.blob))
