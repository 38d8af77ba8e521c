"""Follows `python test_x.py` from its start, since it may end before it calls `unittest.main()`."""

from __future__ import annotations

import atexit
import re
import sys
import traceback

from .journal import Journal, start
from .names import stem

waiting: list[Journal] = []


def watch(path: str, arguments: list[str]) -> None:
    # With arguments of its own, the file may be doing something other than running its tests.
    if not set(arguments) <= {"-v", "--verbose", "-q", "--quiet", "-b", "--buffer", "-f", "--failfast"}:
        return
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError:
        return
    journal = start("unittest") if re.search(rb"(?m)^(    |\t)?unittest\.main\(", source) else None
    if journal:
        waiting.append(journal)
        atexit.register(finish, stem(path))


def take_or_start(runner: str) -> Journal | None:
    return waiting.pop() if waiting else start(runner)


def finish(module: str) -> None:
    if not waiting:
        return
    error = getattr(sys, "last_value", None)
    if error is not None:
        text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
        waiting[0].unloaded(module, text)
    waiting.pop().close(None if error is None else "end")
