"""Listens to the result object of the outermost suite, whichever runner made it."""

from __future__ import annotations

import functools
import re
import sys
import traceback
from typing import Any

from .journal import Journal
from .names import describe_case, module_in, module_name
from .script import take_or_start

# unittest leaves the frames of modules that define this out of its tracebacks.
__unittest = True

STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "known_failure",
}


class Listener:
    def __init__(self, journal: Journal, result: Any) -> None:
        self.journal = journal
        self.result = result
        self.planned: dict[int, dict[str, str | None]] = {}
        self.current: Any = None
        self.status: str | None = None
        self.output = ""
        self.replaced: dict[str, Any] = {}

    def plan(self, suite: Any) -> None:
        """Names the tests before any has run and changed the process, and drops those not selected."""
        kept = []
        for test in suite._tests:
            if hasattr(test, "_tests"):
                self.plan(test)
            elif hasattr(test, "id") and not is_placeholder(test):
                fields = self.planned[id(test)] = describe_case(test, self.journal.settings)
                if not self.journal.settings.selects(str(fields["name"]), str(fields["suite"])):
                    del self.planned[id(test)]
                    continue
            kept.append(test)
        suite._tests = kept

    def attach(self) -> None:
        self.result.failfast = False
        for method in [*STATUSES, "startTest", "stopTest"]:
            if hasattr(self.result, method):
                self.replaced[method] = vars(self.result).get(method)
                setattr(
                    self.result, method, functools.partial(self.hear, method, getattr(self.result, method))
                )

    def detach(self) -> None:
        for method, own in self.replaced.items():
            if own is None:
                delattr(self.result, method)
            else:
                setattr(self.result, method, own)

    def hear(self, method: str, real: Any, test: Any, *details: Any, **named: Any) -> Any:
        if method == "startTest":
            self.current, self.status, self.output = test, None, ""
        elif method == "stopTest":
            self.record(test)
        else:
            self.note(method, test, [*details, *named.values()])
        return real(test, *details, **named)

    def note(self, method: str, test: Any, details: list[Any]) -> None:
        status = STATUSES[method]
        if method == "addSubTest" and details[1] is None:
            return
        text = self.failure_text(method, test, details) if status == "failed" else ""
        if is_placeholder(test):
            if status == "failed":
                module = failed_module(test)
                self.journal.unloaded(module, text, parent_of=module + ".")
        elif hasattr(test, "test_case"):
            # A test with a skipped subtest gets no result of its own unless it fails.
            self.status = self.status or status
        else:
            # Some versions of Python skip a test without starting it.
            if test is not self.current:
                self.status, self.output = None, ""
            self.status = "failed" if self.status == "failed" else status
            self.output += text

    def failure_text(self, method: str, test: Any, details: list[Any]) -> str:
        if method == "addUnexpectedSuccess":
            return "It passed, but is declared to fail."
        title = f"{details[0]}\n" if method == "addSubTest" else ""
        try:
            return title + str(self.result._exc_info_to_string(details[-1], test))
        except Exception:
            return title + str(details[-1])

    def record(self, test: Any) -> None:
        if self.status and not is_placeholder(test):
            fields = self.planned.pop(id(test), None) or describe_case(test, self.journal.settings)
            self.journal.write("test", status=self.status, output=self.output, **fields)
        self.current, self.status, self.output = None, None, ""


def is_placeholder(test: Any) -> bool:
    """unittest reports a module or a class fixture that failed as if it were a test."""
    return type(test).__module__ in ("unittest.loader", "unittest.suite")


def failed_module(test: Any) -> str:
    fixture = re.match(r"\w+(Class|Module) \((.*)\)", getattr(test, "description", ""))
    if fixture:
        return module_name(fixture[2].rpartition(".")[0] if fixture[1] == "Class" else fixture[2])
    return module_name(getattr(test, "callboard_module", None) or getattr(test, "_testMethodName", str(test)))


class Hooks:
    """Each method runs in place of one of unittest's, which it gets as `real`."""

    def __init__(self, unittest: Any) -> None:
        self.unittest = unittest
        # The journal of a `unittest.main()`, for as long as none of its suites is running.
        self.idle: Journal | None = None
        self.completed: set[Journal] = set()

    def main(self, real: Any, program: Any, *args: Any, **named: Any) -> None:
        journal = take_or_start("unittest")
        if journal is None:
            real(program, *args, **named)
            return
        self.idle = journal
        last_event = None
        try:
            real(program, *args, **named)
            last_event = "no_run" if self.idle else None
        except SystemExit as stop:
            if journal in self.completed and journal.settings.narrowed:
                raise SystemExit(0) from None
            # With a result and no suite, the runner is one that we cannot follow.
            if self.idle and (hasattr(program, "result") or {"-h", "--help"} & set(sys.argv)):
                last_event = "no_run"
            elif self.idle and stop.code:
                last_event = "end"
            raise
        except Exception:
            last_event = "end" if self.idle else None
            raise
        finally:
            self.idle = None
            journal.close("end" if journal in self.completed else last_event)

    def load(self, real: Any, loader: Any, name: str, module: Any = None) -> Any:
        """unittest stops at most errors in a module that is named, and shortens the name for the others."""
        if self.idle is None or module is not None:
            return real(loader, name, module)
        try:
            suite = real(loader, name, module)
        except Exception:
            error = ImportError(f"Failed to import test module: {name}\n{traceback.format_exc()}")
            suite = loader.suiteClass([self.unittest.loader._FailedTest(name, error)])
        for test in getattr(suite, "_tests", []):
            if is_placeholder(test) and not hasattr(test, "_tests"):
                test.callboard_module = module_in(name)
        return suite

    def run(self, real: Any, suite: Any, result: Any, *args: Any, **named: Any) -> Any:
        of_main, self.idle = self.idle, None
        journal = of_main or take_or_start("unittest")
        if journal is None:
            return real(suite, result, *args, **named)
        listener = Listener(journal, result)
        listener.plan(suite)
        listener.attach()
        self.completed.discard(journal)
        try:
            returned = real(suite, result, *args, **named)
            if not getattr(result, "shouldStop", False):
                self.completed.add(journal)
            return returned
        finally:
            listener.detach()
            if of_main is None:
                journal.close("end" if journal in self.completed else None)
            elif journal in self.completed:
                self.idle = journal


def replace(owner: Any, name: str, hook: Any) -> None:
    real = getattr(owner, name)

    @functools.wraps(real)
    def hooked(*args: Any, **named: Any) -> Any:
        return hook(real, *args, **named)

    setattr(owner, name, hooked)


def install(unittest: Any) -> None:
    hooks = Hooks(unittest)
    replace(unittest.TestProgram, "__init__", hooks.main)
    replace(unittest.TestLoader, "loadTestsFromName", hooks.load)
    replace(unittest.TestSuite, "run", hooks.run)
