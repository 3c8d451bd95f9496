"""The messages of MCP's tasks extension, which the SDK lacks. Our server speaks them too."""

from collections.abc import Sequence
from typing import Any, Literal

from mcp import Method, types
from mcp.client.extension import ClaimContext, ClientExtension, ResultClaim, UnexpectedClaimedResult
from typing_extensions import override

IDENTIFIER = "io.modelcontextprotocol/tasks"


class TaskState(types.Result):
    task_id: str
    status: Literal["working", "input_required", "completed", "failed", "cancelled"]
    status_message: str | None = None
    created_at: str
    last_updated_at: str
    ttl_ms: int | None
    poll_interval_ms: int | None = None


class TaskHandle(TaskState):
    """What `tools/call` returns in place of a result."""

    result_type: Literal["task"] = "task"


class TaskDetail(TaskState):
    """Holds whichever of these its status calls for."""

    input_requests: types.InputRequests | None = None
    result: dict[str, Any] | None = None
    error: types.ErrorData | None = None


class OfTask(types.RequestParams):
    task_id: str


class Responses(OfTask):
    input_responses: dict[str, Any]
    """Unchecked, since one under a key that is not outstanding must just be ignored."""


GET = Method("tasks/get", OfTask, TaskDetail, name_param="taskId")
UPDATE = Method("tasks/update", Responses, types.Result, name_param="taskId")
CANCEL = Method("tasks/cancel", OfTask, types.Result, name_param="taskId")


class TakesHandles(ClientExtension):
    """Declares the extension, for a client that calls with `allow_claimed` and polls itself."""

    identifier = IDENTIFIER

    @override
    def claims(self) -> Sequence[ResultClaim[Any]]:
        async def refuse(handle: TaskHandle, _: ClaimContext) -> types.CallToolResult:
            raise UnexpectedClaimedResult(handle)

        return [ResultClaim(result_type="task", model=TaskHandle, resolve=refuse)]
