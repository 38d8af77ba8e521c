"""A scratch clone in which `callboard run` is played with scripted agents."""

import argparse
import json
import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Where a clone keeps the newest commit of the repository that it copies.
SOURCE = "refs/source"
# When one of these changes, a developer prepares their clone again.
MANIFEST = re.compile(
    r"(^|/)(package(-lock)?\.json|pnpm-lock\.yaml|pyproject\.toml|setup\.(py|cfg)|[^/]*requirements[^/]*\.txt"
    r"|requirements/.*|Cargo\.toml|go\.(mod|sum)|Gemfile|composer\.json|pom\.xml|[^/]*\.lock)$"
)
# Tools whose settings, such as the address of a package index, must survive the move of XDG_CONFIG_HOME.
TOOL_SETTINGS = ["pip", "uv", "go", "pnpm"]
TIMEOUT_SECONDS = 3600


class CannotSetUp(Exception):
    pass


@dataclass
class Ran:
    code: int
    seconds: float
    stdout: str
    stderr: str

    def last_words(self) -> str:
        return " ".join((self.stdout + self.stderr).split())[-300:]


@dataclass
class Commands:
    """What the user would type. Callboard detects a check or a set-up that is None."""

    check: str | None = None
    setup: str | None = None
    prepare: str | None = None

    @staticmethod
    def add_flags(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--check", metavar="CMD", help="passed to callboard run")
        parser.add_argument("--setup", metavar="CMD", help="passed to callboard run")
        parser.add_argument(
            "--prepare", metavar="CMD", help="what a developer runs in their clone, such as making a .venv"
        )


class Clone:
    def __init__(self, folder: Path, callboard: Path, commands: Commands) -> None:
        self.folder = folder.resolve()
        self.dir = self.folder / "clone"
        self.callboard = callboard.resolve()
        self.commands = commands
        self.prepared_for: list[str] | None = None
        self.dir.mkdir(parents=True, exist_ok=True)
        (self.folder / "config" / "callboard").mkdir(parents=True, exist_ok=True)

        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        for tool in TOOL_SETTINGS:
            link = self.folder / "config" / tool
            if (settings / tool).exists() and not link.is_symlink():
                link.symlink_to(settings / tool)
        foreign = ("CALLBOARD_", "GIT_", "VIRTUAL_ENV")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        for kind in ("config", "cache", "data", "state"):
            self.env[f"XDG_{kind.upper()}_HOME"] = str(self.folder / kind)
        self.env |= {"GIT_CONFIG_GLOBAL": os.devnull}

    def copy_from(self, repository: Path) -> str:
        """Copies a repository's history without writing to it, and gives the commit at its HEAD."""
        self.git("init", "-q")
        self.git("fetch", "-q", "--update-shallow", "--tags", str(repository.resolve()), f"+HEAD:{SOURCE}")
        return self.git("rev-parse", SOURCE).strip()

    def git(self, *args: str, stdin: str = "", index: Path | None = None) -> str:
        """Text goes in and out with its bytes and its line breaks unchanged."""
        done = subprocess.run(
            ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", *args],
            cwd=self.dir,
            env=self.env | ({"GIT_INDEX_FILE": str(index)} if index else {}),
            input=stdin.encode(errors="surrogateescape"),
            capture_output=True,
        )
        if done.returncode:
            raise SystemExit(f"git {' '.join(args)}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="surrogateescape")

    def tree(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}").strip()

    def check_out(self, commit: str) -> None:
        """Leaves the clone clean at a commit, and prepared for that commit's manifests."""
        self.git("checkout", "-q", "-f", "-B", "bench", commit)
        self.git("clean", "-qfd")
        files = self.git("ls-tree", "-r", "-z", commit).split("\0")
        manifests = [file for file in files if MANIFEST.search(file.partition("\t")[2])]
        if not self.commands.prepare or manifests == self.prepared_for:
            return
        self.prepared_for = None
        prepared = self.shell(self.commands.prepare)
        if prepared.code:
            raise CannotSetUp(f"--prepare failed: {prepared.last_words()}")
        self.prepared_for = manifests
        # Callboard takes uncommitted files into its base, so they would show up in the delivered tree.
        self.git("checkout", "-q", "-f")
        made = self.git("ls-files", "-z", "--others", "--exclude-standard", "--directory").split("\0")
        (self.dir / ".git" / "info").mkdir(exist_ok=True)
        with (self.dir / ".git" / "info" / "exclude").open("a") as exclude:
            exclude.writelines(f"/{path}\n" for path in made if path)

    def shell(self, command: str) -> Ran:
        """Runs a command in the clone as its developer would, with any `.venv` activated."""
        # Python's cache goes by size and by seconds, which two quick checkouts can share.
        env = self.env | {"PYTHONDONTWRITEBYTECODE": "1", "CI": "1"}
        if (self.dir / ".venv").is_dir():
            env["PATH"] = f"{self.dir / '.venv' / 'bin'}{os.pathsep}{env['PATH']}"
        return self.timed(["sh", "-c", command], env)

    def timed(self, command: list[str], env: dict[str, str]) -> Ran:
        started = time.perf_counter()
        with subprocess.Popen(
            command,
            cwd=self.dir,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                stdout, stderr = "", f"stopped after {TIMEOUT_SECONDS} s"
            except KeyboardInterrupt:
                os.killpg(process.pid, signal.SIGINT)
                raise
        return Ran(process.returncode, time.perf_counter() - started, stdout, stderr)

    def agent_command(self, target: str, seconds: float = 0) -> list[str]:
        """A command that waits, and then turns the commit that is checked out into `target`."""
        patch = self.folder / "agent.patch"
        diff = self.git("diff", "--binary", "--no-renames", "HEAD", target)
        patch.write_bytes(diff.encode(errors="surrogateescape"))
        # The sandbox shows a file that is an argument of the command.
        return ["sh", "-c", f'sleep {seconds} && git apply --whitespace=nowarn "$0"', str(patch)]

    def play(
        self, agent: str, command: list[str], task: str, attempts: int = 1
    ) -> tuple[dict[str, Any], float]:
        """Gives the task as `callboard run --json` prints it, and the seconds that the run took."""
        # With a runner in the config, no agent CLI of this machine is detected.
        (self.folder / "config" / "callboard" / "callboard.toml").write_text(
            '[routing]\nscorer = "lexical"\n\n'
            f'[runners.{agent}]\nkind = "command"\ncommand = {json.dumps(command)}\ngeneral = false\n\n'
            f'[agents.{agent}]\ndescription = "Applies a patch"\nrunner = "{agent}"\n'
        )
        flags = ["--json", "--attempts", str(attempts), "--agent", agent]
        for flag, value in (("check", self.commands.check), ("setup", self.commands.setup)):
            if value is not None:
                flags.append(f"--{flag}={value}")
        ran = self.timed([str(self.callboard), "run", *flags, "--", task], self.env)
        try:
            printed: dict[str, Any] = json.loads(ran.stdout)
        except json.JSONDecodeError:
            printed = {}
        return (
            printed if "status" in printed else {"status": "error", "reason": ran.last_words()}
        ), ran.seconds

    def check_of(self, task: dict[str, Any]) -> str | None:
        """The check that was typed, or else those that Callboard detected for a task."""
        detected = [f"({check['run']})" for check in task.get("checks", []) if check.get("run")]
        return self.commands.check or " && ".join(detected) or None
