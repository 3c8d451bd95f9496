"""MCP resources: a task's artifacts, and the card's page, which no listing needs to name."""

from base64 import b64encode
from contextlib import suppress

from mcp import MCPError, types

from teamport.core.errors import RefusedError
from teamport.core.results import ARTIFACT_URI, artifact_uri, parse_artifact_uri
from teamport.core.task import Artifact, Task
from teamport.server import card
from teamport.server.callers import caller_of
from teamport.server.connections import Context
from teamport.server.offer import Offer
from teamport.tasks.life import Tasks

TEMPLATE = types.ResourceTemplate(
    name="artifact", uri_template=ARTIFACT_URI, description="A file that a task made."
)

_INLINE_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_LARGEST_INLINE_IMAGE = 256 * 1024


async def content_blocks(tasks: Tasks, task: Task) -> list[types.ContentBlock]:
    """A link to each artifact, and small images themselves."""
    blocks: list[types.ContentBlock] = []
    for artifact in task.artifacts:
        blocks.append(types.ResourceLink(**_resource(task, artifact).model_dump(exclude_none=True)))
        is_small_image = (
            artifact.mime_type in _INLINE_IMAGE_TYPES and artifact.size <= _LARGEST_INLINE_IMAGE
        )
        if is_small_image and (data := await tasks.store.artifacts.content(task, artifact)):
            encoded = b64encode(data).decode()
            blocks.append(types.ImageContent(data=encoded, mime_type=artifact.mime_type))
    return blocks


async def list_resources(
    offer: Offer, context: Context, cursor: str | None
) -> types.ListResourcesResult:
    tasks = offer.tasks
    try:
        page = await tasks.store.tasks.page(
            caller=caller_of(context), teams=tasks.teams, cursor=cursor, with_artifacts=True
        )
    except RefusedError as error:
        raise MCPError(code=types.INVALID_PARAMS, message=str(error)) from None
    allowed = (task for task in page.tasks if offer.allows(context, task))
    resources = [_resource(task, artifact) for task in allowed for artifact in task.artifacts]
    return types.ListResourcesResult(resources=resources, next_cursor=page.next_cursor)


async def read_resource(offer: Offer, context: Context, uri: str) -> types.ReadResourceResult:
    if uri == card.URI:
        return card.page()
    with suppress(RefusedError):
        task_id, name = parse_artifact_uri(uri) or ("", "")
        task = await offer.find(context, task_id)
        for artifact in task.artifacts:
            if artifact.name == name:
                data = await offer.tasks.store.artifacts.content(task, artifact)
                if data is not None:
                    return types.ReadResourceResult(contents=[_contents(uri, artifact, data)])
    raise MCPError(code=types.INVALID_PARAMS, message="Resource not found", data={"uri": uri})


def _resource(task: Task, artifact: Artifact) -> types.Resource:
    return types.Resource(
        name=artifact.name,
        uri=artifact_uri(task, artifact),
        mime_type=artifact.mime_type,
        size=artifact.size,
    )


def _contents(
    uri: str, artifact: Artifact, data: bytes
) -> types.TextResourceContents | types.BlobResourceContents:
    mime_type = artifact.mime_type
    if mime_type.startswith(("text/", "application/json")):
        with suppress(UnicodeDecodeError):
            return types.TextResourceContents(uri=uri, mime_type=mime_type, text=data.decode())
    return types.BlobResourceContents(uri=uri, mime_type=mime_type, blob=b64encode(data).decode())
