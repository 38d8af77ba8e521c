"""Hooks Python's test runners as they are imported. A program that imports none is left as it is."""

from __future__ import annotations

import os
import sys

# Importing `typing` would slow the start of every Python program.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any

# For each runner's module, a name that only the real one defines, and our module that hooks it.
HOOKS = {
    "_pytest.config": ("_prepareconfig", "for_pytest"),
    "unittest": ("TestProgram", "for_unittest"),
    "doctest": ("DocTestRunner", "for_doctest"),
}


def hook(name: str, module: ModuleType) -> None:
    landmark, ours = HOOKS[name]
    if hasattr(module, landmark):
        __import__(f"{__name__}.{ours}", fromlist=["install"]).install(module)


class Loader:
    """Stands in for a runner's own loader until the module has run."""

    def __init__(self, spec: ModuleSpec) -> None:
        self.spec = spec
        self.real: Any = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self.real, name)

    def exec_module(self, module: ModuleType) -> None:
        self.spec.loader = module.__loader__ = self.real
        self.real.exec_module(module)
        hook(self.spec.name, module)

    def get_code(self, name: str) -> CodeType:
        """`python -m doctest` asks for the code, to run a second copy of the module that has no hooks."""
        code: CodeType = self.real.get_code(name)
        if name == "doctest" and "_test" in code.co_names:
            return compile("import doctest, sys; sys.exit(doctest._test())", code.co_filename, "exec")
        return code


class Finder:
    """Finds a runner's module with the finders that come after it, and gives it our loader."""

    def find_spec(
        self, name: str, path: object = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in HOOKS:
            return None
        finders: list[Any] = sys.meta_path
        for finder in finders[finders.index(self) + 1 :]:
            spec: ModuleSpec | None = finder.find_spec(name, path) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = Loader(spec)  # type: ignore[assignment]
                return spec
        return None


def install() -> None:
    sys.meta_path.insert(0, Finder())
    for name in [name for name in HOOKS if name in sys.modules]:
        hook(name, sys.modules[name])
    script, *arguments = getattr(sys, "argv", None) or [""]
    if script.endswith(".py") and "test" in os.path.basename(script):
        from . import script as test_script

        test_script.watch(script, arguments)


install()
