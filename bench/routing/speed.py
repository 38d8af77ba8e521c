"""Times Callboard's router beside semantic-router, on one core, and fails if a target is missed.

Run it on Linux, with a Python that has requirements.txt installed:

    python bench/routing/speed.py target/release/callboard SUITE

SUITE is a folder with agents.jsonl, of about 200 agents, and cases.jsonl.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PEER = Path(__file__).with_name("peer.py")
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}

Row = dict[str, Any]


@dataclass(frozen=True)
class Run:
    answer: Row
    seconds: float
    megabytes: float


def run(*command: str | Path, stdin: str = "") -> Run:
    """Runs a program that prints JSON, and measures its time and peak memory."""
    start = time.perf_counter()
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | ONE_THREAD,
    ) as process:
        assert process.stdin and process.stdout
        with process.stdin:
            process.stdin.write(stdin.encode())
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} {command[1]} failed")
    answer = json.loads(output)
    if answer.get("scorer", "hybrid") != "hybrid":
        sys.exit("Callboard could not load its encoder, so the times would not be comparable")
    return Run(answer, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def write_suite(folder: Path, agents: list[Row], cases: list[Row]) -> Path:
    folder.mkdir()
    for name, rows in [("agents.jsonl", agents), ("cases.jsonl", cases)]:
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def grow(agents: list[Row], size: int) -> list[Row]:
    """Adds agents with new names, and with descriptions and examples drawn from the real ones."""
    draw = random.Random(0)
    examples = [example for agent in agents for example in agent["examples"]]
    added = [
        {
            "id": f"{agent['id']}-{number}",
            "description": draw.choice(agents)["description"],
            "examples": draw.sample(examples, len(agent["examples"])),
        }
        for number, agent in zip(range(size - len(agents)), itertools.cycle(agents))
    ]
    return agents + added


def measure(options: argparse.Namespace, scratch: Path) -> list[tuple[str, float, float, float]]:
    """For each target: its name, Callboard's figure, what that is held against, and the greatest ratio."""
    agents = read(options.suite / "agents.jsonl")
    cases = read(options.suite / "cases.jsonl")[: options.tasks]
    tasks = [case["task"] for case in cases]
    small = write_suite(scratch / "small", agents, cases)
    large = write_suite(scratch / "large", grow(agents, options.large), cases)

    def callboard(*arguments: str | Path) -> Run:
        return run(options.callboard, *arguments, "-C", scratch, "--json")

    def peer(tasks: list[str]) -> Run:
        return run(sys.executable, PEER, small / "agents.jsonl", stdin=json.dumps(tasks))

    # Downloads and caches are filled first, on all cores.
    for suite in [small, large]:
        callboard("route", tasks[0], "--roster", suite / "agents.jsonl")
    peer(tasks[:1])
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    rounds = []
    for _ in range(options.rounds):
        start = callboard("route", tasks[0], "--roster", small / "agents.jsonl")
        rounds.append(
            [
                callboard("eval", "route", small).answer["median_ms"],
                peer(tasks).answer["median_ms"],
                callboard("eval", "route", large).answer["median_ms"],
                start.seconds,
                peer(tasks[:1]).seconds,
                start.megabytes,
            ]
        )
    task, peer_task, large_task, seconds, peer_seconds, megabytes = map(
        statistics.median, zip(*rounds, strict=True)
    )
    return [
        ("ms a task, against semantic-router", task, peer_task, 0.6),
        (
            "seconds from start to answer, against semantic-router",
            seconds,
            peer_seconds,
            0.05,
        ),
        ("peak MB, against the limit", megabytes, 150, 1),
        (
            f"ms a task with {options.large} agents, against {len(agents)}",
            large_task,
            task,
            3,
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("callboard", type=Path)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--tasks", type=int, default=500, help="how many cases to time")
    parser.add_argument("--rounds", type=int, default=3, help="the median round is reported")
    parser.add_argument("--large", type=int, default=10_000, help="agents in the large roster")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = measure(options, Path(scratch))

    print("| Measure | Callboard | Against | Ratio | At most |\n|---|--:|--:|--:|--:|")
    for name, ours, other, limit in results:
        print(f"| {name} | {ours:.2f} | {other:.2f} | {ours / other:.3f} | {limit} |")
    sys.exit(any(ours / other > limit for _, ours, other, limit in results))


if __name__ == "__main__":
    main()
