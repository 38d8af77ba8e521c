"""Reads what an installer recorded about a distribution."""

from __future__ import annotations

import csv
import json
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from places import entries, read_text


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


class Distribution:
    """A `.dist-info` or `.egg-info` folder."""

    def __init__(self, info: Path) -> None:
        self.info = info
        self.name = normalized(info.stem.split("-")[0])
        try:
            self.origin: dict[str, Any] = json.loads(read_text(info / "direct_url.json"))
        except ValueError:
            self.origin = {}

    def source(self) -> Path | None:
        """The folder that it was installed from."""
        url = urlparse(self.origin.get("url", ""))
        return Path(unquote(url.path)) if url.scheme == "file" and "dir_info" in self.origin else None

    def is_editable(self) -> bool:
        return bool(self.origin.get("dir_info", {}).get("editable"))

    def files(self) -> list[Path]:
        rows = csv.reader(read_text(self.info / "RECORD").splitlines())
        return [Path(os.path.normpath(self.info.parent / row[0])) for row in rows if row]

    def top_level(self) -> set[str]:
        """The names of its packages and modules in the site folder."""
        site = self.info.parent
        names = {file.relative_to(site).parts[0] for file in self.files() if site in file.parents}
        for name in read_text(self.info / "top_level.txt").split():
            names |= {name, f"{name}.py"}
        return {name for name in names - {"__pycache__"} if (site / name).exists()}

    def commands(self) -> list[str]:
        sections = re.findall(r"(?ms)^\[console_scripts\](.*?)(?=^\[|\Z)", self.entry_points())
        return re.findall(r"(?m)^([\w.+-]+)\s*=", "".join(sections))

    def entry_points(self) -> str:
        return read_text(self.info / "entry_points.txt")


def distributions(site: Path) -> list[Distribution]:
    return [Distribution(entry) for entry in entries(site) if entry.suffix in (".dist-info", ".egg-info")]
