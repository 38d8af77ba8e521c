//! The variables that keep Python's tools inside a cell.

use std::path::{Path, PathBuf};

use super::mirrors::is_free;
use crate::Error;
use crate::process::Cell;
use crate::workspace::files;

/// Each tool's own switch for keeping its environment inside the project and leaving others alone.
const SETTINGS: &[(&str, &str)] = &[
    ("POETRY_VIRTUALENVS_CREATE", "true"),
    ("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
    ("PDM_USE_VENV", "true"),
    ("PDM_VENV_IN_PROJECT", "true"),
    ("PDM_IGNORE_SAVED_PYTHON", "true"),
    ("PIPENV_VENV_IN_PROJECT", "1"),
    ("PIP_REQUIRE_VIRTUALENV", "true"),
    // `uv venv` would refuse to replace a mirror.
    ("UV_VENV_CLEAR", "true"),
    // Importing from the user's environment would write `.pyc` files there.
    ("PYTHONDONTWRITEBYTECODE", "1"),
];

/// Where Hatch keeps environments in its data folder.
pub(super) const HATCH_ENVIRONMENTS: &str = "env/virtual";

/// Hatch's data folder, for a project at `root` in the checkout if that project uses Hatch.
///
/// Hatch names environments after the project's path unless it keeps them inside the project, and a copy of the
/// cell would not find those.
pub(super) fn hatch_data(root: Option<PathBuf>, cell: &Cell) -> PathBuf {
    let inside = root.map(|root| root.join(".hatch/callboard")).filter(|data| is_free(data, cell));
    inside.unwrap_or_else(|| super::folder(cell).join("hatch"))
}

pub(super) fn apply(cell: &mut Cell, hatch_data: &Path) -> Result<(), Error> {
    cell.env.extend(SETTINGS.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    set(cell, "HATCH_DATA_DIR", hatch_data);
    files::replace(&hatch_data.join(".gitignore"), b"*\n")?;
    // The user's own config may name a folder of environments that every checkout would share.
    let config = hatch_data.join("config.toml");
    set(cell, "HATCH_CONFIG", &config);
    files::replace(&config, b"")
}

pub(super) fn set(cell: &mut Cell, name: &str, path: &Path) {
    cell.env.insert(name.into(), path.to_string_lossy().into_owned());
}
