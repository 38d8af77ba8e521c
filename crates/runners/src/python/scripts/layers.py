"""Puts the user's packages behind a new environment's own, with editable installs pointed at the cell.

A site folder that is named in a `.pth` file gives its packages, but its own `.pth` files are not run.
So each of those is copied, and that is where the paths into the project are changed.
"""

from __future__ import annotations

import csv
import json
import os
import re
from pathlib import Path

from installed import Distribution, distributions
from places import Places, entries, read_text, write_text

# The name sorts first, because the copied `.pth` files import modules from the layers.
LAYERS_FILE = "00-callboard-layers.pth"

# How the `.pth` file of an old namespace package asks which folder it is in.
OWN_FOLDER = "sys._getframe(1).f_locals['sitedir']"


def add_layers(layers: list[Path], site: Path, places: Places, for_uv: bool) -> None:
    write_text(site / LAYERS_FILE, "".join(f"{layer}\n" for layer in layers))
    for layer in layers:
        places.borrow(layer)
        for entry in entries(layer):
            copy_entry(entry, site, places)
        for distribution in distributions(layer):
            source = distribution.source()
            source = source and places.in_cell(source)
            if source and distribution.is_editable():
                copy_editable(distribution, source, site, places)
            elif for_uv and distribution.info.suffix == ".dist-info":
                copy_receipt(distribution, site)


def copy_entry(entry: Path, site: Path, places: Places) -> None:
    copy = site / entry.name
    if entry.suffix == ".pth" and entry.name != "_virtualenv.pth":
        lines = [redirect_line(line, entry.parent, site, places) for line in read_text(entry).splitlines()]
        write_text(copy, read_text(copy) + "".join(f"{line}\n" for line in lines))
    elif entry.suffix == ".egg-link":
        folder, _, rest = read_text(entry).partition("\n")
        write_text(copy, f"{places.redirect(entry.parent / folder)}\n{rest}")
    elif entry.is_symlink() and not os.path.lexists(copy):
        # `flit install --symlink` links the package itself.
        target = places.in_cell(entry.resolve())
        if target:
            copy.symlink_to(target)
        else:
            places.borrow(entry.resolve())


def redirect_line(line: str, layer: Path, site: Path, places: Places) -> str:
    """One line of a `.pth` file, which is a comment, code or a folder."""
    if not line.strip() or line.startswith("#"):
        return line
    if line.startswith(("import ", "import\t")):
        for module in re.findall(r"\w+", line):
            copy_module(layer / f"{module}.py", site, places)
        return places.redirect_source(line).replace(OWN_FOLDER, repr(str(layer)))
    folder = layer / line.rstrip()
    if folder.name.startswith("__editable__.") and folder.is_dir():
        return str(copy_link_tree(folder, site.parent / folder.name, places))
    return str(places.redirect(folder))


def copy_module(module: Path, site: Path, places: Places) -> None:
    """Copies an import hook if it names the project. The copy is found before the original."""
    source = read_text(module)
    redirected = places.redirect_source(source)
    if redirected != source:
        write_text(site / module.name, redirected)


def copy_link_tree(tree: Path, copy: Path, places: Places) -> Path:
    """Copies the links that setuptools makes for a strict editable install."""
    for file in tree.rglob("*"):
        link = copy / file.relative_to(tree)
        if not file.is_dir() and not os.path.lexists(link):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(places.redirect(file.resolve()))
    return copy


def copy_editable(distribution: Distribution, source: Path, site: Path, places: Places) -> None:
    """Records an editable install as the cell's own, so that installing it again replaces the cell's."""
    info = site / distribution.info.name
    for file in entries(distribution.info):
        if file.is_file():
            write_text(info / file.name, read_text(file))
    # Spaces stay as they are, so that the path is still recognised when the cell is copied.
    url = "file://" + re.sub("[%#?]", lambda mark: f"%{ord(mark[0]):02X}", str(source))
    origin = {**distribution.origin, "url": url}
    write_text(info / "direct_url.json", json.dumps(origin, ensure_ascii=False))

    own = [file for file in distribution.files() if file.parent == distribution.info.parent]
    for file in own:
        if file.suffix == ".py":
            copy_module(file, site, places)
    write_record(info, [site / file.name for file in own])


def copy_receipt(distribution: Distribution, site: Path) -> None:
    """Tells uv, which looks at no layer, that a package is installed and need not be fetched."""
    info = site / distribution.info.name
    if info.exists():
        return
    headers = read_text(distribution.info / "METADATA").partition("\n\n")[0]
    write_text(info / "METADATA", f"{headers}\n")
    for name in ("WHEEL", "INSTALLER", "entry_points.txt", "direct_url.json", "uv_cache.json"):
        if (distribution.info / name).is_file():
            write_text(info / name, read_text(distribution.info / name))
    write_record(info, [])


def write_record(info: Path, more: list[Path]) -> None:
    """Lists what uninstalling removes. The user's own list may hold absolute paths, and is never kept."""
    (info / "RECORD").touch()
    files = [file for file in entries(info) + more if os.path.lexists(file)]
    with (info / "RECORD").open("w", encoding="utf-8", newline="") as record:
        csv.writer(record).writerows([file.relative_to(info.parent), "", ""] for file in files)
