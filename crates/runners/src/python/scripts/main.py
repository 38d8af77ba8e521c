"""Carries out one request, which is read as JSON from stdin, and answers with a last line of JSON.

It runs on whichever Python the user has, from 3.8 on, and needs only the standard library.
"""

from __future__ import annotations

import json
import site
import sys
import venv
from pathlib import Path
from typing import Any

from commands import add_commands
from generated import copy_generated
from layers import add_layers
from places import Places, is_inside, write_text
from sources import prefer_sources

# Lets Callboard record results by test. The name sorts last, so the hook sees the finished path.
HOOK_FILE = "zz-callboard-hook.pth"
HOOK = (
    'import os, sys; p = os.environ.get("CALLBOARD_PYTHON_HOOK"); '
    'p and exec(compile(open(p).read(), p, "exec"), {"__file__": p, "__name__": "callboard_hook"})\n'
)


def mirror(request: dict[str, Any], places: Places) -> None:
    """Makes a thin copy of the environment that runs this script."""
    if request["copy_generated"]:
        copy_generated(places.top, places.checkout, places.checkout)
    folder = Path(request["folder"])
    # Before Python 3.11, a new environment would be based on this one's link to the interpreter.
    vars(sys)["_base_executable"] = str(base_interpreter())
    venv.EnvBuilder(symlinks=True).create(folder)
    write_text(folder / ".gitignore", "*\n")
    own = site_folders(folder)[0]
    layers = active_site_folders()
    add_layers(layers, own, places, request["for_uv"])
    prefer_sources(layers, own, places, request["projects"])
    add_commands(layers, folder / "bin", places)
    write_text(own / HOOK_FILE, HOOK)
    for needed in (sys.prefix, sys.base_prefix, base_interpreter()):
        places.borrow(Path(needed))


def adopt(request: dict[str, Any], places: Places) -> None:
    """Completes the environments that set-up made or installed into."""
    for folder in request["folders"]:
        for own in site_folders(Path(folder)):
            prefer_sources([own], own, places, request["projects"])
            write_text(own / HOOK_FILE, HOOK)


def base_interpreter() -> Path:
    real = Path(sys.executable).resolve()
    if sys.prefix != sys.base_prefix and is_inside(real, Path(sys.prefix).resolve()):
        return Path(sys.base_prefix, "bin", f"python{sys.version_info.major}.{sys.version_info.minor}")
    return real


def site_folders(environment: Path) -> list[Path]:
    return sorted(environment.glob("lib/*/site-packages"))


def active_site_folders() -> list[Path]:
    """This interpreter's site folders, in the order in which it searches them."""
    known = {*site.getsitepackages(), site.getusersitepackages()}
    return [Path(folder) for folder in dict.fromkeys(sys.path) if folder in known]


def main() -> None:
    request = json.loads(sys.stdin.buffer.read())
    places = Places(Path(request["top"]), Path(request["checkout"]))
    {"mirror": mirror, "adopt": adopt}[request["action"]](request, places)
    answer = {"borrowed": sorted(map(str, places.borrowed)), "commands": str(Path(sys.executable).parent)}
    print(f"\n{json.dumps(answer)}")


if __name__ == "__main__":
    main()
