"""Times `callboard run` on a large repository beside two `git worktree add` and `remove` of it.

usage: run_overhead.py CALLBOARD [--files N] [--rounds N]

The agent touches one file and the check is `true`, so all that is timed is Callboard's own work.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

CONFIG = """\
[runners.touch]
kind = "command"
command = ["sh", "-c", "echo changed >> d0/f0.txt"]

[agents.toucher]
description = "Touches one file"
runner = "touch"
"""


def timed(commands: list[list[str]], cwd: Path, env: dict[str, str]) -> tuple[float, float]:
    """Gives the seconds that the commands took in turn, and the most megabytes that any process held."""
    started, peak = time.perf_counter(), 0
    for command in commands:
        process = subprocess.Popen(
            command, cwd=cwd, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"{' '.join(command)} exited with {process.returncode}")
        peak = max(peak, usage.ru_maxrss)
    return time.perf_counter() - started, peak / 1024


def make_repository(folder: Path, files: int, env: dict[str, str]) -> None:
    for number in range(files):
        file = folder / f"d{number // 100}" / f"f{number}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"line {line} of file {number}\n" for line in range(40)))
    (folder / "callboard.toml").write_text(CONFIG)
    git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    timed(
        [[*git, *args] for args in (["init"], ["add", "-A"], ["commit", "-m", "Files"], ["gc"])], folder, env
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("callboard", type=Path)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=11)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as temp:
        repository, home = Path(temp, "repository"), Path(temp, "home")
        home.mkdir()
        env = {"PATH": os.environ["PATH"], "HOME": str(home)}
        make_repository(repository, args.files, env)
        worktree = [
            ["git", "worktree", "add", "--detach", "../tree"],
            ["git", "worktree", "remove", "../tree"],
        ]
        run = [
            str(args.callboard.resolve()),
            "run",
            "touch one file",
            "--agent",
            "toucher",
            "--check",
            "true",
        ]
        # The two take turns, so that a change in the machine's load falls on both.
        rounds = [
            (timed(worktree * 2, repository, env), timed([run], repository, env)) for _ in range(args.rounds)
        ]

    git_seconds = statistics.median(git[0] for git, _ in rounds)
    run_seconds = statistics.median(ours[0] for _, ours in rounds)
    print(f"{args.files} files, median of {args.rounds}, {'with' if shutil.which('bwrap') else 'no'} sandbox")
    print(f"two worktrees added and removed  {git_seconds:.3f} s")
    print(
        f"callboard run                    {run_seconds:.3f} s, {max(ours[1] for _, ours in rounds):.0f} MB"
    )
    print(f"ratio                            {run_seconds / git_seconds:.2f}")


if __name__ == "__main__":
    main()
