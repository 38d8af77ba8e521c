"""Finds the cell's equivalent of a path in the user's folder."""

from __future__ import annotations

import ast
import os
import re
from pathlib import Path

PATH_LITERAL = re.compile(r"""(["'])/(?:(?!\1)[^\\\n]|\\.)*\1""")


def is_inside(path: Path, folder: Path) -> bool:
    return path == folder or folder in path.parents


def read_text(file: Path) -> str:
    """A file's text, which is empty if it cannot be read."""
    try:
        return file.read_text("utf-8", "surrogateescape")
    except OSError:
        return ""


def write_text(file: Path, text: str) -> None:
    """Writes a file, and never through a link."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_text(text, "utf-8", "surrogateescape")


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


class Places:
    """The user's top folder and its copy in the cell."""

    def __init__(self, top: Path, checkout: Path) -> None:
        self.top = top
        self.checkout = checkout
        # What the cell goes on using where it is, and so must see from the sandbox.
        self.borrowed: set[Path] = set()

    def in_cell(self, path: Path) -> Path | None:
        """The cell's copy of `path`. There is none of what is outside the project or only the user has."""
        for spelling in (Path(os.path.normpath(path)), path.resolve()):
            if is_inside(spelling, self.top):
                copy = self.checkout / spelling.relative_to(self.top)
                return copy if copy.exists() or not self.is_only_copy(spelling, copy) else None
        return None

    def is_only_copy(self, path: Path, copy: Path) -> bool:
        # Setuptools names a lone module without its ending.
        return path.exists() or (Path(f"{path}.py").exists() and not Path(f"{copy}.py").exists())

    def redirect(self, path: Path) -> Path:
        """The cell's copy of `path`, or else `path` itself."""
        copy = self.in_cell(path)
        if copy is None:
            self.borrow(path)
        return copy or path

    def borrow(self, path: Path) -> None:
        if not is_inside(self.top, path.resolve()):
            self.borrowed.add(path)

    def redirect_source(self, source: str) -> str:
        """Python source with each string that is a path into the project pointed at the cell."""

        def replace(literal: re.Match[str]) -> str:
            try:
                path = Path(ast.literal_eval(literal[0]))
                place = self.redirect(path)
            except (OSError, SyntaxError, ValueError):
                return literal[0]
            return literal[0] if place == path else repr(str(place))

        return PATH_LITERAL.sub(replace, source)
