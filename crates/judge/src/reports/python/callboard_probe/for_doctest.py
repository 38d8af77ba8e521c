"""Follows `python -m doctest`, `doctest.testmod()` and `doctest.testfile()`. A docstring is one test."""

from __future__ import annotations

import sys
import traceback
from typing import Any

from .for_unittest import replace
from .journal import Journal, start
from .names import describe_doctest, stem


class Hooks:
    """Each method runs in place of one of doctest's, which it gets as `real`."""

    def __init__(self) -> None:
        # It is unset while an example runs, which may use doctest itself.
        self.journal: Journal | None = None

    def follow(self, real: Any, *args: Any, **named: Any) -> Any:
        journal = start("doctest")
        if journal is None:
            return real(*args, **named)
        self.journal = journal
        last_event = None
        try:
            returned = real(*args, **named)
            last_event = "end"
            return returned
        except Exception:
            last_event = "end"
            raise
        finally:
            self.journal = None
            journal.close(last_event)

    def command(self, real: Any) -> Any:
        if len(sys.argv) < 2 or {"-h", "--help"} & set(sys.argv):
            return real()
        return self.follow(self.each_file, real)

    def each_file(self, real: Any) -> Any:
        """The command stops at the first file that fails, so it gets them one at a time."""
        journal, argv = self.journal, sys.argv
        pairs = list(zip(argv, argv[1:]))
        files = [
            word for before, word in pairs if not word.startswith("-") and before not in ("-o", "--option")
        ]
        if journal is None or not files:
            return real()
        options = [word for word in argv if word not in files]
        code = 0
        for file in files:
            sys.argv = [*options, file]
            try:
                code = real() or code
            except Exception:
                traceback.print_exc()
                suite = stem(file) if file.endswith(".py") else journal.settings.relative(file) or file
                journal.unloaded(suite, traceback.format_exc())
                code = 1
        return 0 if journal.settings.narrowed else code

    def run(self, real: Any, runner: Any, test: Any, *args: Any, **named: Any) -> Any:
        journal = self.journal
        if journal is None or not test.examples or args:
            return real(runner, test, *args, **named)
        fields = describe_doctest(test, journal.settings)
        if not journal.settings.selects(str(fields["name"]), str(fields["suite"])):
            test.examples = []
            return real(runner, test, **named)
        write = named.pop("out", None) or sys.stdout.write
        written: list[str] = []

        def out(text: str) -> None:
            written.append(text)
            write(text)

        self.journal = None
        try:
            result = real(runner, test, out=out, **named)
        except Exception:
            journal.write("test", status="failed", output=traceback.format_exc(), **fields)
            raise
        finally:
            self.journal = journal
        ran = result.attempted > getattr(result, "skipped", 0)
        status = "failed" if result.failed else "passed" if ran else "skipped"
        journal.write("test", status=status, output="".join(written) if result.failed else "", **fields)
        return result


def install(doctest: Any) -> None:
    hooks = Hooks()
    replace(doctest, "_test", hooks.command)
    replace(doctest, "testmod", hooks.follow)
    replace(doctest, "testfile", hooks.follow)
    replace(doctest.DocTestRunner, "run", hooks.run)
