"""Names the tests of unittest and doctest, which go by module."""

from __future__ import annotations

import os
import sys
from typing import Any

from .journal import Settings


def module_name(name: str) -> str:
    """A file that runs as a program gets the name that it has when it is imported."""
    if name != "__main__":
        return name
    main = sys.modules[name]
    spec = getattr(main, "__spec__", None)
    return str(spec.name) if spec else stem(getattr(main, "__file__", name))


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def module_in(dotted: str) -> str:
    """The module in a name such as `tests.test_a.Case.test_b`, found without importing it."""
    parts = dotted.split(".")
    for length in range(len(parts), 0, -1):
        for entry in sys.path:
            path = os.path.join(entry, *parts[:length])
            if os.path.isfile(path + ".py"):
                return ".".join(parts[:length])
    return dotted


def describe_doctest(test: Any, settings: Settings) -> dict[str, str | None]:
    file = settings.relative(test.filename)
    if test.filename and not test.filename.endswith(".py") and test.name == os.path.basename(test.filename):
        return {"name": file or test.name, "suite": file or test.name, "file": file, "declared_as": ""}
    module = test.globs.get("__name__", test.name)
    if not (test.name + ".").startswith(module + "."):
        module = module_in(test.name)
    item = test.name[len(module) :]
    suite = module_name(module)
    return {"name": suite + item, "suite": suite, "file": file, "declared_as": item.split(".")[-1]}


def describe_case(test: Any, settings: Settings) -> dict[str, str | None]:
    if hasattr(test, "_dt_test"):
        return describe_doctest(test._dt_test, settings)
    method = getattr(test, "_testMethodName", "")
    owner = next((base for base in type(test).__mro__ if method in vars(base)), type(test))
    module = type(test).__module__
    name = test.id()
    if hasattr(test, "_testFunc"):
        owner = test._testFunc
        module, method = owner.__module__, name
        name = f"{module}.{name}"
    suite = module_name(module)
    if name.startswith(module + "."):
        name = suite + name[len(module) :]
    file = settings.relative(getattr(sys.modules.get(owner.__module__), "__file__", None))
    return {"name": name, "suite": suite, "file": file, "declared_as": method}
