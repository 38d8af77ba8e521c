"""A remote agent on the official A2A SDK. It prints its URL, and mends value.txt or dawdles.

Usage: a2a_agent.py BINDING VERSION streaming|polling FOLDER
"""

import asyncio
import socket
import sys
from pathlib import Path

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part, TaskState
from starlette.applications import Starlette


class Mender(AgentExecutor):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        if context.get_user_input() == "dawdle":
            remark = updater.new_agent_message([Part(text="Dawdling")])
            await updater.update_status(TaskState.TASK_STATE_WORKING, remark)
            await asyncio.Event().wait()
        await updater.start_work()
        await updater.add_artifact([Part(raw=b"fix", filename="value.txt")], "file")
        await updater.add_artifact([Part(raw=b"ed\n")], "file", append=True, last_chunk=True)
        await updater.complete(updater.new_agent_message([Part(text="Mended.")]))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.task_id and context.context_id
        (self.folder / "cancelled").touch()
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def main(binding: str, version: str, manner: str, folder: str) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    interface = AgentInterface(url=f"{url}/agent", protocol_binding=binding, protocol_version=version)
    skill = AgentSkill(
        id="care",
        name="Care",
        description="Looks after a file",
        tags=["files"],
        examples=["mend a broken value"],
    )
    card = AgentCard(
        name="Mender",
        description="Looks after small files",
        version="1.0.0",
        supported_interfaces=[interface],
        capabilities=AgentCapabilities(streaming=manner == "streaming"),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[skill],
    )
    handler = DefaultRequestHandler(Mender(Path(folder)), InMemoryTaskStore(), card)
    routes = (
        create_jsonrpc_routes(handler, "/agent", enable_v0_3_compat=version == "0.3")
        if binding == "JSONRPC"
        else create_rest_routes(handler, path_prefix="/agent")
    )
    app = Starlette(routes=[*create_agent_card_routes(card), *routes])
    print(url, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
