"""Copies the git-ignored files that a build left among the sources, without which they do not import."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from places import entries

# Other ignored modules are left behind, because local settings hold secrets.
GENERATED = re.compile(
    r"_*version_*\.py|_version_\w+\.py|.*_pb2(_grpc)?\.py|.*\.(so|dylib|egg-info)|(uv|poetry|pdm|Pipfile)\.lock"
)


def copy_generated(original: Path, copy: Path, checkout: Path) -> None:
    """Copies from the folder `original` to its equivalent `copy`, which is in `checkout`."""
    missing: dict[bytes, Path] = {}
    for folder, subfolders, _ in os.walk(copy):
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name != "node_modules"]
        for file in entries(original / Path(folder).relative_to(copy)):
            place = Path(folder, file.name)
            if GENERATED.fullmatch(file.name) and file.exists() and not os.path.lexists(place):
                missing[os.fsencode(place) + (b"/" if file.is_dir() else b"")] = file
    if not missing:
        return
    # Whatever git does not ignore would become part of an agent's patch.
    command = ["git", "-C", str(checkout), "check-ignore", "-z", "--stdin"]
    ignored = subprocess.run(command, input=b"\0".join(missing), capture_output=True, check=False).stdout
    for name in filter(None, ignored.split(b"\0")):
        if missing[name].is_dir():
            shutil.copytree(missing[name], os.fsdecode(name))
        else:
            shutil.copy2(missing[name], os.fsdecode(name))
