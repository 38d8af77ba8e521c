"""Writes one runner's events for `events.rs` to read, and knows which tests are selected."""

from __future__ import annotations

import io
import os
from json import dumps, load

VARIABLE = "CALLBOARD_PROBE"
MAX_TEXT = 16384


class Settings:
    def __init__(self, path: str) -> None:
        with open(path, encoding="utf-8") as file:
            settings = load(file)
        self.path = path
        self.checkout: str = settings["checkout"]
        self.results: str = settings["results"]
        self.narrowed = settings["only"] is not None
        self.suites: set[str] = {test["suite"] for test in settings["only"] or []}
        self.functions = {without_parameters(test["name"], test["suite"]) for test in settings["only"] or []}
        # A report has a mark such as `<checkout>` for the part of a name that varies.
        self.prefixes = tuple(name.split("<")[0] for name in self.functions if "<" in name)

    def selects(self, name: str, suite: str) -> bool:
        """All the cases of a parametrized test run together, since their names may vary between runs."""
        function = without_parameters(name, suite)
        return not self.narrowed or function in self.functions or name.startswith(self.prefixes)

    def relative(self, path: str | None) -> str | None:
        """The path from the top of the checkout, if it is in there."""
        if not path:
            return None
        folder, name = os.path.split(os.path.abspath(path))
        real = os.path.join(os.path.realpath(folder), name)
        return real[len(self.checkout) + 1 :] if real.startswith(self.checkout + os.sep) else None


def without_parameters(name: str, suite: str) -> str:
    start = len(suite) if name.startswith(suite) else 0
    return name[:start] + name[start:].split("[")[0].split(" ")[0].split("@")[0]


def clip(text: str) -> str:
    if len(text) > MAX_TEXT:
        text = text[: MAX_TEXT // 2] + "\n...\n" + text[-MAX_TEXT // 2 :]
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


class Journal:
    """While one is open the variable is unset, so a runner that a test starts opens none."""

    def __init__(self, runner: str, settings: Settings) -> None:
        self.settings = settings
        self.pid = os.getpid()
        number = len(os.listdir(settings.results))
        while True:
            try:
                self.file = io.FileIO(os.path.join(settings.results, f"{number}.run"), "x")
                break
            except FileExistsError:
                number += 1
        self.file.write(f"events\n{runner}\nshared\n".encode())
        del os.environ[VARIABLE]

    def write(self, event: str, **fields: str | None) -> None:
        # A test that forks leaves its child with a copy of the runner.
        if os.getpid() == self.pid and not self.file.closed:
            clipped = {key: value and clip(value) for key, value in fields.items()}
            self.file.write(dumps({"event": event, **clipped}).encode() + b"\n")

    def unloaded(self, suite: str, error: str, parent_of: str | None = None) -> None:
        """A folder or package that fails takes with it the suites whose names start with `parent_of`."""
        inside = [
            name for name in self.settings.suites if parent_of is not None and name.startswith(parent_of)
        ]
        for name in sorted({suite, *inside}):
            self.write("unloaded", suite=name, error=error)

    def close(self, event: str | None = "end") -> None:
        """With no last event, the results count as cut short."""
        if event:
            self.write(event)
        self.file.close()
        if os.getpid() == self.pid:
            os.environ[VARIABLE] = self.settings.path


def start(runner: str) -> Journal | None:
    """Gives no journal to a runner inside another, nor where the results cannot be written."""
    path = os.environ.get(VARIABLE)
    try:
        return Journal(runner, Settings(path)) if path else None
    except OSError:
        return None
