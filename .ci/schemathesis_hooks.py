"""What `.ci/schemathesis` adds to Schemathesis: things to find on the board, and one more check."""

import json
import os
import re
import urllib.request
import zlib
from typing import Any

import schemathesis
from schemathesis import Case, CheckContext, HookContext, Response

#: How the server begins a complaint about a request's shape, which the description could have ruled out.
SHAPE = re.compile(
    r"the body (is not as|must be)|Failed to deserialize|Invalid URL|Cannot parse|`limit` takes"
)
#: Rules that are checked as a value is read, and that no portable regular expression can say.
#: And Schemathesis takes "" for a valid `date-time` where that may also be null.
RULES = re.compile(r"a topic is one line|expected four digit year.*found end of input")

RUNS = {"worker": "w", "lease": "1h"}
CHARTER = {
    "seats": [{"name": "lead", "agent": "lead", "part": "chair"}, {"name": "dev", "agent": "dev"}],
    "rules": {"cooldown": "1s", "depth": 3, "replies": 9, "shared_state": True},
}
known: dict[str, str] = {}


def call(method: str, path: str, body: object) -> Any:  # noqa: ANN401
    request = urllib.request.Request(
        f"{os.environ['BOARD']}/api/v1/{path}",
        json.dumps(body).encode(),
        {"Authorization": f"Bearer {os.environ['BOARD_TOKEN']}"},
        method=method,
    )
    with urllib.request.urlopen(request) as reply:
        return json.loads(reply.read() or "null")


def furnish() -> None:
    """Gives the board a plan with a team and a file, a run, a note and a member, anew for each operation."""
    task = f"{int(known.get('task', '0')) + 2:010}"
    run = f"{int(task) - 1:010}"
    file = call("POST", "attachments?name=build.log", "it broke")
    plan = {"task": "fix it", "is_plan": True, "attachments": [file]}
    call("POST", f"tasks/{task}/start", {"spec": plan, **RUNS})
    call("POST", f"tasks/{run}/start", {"spec": {"task": "fix it"}, **RUNS})
    call("PUT", f"leases/{task}/1/plan", {"plan": {"final": "a", "steps": {"a": {"task": "fix it"}}}})
    call("POST", "teams", {"id": task, "task": task, "charter": CHARTER})
    note = call("POST", "notes", {"topic": "project", "text": f"note {task}"})["id"]
    name = call("POST", "members", {"name": f"m{task}"})["name"]
    known.update(task=task, run=run, digest=file["digest"], note=note, name=name)


@schemathesis.hook
def before_call(_: HookContext, case: Case, __: dict[str, Any]) -> None:
    if known.get("operation") != case.operation.label:
        furnish()
        known["operation"] = case.operation.label
    # A long poll would take its time.
    span = case.operation.schema.raw_schema["components"]["schemas"]["Span"]["pattern"]
    for part in (case.query, case.body):
        wait = part.get("wait") if isinstance(part, dict) else None
        if isinstance(wait, str) and re.search(span, wait):
            part["wait"] = "1ms"
    # Random ids find nothing, so most requests are given real ones. The caller's own token must stay good.
    path = case.path_parameters or {}
    is_sound = case.meta is not None and case.meta.generation.mode.is_positive
    if is_sound and zlib.crc32(repr((path, case.body)).encode()) % 4 and not case.path.endswith("/start"):
        real = {"id": known["note" if "/notes/" in case.path else "task"], "task": known["task"], "epoch": 1}
        path.update({name: value for name, value in real.items() if name in path})
        path.update({name: known[name] for name in ("name", "digest") if name in path})
        # A plan takes no replies.
        path.update({"id": known["run"]} if case.path.endswith("/replies") else {})
    if str(path.get("name")).strip().lower() == "ana" and "/members/" in case.path:
        path["name"] = known["name"]


@schemathesis.check
def the_described_shape_is_taken(_: CheckContext, response: Response, case: Case) -> None:
    if response.status_code == 400 and case.meta is not None and case.meta.generation.mode.is_positive:
        message = response.json()["error"]["message"]
        assert not SHAPE.match(message) or RULES.search(message), f"The description allows this: {message}"
