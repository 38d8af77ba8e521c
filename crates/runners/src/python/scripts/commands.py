"""Gives a new environment the commands of the user's, run by its own interpreter.

None is a link, because some installers write through a link to the file behind it.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import site
import sys
import sysconfig
from pathlib import Path

from installed import distributions
from places import Places, entries, read_text, write_text

# Installers write the second form where the interpreter's path is long or holds a space.
PYTHON_SHEBANG = re.compile(r"#!.*(python|pypy)[^/\n]*\n|#!/bin/sh\n'''exec' .*\n' '''.*\n")


def add_commands(layers: list[Path], folder: Path, places: Places) -> None:
    is_venv = sys.prefix != sys.base_prefix
    own = entries(Path(sys.prefix, "bin")) if is_venv else []
    for command in own + shared_commands(layers):
        copy = folder / command.name
        if command.is_file() and os.access(command, os.X_OK) and not os.path.lexists(copy):
            write_command(copy, copy_of(command, folder / "python", places))

    # Any other pip would install into the environment that it belongs to.
    pip = shutil.which("pip3") or shutil.which("pip")
    for name in ("pip", "pip3"):
        if pip and not (folder / name).exists():
            write_command(folder / name, launcher([pip, "--python", str(folder / "python")]))


def shared_commands(layers: list[Path]) -> list[Path]:
    """The commands of packages that are in no virtual environment, unless PATH prefers another."""
    scripts = sysconfig.get_path("scripts", vars={"base": sys.base_prefix})
    folders = [Path(site.getuserbase(), "bin"), Path(scripts), Path(sys.base_prefix, "bin")]
    shared = [
        layer for layer in layers if sys.prefix == sys.base_prefix or Path(sys.prefix) not in layer.parents
    ]
    found = []
    for name in (name for layer in shared for each in distributions(layer) for name in each.commands()):
        files = [folder / name for folder in folders if (folder / name).is_file()]
        preferred = shutil.which(name)
        if preferred and Path(preferred).parent.name != "shims":
            files = [file for file in files if file.samefile(preferred)]
        found += files[:1]
    return found


def copy_of(command: Path, python: Path, places: Places) -> str:
    with command.open("rb") as file:
        text = read_text(command) if file.read(2) == b"#!" else ""
    shebang = PYTHON_SHEBANG.match(text)
    if not shebang:
        return launcher([str(places.redirect(command.resolve()))])
    # The shell and Python both read this, and a shebang could not hold a path with a space.
    start = f"#!/bin/sh\n'''exec' {shlex.quote(str(python))} \"$0\" \"$@\"\n' '''\n"
    body = text[shebang.end() :]
    if "EASY-INSTALL-DEV-SCRIPT" in body:
        body = places.redirect_source(body)
    if re.search(r"(?m)^from __future__", body):
        # Such an import may follow only one string, which may be the script's own docstring.
        source = python.parent.parent / "scripts" / command.name
        write_text(source, body)
        return launcher([str(python), str(source)])
    return start + body


def launcher(words: list[str]) -> str:
    return f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n'


def write_command(file: Path, text: str) -> None:
    write_text(file, text)
    file.chmod(0o755)
