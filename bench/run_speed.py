"""Times `callboard run` beside its floor: one set-up, the agent's own time and one pass of the suite.

usage: run_speed.py CALLBOARD [--scale X]
       run_speed.py CALLBOARD --project PATH --commit REV [--check CMD] [--setup CMD] [--prepare CMD]
                    [--agent-seconds N]

With no project it makes small ones whose waits are sleeps: 3 s of set-up, a 10 s agent and a 10 s suite.
It then times how soon the agent of a reply starts, with the same set-up.
With one, the agent waits and then applies the commit. The floor is measured just before the run, in a plain
checkout. A set-up that Callboard detects is not in the floor, so name it with --setup.
"""

import argparse
import json
import shlex
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import commits
from scripted import CannotSetUp, Clone, Commands

SETUP_SECONDS = 3
AGENT_SECONDS = 10
SUITE_SECONDS = 10
REPLIES = 5
TEST_FILES = 10
TESTS_IN_A_FILE = 5
BROKEN = "def double(n):\n    return abs(n) * 2\n"
FIXED = "def double(n):\n    return n * 2\n"


@dataclass
class Shape:
    name: str
    check: str
    base: dict[str, str]
    change: dict[str, str]


def shapes(suite_seconds: float) -> list[Shape]:
    def test(name: str, number: int) -> str:
        return (
            f"\n    def test_{name}(self):\n"
            f"        time.sleep({suite_seconds / TEST_FILES / TESTS_IN_A_FILE})\n"
            f"        self.assertEqual(double({number}), {number * 2})\n"
        )

    file = "import time\nimport unittest\n\nfrom calc import double\n\n\nclass Double(unittest.TestCase):"
    file += "".join(test(f"of_{number}", number) for number in range(TESTS_IN_A_FILE))
    code = {"calc.py": BROKEN, ".gitignore": "__pycache__\n"}
    green = code | {f"test_{number}.py": file for number in range(TEST_FILES)}
    new_test = {"test_0.py": file + test("negative", -1)}
    script = {"check.sh": f"sleep {suite_seconds}\n! grep -q abs calc.py\n"}
    fix = {"calc.py": FIXED}
    return [
        Shape("fixes a failing test", "python3 -m unittest", green | new_test, fix),
        Shape("brings a fix and its test", "python3 -m unittest", green, fix | new_test),
        Shape("fixes a plain shell check", "sh check.sh", code | script, fix),
    ]


def commit_files(clone: Clone, files: dict[str, str]) -> str:
    for path, text in files.items():
        (clone.dir / path).write_text(text)
    clone.git("add", "-A")
    clone.git("commit", "-qm", "Files")
    return clone.git("rev-parse", "HEAD").strip()


def seconds_of(clone: Clone, command: str) -> float:
    ran = clone.shell(command)
    if ran.code:
        raise SystemExit(f"{command} fails in a plain checkout: {ran.last_words()}")
    return ran.seconds


def measure(name: str, clone: Clone, commit: str, check: str, agent_seconds: float) -> None:
    clone.check_out(f"{commit}^")
    agent = clone.agent_command(commit, agent_seconds)
    floor = [
        seconds_of(clone, command) for command in (clone.commands.setup or ":", shlex.join(agent), check)
    ]
    clone.check_out(f"{commit}^")
    task, seconds = clone.play("scripted", agent, "Make the change")
    parts = " + ".join(f"{part:.1f}" for part in floor)
    print(
        f"{name:<26} floor {parts} = {sum(floor):.1f} s, run {seconds:.1f} s, "
        f"ratio {seconds / sum(floor):.2f}, {task['status']}",
        flush=True,
    )


def measure_reply(folder: Path, callboard: Path, setup_seconds: float) -> None:
    """The agent's answer is the time at which it started."""
    clone = Clone(folder, callboard, Commands("test -s turns.txt", f"sleep {setup_seconds}"))
    clone.git("init", "-q")
    commit_files(clone, {"calc.py": BROKEN})
    agent = ["sh", "-c", "date +%s.%N | tee -a turns.txt"]
    began = time.time()
    task, _ = clone.play("scripted", agent, "Make the change")
    waits = [float(task["attempts"][-1]["answer"]) - began]
    for _ in range(REPLIES):
        began = time.time()
        ran = clone.timed([str(clone.callboard), "reply", task["id"], "Go on", "--json"], clone.env)
        waits.append(float(json.loads(ran.stdout)["attempts"][-1]["answer"]) - began)
    run, reply = waits[0], statistics.median(waits[1:])
    print(
        f"the agent starts after {run:.2f} s in a run and {reply:.2f} s in a reply, ratio {reply / run:.2f}"
    )


def measure_project(args: argparse.Namespace, folder: Path) -> None:
    clone = Clone(folder, args.callboard, Commands(args.check, args.setup, args.prepare))
    clone.copy_from(args.project)
    commit = clone.git("-C", str(args.project.resolve()), "rev-parse", f"{args.commit}^{{commit}}").strip()
    clone.git("fetch", "-q", "--update-shallow", str(args.project.resolve()), commit)

    # Builds are warmed on another tree, so that Callboard has no baseline yet for the run that is timed.
    other = commits.with_comment(clone, f"{commit}^", [])
    clone.check_out(other)
    task, _ = clone.play("scripted", clone.agent_command(commits.with_comment(clone, other, [])), "Warm up")
    check = clone.check_of(task)
    if not check:
        raise SystemExit(f"no check was found, so give one with --check. {task.get('reason') or ''}")
    clone.shell(clone.commands.setup or ":")
    clone.shell(check)
    measure(commit[:10], clone, commit, check, args.agent_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("callboard", type=Path)
    parser.add_argument("--scale", type=float, default=1, metavar="X", help="multiply the sleeps by this")
    parser.add_argument("--project", type=Path, metavar="PATH")
    parser.add_argument("--commit", default="HEAD", metavar="REV")
    Commands.add_flags(parser)
    parser.add_argument("--agent-seconds", type=float, default=AGENT_SECONDS, metavar="N")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as temp:
        if args.project:
            try:
                measure_project(args, Path(temp))
            except CannotSetUp as error:
                raise SystemExit(str(error)) from None
            return
        for number, shape in enumerate(shapes(SUITE_SECONDS * args.scale)):
            commands = Commands(shape.check, f"sleep {SETUP_SECONDS * args.scale}")
            clone = Clone(Path(temp, str(number)), args.callboard, commands)
            clone.git("init", "-q")
            commit_files(clone, shape.base)
            commit = commit_files(clone, shape.change)
            measure(shape.name, clone, commit, shape.check, args.agent_seconds * args.scale)
        measure_reply(Path(temp, "reply"), args.callboard, SETUP_SECONDS * args.scale)


if __name__ == "__main__":
    main()
