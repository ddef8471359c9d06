"""An MCP server on the Python SDK, with the kinds of schema that Pydantic writes."""

from enum import Enum
from typing import Any, Literal, Optional

from mcp.server.fastmcp import Context, FastMCP
from pydantic import BaseModel

server = FastMCP("tasks", instructions="File each task under its parent.")


class Priority(int, Enum):
    low = 1
    high = 2


class Task(BaseModel):
    title: str
    kind: Literal["task"] = "task"
    priority: Priority = Priority.low
    span: Optional[tuple[int, int]] = None
    children: list["Task"] = []
    extra: dict[str, Any] = {}


@server.tool()
def file_task(task: Task, tags: Optional[list] = None) -> dict[str, int]:
    """Files a task."""
    print("filing", task.title, flush=True)
    return {"id": 1234567890123456789}


@server.tool()
def caller(ctx: Context) -> dict[str, Any]:
    """Says who calls."""
    return ctx.request_context.meta.model_extra["troupe/caller"]


server.run()
