"""Gives `callboard` each kind of input at one size and at ten times that, and compares time and memory.

usage: growth.py CALLBOARD [--rounds N] [--only WORD]

The smaller size is already above usual use, so that starting the program does not hide the growth.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

CONFIG = """\
routing.scorer = "lexical"
runners.script = {{ kind = "command", command = ["sh", "-c", "{script}"], general = true }}
agents.mender = {{ description = "Fixes bugs" }}
"""
RUN = ["run", "--agent", "mender", "--check", "true"]

# A few words are common and most are rare, as in prose.
RANDOM = random.Random(1)
WORDS = ["".join(RANDOM.choices("abcdefghijklmnoprstuvwy", k=RANDOM.randint(3, 9))) for _ in range(20_000)]
SHARES = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def prose(words: int) -> str:
    return " ".join(RANDOM.choices(WORDS, cum_weights=SHARES, k=words))


def write(path: Path, lines: Iterable[str]) -> str:
    with path.open("a") as file:
        file.writelines(f"{line}\n" for line in lines)
    return str(path)


def task(folder: Path, kib: int) -> str:
    return write(folder.parent / "task.txt", (prose(200)[:999] for _ in range(kib)))


def roster(folder: Path, agents: int) -> str:
    lines = (json.dumps({"id": f"agent-{number}", "description": prose(25)}) for number in range(agents))
    return write(folder / "agents.jsonl", lines)


def agent_files(folder: Path, agents: int) -> list[str]:
    (place := folder / ".claude/agents").mkdir(parents=True)
    for number in range(agents):
        write(place / f"{number}.md", ["---", f"description: {prose(25)}", "tools: Read", "---", prose(200)])
    return ["agents", "list"]


def config(folder: Path, agents: int) -> list[str]:
    """Each has no description, and so gets a warning."""
    write(folder / "callboard.toml", (f"agents.agent-{number}.team = 'core'" for number in range(agents)))
    return ["agents", "list"]


def plan(folder: Path, steps: int) -> list[str]:
    chain = (
        f"[steps.s{n}]\ntask = '{prose(20)}'\nagent = 'mender'\nneeds = 's{n - 1}'" for n in range(1, steps)
    )
    lines = itertools.chain([f"final = 's{steps - 1}'", "[steps.s0]", "task = 'Begin'"], chain)
    return ["plan", "check", write(folder / "plan.toml", lines)]


def batch(folder: Path, lines: int) -> list[str]:
    roster(folder, 100)
    requests = (json.dumps({"task": prose(20)}) for _ in range(lines))
    return ["route", "--batch", write(folder / "batch.jsonl", requests)]


def script(folder: Path, command: str) -> list[str]:
    (folder / "callboard.toml").write_text(CONFIG.format(script=command))
    return [*RUN, "fix the bug"]


# The name, the smaller size, and what writes the input into a project and gives the arguments.
CASES: list[tuple[str, int, Callable[[Path, int], list[str]]]] = [
    ("route, kB of task", 100, lambda at, size: ["route", "--file", task(at, size)]),
    ("run, kB of task", 100, lambda at, size: [*RUN, "--file", task(at, size)]),
    ("route, agents", 1000, lambda at, size: ["route", "fix the bug", "--roster", roster(at, size)]),
    ("agents check, agents", 1000, lambda at, size: ["agents", "check", "--roster", roster(at, size)]),
    ("agents list, agent files", 1000, agent_files),
    ("agents list, agents in the config", 1000, config),
    ("plan check, steps", 1000, plan),
    ("route --batch, lines", 1000, batch),
    ("run, MB of output", 10, lambda at, size: script(at, f"touch new; yes | head -c {size}000000")),
    ("run, MB of patch", 3, lambda at, size: script(at, f"seq 99999999 | head -c {size}000000 > new")),
    ("run, files changed", 500, lambda at, size: script(at, f"seq {size} | split -l 1 -a 4")),
]


def measure(callboard: Path, prepare: Callable[[Path, int], list[str]], size: int) -> tuple[float, float]:
    """Gives the processor seconds of the command and its children, and the most megabytes that one held."""
    with tempfile.TemporaryDirectory() as temp:
        (project := Path(temp, "project")).mkdir()
        (home := Path(temp, "home")).mkdir()
        (project / "callboard.toml").write_text(CONFIG.format(script="touch new"))
        command = [str(callboard), *prepare(project, size)]
        env = {"PATH": os.environ["PATH"], "HOME": str(home)}
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(command, cwd=project, env=env, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                output.seek(0)
                raise SystemExit(f"{command} failed:\n{output.read(2000).decode(errors='replace')}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("callboard", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="only the cases with this in their name")
    args = parser.parse_args()

    print("| Input | Sizes | Processor seconds | Ratio | MB | Ratio |\n|---|--:|--:|--:|--:|--:|")
    for name, size, prepare in (case for case in CASES if args.only in case[0]):
        # The sizes take turns, so that a change in the machine's load falls on both.
        runs = [measure(args.callboard.resolve(), prepare, n) for n in [size, 10 * size] * args.rounds]
        cells = [name, f"{size:,}; {10 * size:,}"]
        for column, digits in enumerate([2, 0]):
            small, large = (statistics.median(run[column] for run in runs[first::2]) for first in (0, 1))
            cells += [f"{small:.{digits}f}; {large:.{digits}f}", f"{large / small:.1f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
