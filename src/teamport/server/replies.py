"""A task as a tool's result."""

from mcp import types
from pydantic_core import to_json

from teamport.core.results import task_result
from teamport.core.shapes import JsonObject
from teamport.core.task import Task
from teamport.server.connections import Context
from teamport.server.offer import Offer
from teamport.server.resources import content_blocks


async def task_reply(
    offer: Offer, context: Context, task: Task, *, after: int = 0
) -> types.CallToolResult:
    result = task_result(
        task,
        approvals=offer.approval_route(context, task),
        ran=await offer.tasks.ran(task),
        progress=offer.tasks.progress(task),
        after=after,
    )
    blocks = await content_blocks(offer.tasks, task)
    if offer.notice and offer.is_here(context):
        blocks.append(types.TextContent(text=offer.notice))
    return structured(result, *blocks, is_error=task.status == "failed")


def structured(
    result: JsonObject, *blocks: types.ContentBlock, is_error: bool = False
) -> types.CallToolResult:
    text = types.TextContent(text=to_json(result).decode())
    return types.CallToolResult(
        content=[text, *blocks], structured_content=result, is_error=is_error
    )
