"""Adds a plugin to pytest, before it reads any conftest.py."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any, Callable, TypeVar

from .journal import Journal, Settings, start

Hook = TypeVar("Hook", bound=Callable[..., Any])


def hookimpl(**options: bool) -> Callable[[Hook], Hook]:
    """Does what `pytest.hookimpl` does, which cannot be imported while pytest itself is being imported."""

    def mark(function: Hook) -> Hook:
        vars(function)["pytest_impl"] = options
        return function

    return mark


class FileFilter:
    """Keeps a narrowed run from collecting the other test files, which can take longer than its tests do."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        """None leaves the choice to pytest. A package is collected through its `__init__.py`."""
        if not collection_path.is_file() or collection_path.name == "__init__.py":
            return None
        suite = self.settings.relative(str(collection_path))
        return True if suite and suite not in self.settings.suites else None


class Steering:
    """Keeps pytest going after failures, and narrows it. Each xdist worker has one too."""

    def __init__(self, settings: Settings | None) -> None:
        self.settings = settings
        self.root = ""

    @hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        path = getattr(config, "workerinput", {}).get("callboard")
        self.settings = Settings(path) if path else self.settings
        if self.settings:
            self.root = str(getattr(config, "rootpath", None) or config.rootdir)
            config.option.maxfail = 0
            config.option.continue_on_collection_errors = True
            config.option.stepwise = config.option.stepwise_skip = False
            # Both `version_tuple` and the hook's `collection_path` came with pytest 7.
            if self.settings.narrowed and hasattr(sys.modules.get("pytest"), "version_tuple"):
                config.pluginmanager.register(FileFilter(self.settings))

    @hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self.settings:
            node.workerinput["callboard"] = self.settings.path

    @hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        if self.settings and self.settings.narrowed:
            kept: list[Any] = []
            dropped: list[Any] = []
            for item in items:
                (kept if self.settings.selects(*self.name_and_suite(item)) else dropped).append(item)
            items[:] = kept
            config.hook.pytest_deselected(items=dropped)

    def name_and_suite(self, node: Any) -> tuple[str, str]:
        """A node's id starts at pytest's root folder, and our names at the top of the checkout."""
        assert self.settings
        path, separator, rest = node.nodeid.partition("::")
        file = os.path.join(self.root, path)
        if not os.path.isfile(file) and getattr(node, "location", None) and separator:
            file = os.path.join(self.root, node.location[0])
        suite = self.settings.relative(file) or path
        return suite + separator + rest, suite


class Recorder(Steering):
    def __init__(self, journal: Journal) -> None:
        super().__init__(journal.settings)
        self.journal = journal
        self.reports: dict[object, list[Any]] = {}
        self.sources: dict[str, str] = {}
        self.cut_short = False

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            _, suite = self.name_and_suite(report)
            self.journal.unloaded(suite or ".", str(report.longrepr), parent_of=suite + "/")

    def pytest_runtest_logreport(self, report: Any) -> None:
        key = (report.nodeid, getattr(report, "node", None))
        self.reports.setdefault(key, []).append(report)
        if report.outcome == "rerun":
            del self.reports[key]
        # The report of a crashed xdist worker belongs to no phase.
        elif report.when not in ("setup", "call"):
            self.record(self.reports.pop(key))

    def record(self, reports: list[Any]) -> None:
        status = status_of(reports)
        if status is None:
            return
        name, suite = self.name_and_suite(reports[0])
        path, _, title = reports[0].location
        declared_as = name[len(suite) :].split("[")[0].split("@")[0].split("::")[-1]
        if title.startswith("[doctest] "):
            declared_as = documented_item(declared_as, suite)
        output = "\n".join(failure_text(report) for report in reports if report.failed)
        file = self.declaring_file(path, declared_as) or self.journal.settings.relative(
            os.path.join(self.journal.settings.checkout, suite)
        )
        self.journal.write(
            "test", name=name, status=status, suite=suite, file=file, declared_as=declared_as, output=output
        )

    def declaring_file(self, path: str, function: str) -> str | None:
        """An inherited test is declared in another file than the one that it is collected from."""
        path = os.path.join(self.root, path)
        if path not in self.sources:
            try:
                with open(path, encoding="utf-8", errors="replace") as file:
                    self.sources[path] = file.read()
            except OSError:
                self.sources[path] = ""
        return self.journal.settings.relative(path) if f"def {function}(" in self.sources[path] else None

    def pytest_keyboard_interrupt(self) -> None:
        """pytest calls this for `pytest.exit()` too."""
        self.cut_short = True

    def pytest_internalerror(self) -> None:
        self.cut_short = True

    @hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if self.journal.settings.narrowed:
            session.exitstatus = 0

    @hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        self.journal.close(None if self.cut_short else "end")


def status_of(reports: list[Any]) -> str | None:
    if any(report.failed for report in reports):
        return "failed"
    # Only the report of a subtest has a context.
    own = [report for report in reports if not hasattr(report, "context")]
    for report in own:
        if report.skipped:
            return "known_failure" if hasattr(report, "wasxfail") else "skipped"
    return "passed" if any(report.when == "call" for report in own) else None


def failure_text(report: Any) -> str:
    return "\n".join([str(report.longrepr), *(f"{title}\n{text}" for title, text in report.sections)])


def documented_item(dotted: str, file: str) -> str:
    module, extension = os.path.splitext(file)
    if module.endswith("/__init__"):
        module = os.path.dirname(module)
    is_module = ("/" + module).endswith("/" + dotted.replace(".", "/")) or dotted == "__init__"
    return "" if extension != ".py" or is_module else dotted.split(".")[-1]


def install(module: Any) -> None:
    prepare = module._prepareconfig

    def prepare_with_plugin(args: Any = None, plugins: Any = None, *more: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        journal = start("pytest")
        if journal is None:
            # A worker learns only later whether its controller is the one that we follow.
            if plugins is None and "PYTEST_XDIST_WORKER" in os.environ:
                plugins = [Steering(None)]
            return prepare(args, plugins, *more, **named)
        try:
            config = prepare(args, [*(plugins or []), Recorder(journal)], *more, **named)
        except Exception as error:
            conftest = journal.settings.relative(str(getattr(error, "path", "")))
            if conftest and isinstance(error, module.ConftestImportFailure):
                folder = conftest[: -len(os.path.basename(conftest))]
                cause = error.__cause__ or error
                text = "".join(traceback.format_exception(type(cause), cause, cause.__traceback__))
                journal.unloaded(conftest, text, parent_of=folder)
            journal.close()
            raise
        except BaseException:
            journal.close(None)
            raise
        if any(getattr(config.option, name, None) for name in ("version", "help", "markers")):
            journal.close("no_run")
        return config

    module._prepareconfig = prepare_with_plugin
