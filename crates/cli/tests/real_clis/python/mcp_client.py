"""Drives Callboard with the official MCP SDK, which holds every result to its tool's schema.

Usage: mcp_client.py auto|legacy stdio PROGRAM, or mcp_client.py auto|legacy http URL TOKEN.
It prints what it saw, as JSON.
"""

import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

TASK = "sum.sh subtracts; make it add"


async def exercise(client: Client, *, in_project: bool) -> dict[str, Any]:
    steps: list[str | None] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        steps.append(message)

    async def call(tool: str, **arguments: object) -> dict[str, Any]:
        result = await client.call_tool(tool, arguments, progress_callback=note)
        if result.is_error:
            raise RuntimeError(result.content)
        return dict(result.structured_content)

    seen: dict[str, Any] = {"protocol": client.protocol_version}
    seen["tools"] = [tool.name for tool in (await client.list_tools()).tools]
    seen["agents"] = await call("list_agents")
    seen["recommendation"] = await call("recommend_agent", task=TASK)

    started = await call("run_task" if in_project else "post_task", task=TASK, checks=["sums"])
    seen["task"] = await call("wait_task", id=started["id"])
    seen["progress"] = steps.copy()
    seen["diff"] = await call("get_diff", id=started["id"])
    seen["leaderboard"] = await call("leaderboard")
    await call("add_note", text="Invoices are rounded with banker's rounding, never half up")
    seen["notes"] = await call("list_notes")
    seen["signals"] = await call("list_signals", turn="are invoices rounded?")

    unwanted = await call("post_task", task=TASK, to="nobody")
    seen["cancelled"] = await call("cancel_task", id=unwanted["id"])
    if in_project:
        await call("post_task", task=TASK)
        claimed = await call("claim_task")
        Path(claimed["workspace"]["path"], "sum.sh").write_text("echo $(($2 + $1))\n")
        seen["completed"] = await call("complete_task", id=claimed["id"])
        seen["automatosx"] = [
            await call("ax_agent_recommend", task=TASK),
            await call("ax_agent_capabilities"),
        ]

    seen["bad_argument_is_error"] = (await client.call_tool("show_task", {"id": 7})).is_error
    try:
        await client.call_tool("approve", {})
    except MCPError as error:
        seen["unknown_tool"] = error.code
    return seen


async def main(mode: str, transport: str, *where: str) -> None:
    async with AsyncExitStack() as stack:
        if transport == "stdio":
            program = StdioServerParameters(
                command=where[0], args=["mcp", "--automatosx"], env=dict(os.environ)
            )
            client = Client(program, mode=mode)
        else:
            http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {where[1]}"}, timeout=60)
            await stack.enter_async_context(http)
            client = Client(streamable_http_client(where[0], http_client=http), mode=mode)
        await stack.enter_async_context(client)
        print(json.dumps(await exercise(client, in_project=transport == "stdio")))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
