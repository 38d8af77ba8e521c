"""The official A2A SDK as a client of a board that has the agents `fixer`, `sleeper` and `asker`.

Usage: a2a_client.py URL TOKEN
"""

import asyncio
import sys
import uuid
from collections.abc import Iterable

import httpx
from a2a.client import Client, ClientConfig, create_client
from a2a.types import (
    Artifact,
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Message,
    Part,
    Role,
    SendMessageRequest,
    TaskState,
)
from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError


def request(agent: str) -> SendMessageRequest:
    message = Message(message_id=str(uuid.uuid4()), role=Role.ROLE_USER, parts=[Part(text="fix the bug")])
    return SendMessageRequest(message=message, metadata={"callboard": {"to": agent, "priority": 2}})


def assert_fixed(artifacts: Iterable[Artifact]) -> None:
    answer, patch = (artifact.parts[0] for artifact in artifacts)
    assert answer.text == "Fixed.\n", answer
    assert patch.media_type == "text/x-diff" and "-broken\n+fixed\n" in patch.text, patch


async def send(client: Client) -> None:
    [reply] = [reply async for reply in client.send_message(request("fixer"))]
    assert reply.task.status.state == TaskState.TASK_STATE_COMPLETED, reply
    assert_fixed(reply.task.artifacts)
    assert await client.get_task(GetTaskRequest(id=reply.task.id)) == reply.task
    refusals = await asyncio.gather(
        client.get_task(GetTaskRequest(id="nothing")),
        client.cancel_task(CancelTaskRequest(id=reply.task.id)),
        return_exceptions=True,
    )
    assert [type(refusal) for refusal in refusals] == [TaskNotFoundError, TaskNotCancelableError], refusals


async def stream(client: Client) -> None:
    events = [event async for event in client.send_message(request("fixer"))]
    assert events[0].HasField("task"), events
    assert events[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED, events
    assert_fixed(event.artifact_update.artifact for event in events if event.HasField("artifact_update"))


async def cancel(client: Client) -> None:
    states = []
    async for event in client.send_message(request("sleeper")):
        states.append(event.task.status.state or event.status_update.status.state)
        if states[-1] == TaskState.TASK_STATE_WORKING and states.count(states[-1]) == 1:
            await client.cancel_task(CancelTaskRequest(id=event.task.id or event.status_update.task_id))
    assert states[-1] == TaskState.TASK_STATE_CANCELED, states
    listed = await client.list_tasks(ListTasksRequest(status=TaskState.TASK_STATE_COMPLETED))
    assert listed.total_size == 2, listed


async def answer(client: Client) -> None:
    [asked] = [reply.task async for reply in client.send_message(request("asker"))]
    assert asked.status.state == TaskState.TASK_STATE_INPUT_REQUIRED, asked
    assert asked.status.message.parts[0].text == "Which bug?", asked
    parts = [Part(text="This one"), Part(raw=b"GIF89a\xff", filename="shot.gif", media_type="image/gif")]
    message = Message(
        message_id=str(uuid.uuid4()),
        role=Role.ROLE_USER,
        parts=parts,
        task_id=asked.id,
        context_id=asked.context_id,
    )
    [done] = [reply.task async for reply in client.send_message(SendMessageRequest(message=message))]
    assert (done.id, done.status.state) == (asked.id, TaskState.TASK_STATE_COMPLETED), done
    assert [said.parts[0].text for said in done.history] == ["fix the bug", "Which bug?", "This one"], done
    assert_fixed(done.artifacts)


async def main(url: str, token: str) -> None:
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=120) as http:
        blocking = await create_client(url, ClientConfig(streaming=False, httpx_client=http))
        await send(blocking)
        streaming = await create_client(url, ClientConfig(httpx_client=http))
        await stream(streaming)
        await cancel(streaming)
        await answer(blocking)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
