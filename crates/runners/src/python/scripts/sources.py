"""Puts the cell's source ahead of a copy of the project that was installed with `pip install .`."""

from __future__ import annotations

from pathlib import Path

from generated import copy_generated
from installed import distributions, normalized
from places import Places, entries, is_inside, read_text, write_text

SOURCES_FILE = "00-callboard-sources.pth"


def prefer_sources(layers: list[Path], site: Path, places: Places, named: dict[str, str]) -> None:
    """`named` gives the cell's folder for a project's name, which finds a copy that came from a wheel."""
    projects = {normalized(name): Path(folder) for name, folder in named.items()}
    lines = read_text(site / SOURCES_FILE).splitlines()
    for distribution in (each for layer in layers for each in distributions(layer)):
        source = distribution.source()
        project = (source and places.in_cell(source)) or projects.get(distribution.name)
        if not project or distribution.is_editable():
            continue
        for name in sorted(distribution.top_level()):
            root = root_of(name, project)
            if root and is_inside(root.resolve(), places.checkout):
                if not (root / name).is_symlink():
                    copy_generated(distribution.info.parent / name, root / name, places.checkout)
                # The place is before every site folder, and after the standard library.
                place = "[p.endswith('site-packages') for p in sys.path].index(True)"
                lines.append(f"import sys; sys.path.insert({place}, {str(root)!r})")
    if lines:
        write_text(site / SOURCES_FILE, "".join(f"{line}\n" for line in dict.fromkeys(lines)))


def root_of(name: str, project: Path) -> Path | None:
    """The folder in `project` that holds the package or module `name`."""
    others = [folder for folder in entries(project) if folder.name not in ("build", "tests", "test", "docs")]
    for root in [project / "src", project / "lib", project, *others]:
        found = root / name
        if (found.suffix == ".py" and found.is_file()) or (found.is_dir() and any(found.rglob("*.py"))):
            return root
    return None
