"""Measures the most disk space that a race takes on a project with much warm build output.

usage: race_disk.py CALLBOARD [--in FOLDER] [--megabytes N] [--entrants N] [--no-sandbox]

Set-up makes the build output, and the agents and the check leave it alone. The space is read from the file
system while the race runs, so shared blocks count once. Nothing else should write to that disk meanwhile.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

FILES = 1000
SAMPLE_SECONDS = 0.02


def config(megabytes: int, entrants: int, sandbox: bool) -> str:
    size = megabytes * 1_000_000 // FILES
    fill = f"for n in $(seq {FILES}); do head -c {size} /dev/urandom > build/$n; done"
    agents = "".join(
        f'[agents.entrant-{number}]\ndescription = "Fixes bugs"\nrunner = "fix"\n'
        for number in range(entrants)
    )
    return f"""\
[workspace]
warm = ["build"]
setup = "test -d build || {{ mkdir build; {fill}; }}"
[sandbox]
mode = "{"required" if sandbox else "off"}"
[runners.fix]
kind = "command"
command = ["sh", "-c", "test -s build/{FILES} && sleep 2 && echo fixed > value.txt"]
{agents}"""


def race(command: list[str], project: Path, env: dict[str, str], idle: int) -> tuple[int, float]:
    """Gives the most bytes in use beyond `idle`, and the seconds that the race took."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as printed:
        process = subprocess.Popen(command, cwd=project, env=env, stdout=printed, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, shutil.disk_usage(project).used - idle)
            time.sleep(SAMPLE_SECONDS)
        printed.seek(0)
        task = json.load(printed)
    if process.returncode or any(attempt["outcome"] != "passed" for attempt in task["attempts"]):
        raise SystemExit(f"not every entrant passed: {task}")
    return peak, time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("callboard", type=Path)
    parser.add_argument("--in", dest="folder", type=Path, help="a folder on the file system to measure")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--entrants", type=int, default=4)
    parser.add_argument("--no-sandbox", action="store_true")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.folder) as temp:
        project, home = Path(temp, "project"), Path(temp, "home")
        project.mkdir()
        home.mkdir()
        env = {"PATH": os.environ["PATH"], "HOME": str(home)}
        (project / "value.txt").write_text("broken\n")
        (project / "callboard.toml").write_text(config(args.megabytes, args.entrants, not args.no_sandbox))
        git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
        for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *step], cwd=project, env=env, check=True, capture_output=True)

        command = [str(args.callboard.resolve()), "race", "fix the bug", "--json", "--pick", "best"]
        command += ["--check", f"test -s build/{FILES} && sleep 1 && grep -q fixed value.txt"]
        command += [f"--agent=entrant-{number}" for number in range(args.entrants)]
        os.sync()
        idle = shutil.disk_usage(project).used
        print(f"{args.entrants} entrants, {args.megabytes} MB of build output")
        for name in ["cold", "warm"]:
            peak, seconds = race(command, project, env, idle)
            ratio = peak / 1_000_000 / args.megabytes
            print(
                f"{name}  {peak / 1_000_000:.0f} MB at most, {ratio:.2f} times the output, in {seconds:.1f} s"
            )


if __name__ == "__main__":
    main()
