#!/usr/bin/env python3
"""Gives HumanEval tasks to a chat endpoint through `callboard run`, with their tests as checks.

    bench/humaneval.py HumanEval.jsonl.gz http://127.0.0.1:8080/v1 --model NAME

The model's code is run, so the sandbox is required.
"""

import argparse
import gzip
import json
import subprocess
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

CONFIG = """
[runners.model]
kind = "openai"
base_url = {url}
model = {model}
params = {{ temperature = 0, max_tokens = 400 }}

[checks.tests]
run = 'python3 check.py "$CALLBOARD_ANSWER"'
timeout = "20s"

[sandbox]
mode = "required"
network = false
"""

# The task's own code comes first, for its imports and helpers. Its stub returns None and fails.
CHECK = r"""
import json, re, sys

task = json.load(open("task.json"))
answer = open(sys.argv[1]).read()
block = re.search(r"```\w*\n(.*?)(?:```|\Z)", answer, re.DOTALL)
names = {"__name__": "solution"}
for source in (task["prompt"], block[1] if block else answer, task["test"]):
    exec(source, names)
names["check"](names[task["entry_point"]])
"""


def attempt(problem: dict[str, str], args: argparse.Namespace) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        files = {
            "callboard.toml": CONFIG.format(url=json.dumps(args.url), model=json.dumps(args.model)),
            "check.py": CHECK,
            "task.json": json.dumps({key: problem[key] for key in ("prompt", "test", "entry_point")}),
        }
        for name, text in files.items():
            Path(folder, name).write_text(text)
        text = (
            f"Complete this Python function. Reply with all of it in one code block.\n\n{problem['prompt']}"
        )
        command = [
            args.callboard,
            "-C",
            folder,
            "run",
            text,
            "--attempts",
            str(args.attempts),
            "--json",
        ]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode > 1:
        raise SystemExit(result.stderr)
    task: dict[str, Any] = json.loads(result.stdout)
    return task


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="HumanEval.jsonl.gz")
    parser.add_argument("url", help="the endpoint, up to /chat/completions")
    parser.add_argument("--model", default="local")
    parser.add_argument("--tasks", type=int, default=20, help="how many, from the first")
    parser.add_argument("--attempts", type=int, default=1)
    parser.add_argument("--callboard", default="callboard", help="the program")
    args = parser.parse_args()

    with gzip.open(args.data, "rt") as lines:
        problems = [json.loads(line) for line in islice(lines, args.tasks)]
    statuses: Counter[str] = Counter()
    attempts = []
    for problem in problems:
        task = attempt(problem, args)
        statuses[task["status"]] += 1
        attempts += task["attempts"]
        told = [f"{each['outcome']} ({each['usage']['tokens']} tokens)" for each in task["attempts"]]
        print(f"{problem['task_id']:14} {task['status']:7} {', '.join(told)}", flush=True)

    tokens = [each["usage"]["tokens"] for each in attempts]
    print(f"tasks: {dict(statuses)}")
    print(f"attempts: {dict(Counter(each['outcome'] for each in attempts))}")
    print(f"tokens: {sum(filter(None, tokens))}, unknown in {tokens.count(None)} attempts")
    print(f"seconds waiting for the model: {sum(each['seconds'] for each in attempts):.0f}")


if __name__ == "__main__":
    main()
