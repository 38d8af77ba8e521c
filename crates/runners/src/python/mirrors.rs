//! Making a cell's thin copies of the user's environments.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::project::Project;
use super::{find, script};
use crate::Error;
use crate::error::IoContext;
use crate::process::{Cell, Spawner};

/// A virtual environment in the cell that has the packages of one of the user's behind its own.
pub(crate) struct Mirror {
    pub folder: PathBuf,
    /// The folder of the original's interpreter and commands.
    pub original_commands: PathBuf,
    /// What it reads outside the cell.
    pub borrowed: Vec<PathBuf>,
}

pub(super) struct Mirrors<'a> {
    /// A spawner without the sandbox, which would hide the user's environments. It runs no code from the checkout.
    spawner: Spawner,
    /// It starts programs in the user's folder, where a version manager picks the user's interpreter.
    cell: Cell,
    top: &'a Path,
    project: &'a Project,
    pub made: Vec<Mirror>,
}

impl<'a> Mirrors<'a> {
    pub fn new(spawner: &Spawner, cell: &Cell, dir: &Path, top: &'a Path, project: &'a Project) -> Self {
        let spawner = Spawner { sandbox: None, ..spawner.clone() };
        let dir = dir.ancestors().find(|folder| folder.is_dir()).unwrap_or(top).to_owned();
        Self { spawner, cell: Cell { dir, ..cell.clone() }, top, project, made: Vec::new() }
    }

    /// Mirrors the environment of `python` at `place`, or among the caches if that place is not free.
    /// It gives the mirror's folder, or `None` if the interpreter does not work.
    pub async fn add(&mut self, python: &Path, place: Option<PathBuf>) -> Result<Option<PathBuf>, Error> {
        if let Some(made) = self.made.iter().find(|made| Some(&made.folder) == place.as_ref()) {
            return Ok(Some(made.folder.clone()));
        }
        let folder = (place.filter(|place| is_free(place, &self.cell)))
            .unwrap_or_else(|| super::folder(&self.cell).join(format!("env-{}", self.made.len())));
        let request = json!({
            "action": "mirror",
            "top": self.top.to_string_lossy(),
            "checkout": self.cell.checkout().to_string_lossy(),
            "folder": folder.to_string_lossy(),
            "projects": names(self.project, &self.in_cell(&self.project.root).unwrap_or_default()),
            "for_uv": self.project.uv_root.is_some(),
            "copy_generated": self.made.is_empty(),
        });
        let Some(answer) = script::run(&self.spawner, &self.cell, python, &request).await? else {
            return Ok(None);
        };
        self.made.push(Mirror {
            folder: folder.clone(),
            original_commands: answer.commands,
            borrowed: answer.borrowed,
        });
        Ok(Some(folder))
    }

    /// Mirrors the first Python on PATH that works, and gives the folder of the mirror's commands.
    pub async fn add_python_on_path(&mut self) -> Result<Option<PathBuf>, Error> {
        for python in Vec::from_iter(find::python_on_path(&self.spawner.env, &self.cell.dir)) {
            if let Some(mirror) = self.add(&python, None).await? {
                return Ok(Some(mirror.join("bin")));
            }
        }
        Ok(None)
    }

    /// Mirrors the environment of the `pytest` on PATH, and gives a folder that holds only that command.
    pub async fn add_pytest_on_path(&mut self) -> Result<Option<PathBuf>, Error> {
        let Some(python) = find::python_of_pytest(&self.spawner.env, &self.cell.dir) else { return Ok(None) };
        let Some(mirror) = self.add(&python, None).await?.filter(|mirror| find::has_pytest(mirror)) else {
            return Ok(None);
        };
        let commands = super::folder(&self.cell).join("bin");
        fs::create_dir_all(&commands).cannot("create", &commands)?;
        symlink(mirror.join("bin/pytest"), commands.join("pytest")).cannot("create a link in", &commands)?;
        Ok(Some(commands))
    }

    /// The cell's equivalent of a path in the user's folder. The path's last part may be a link to elsewhere.
    pub fn in_cell(&self, path: &Path) -> Option<PathBuf> {
        let real = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
        Some(self.cell.checkout().join(real.strip_prefix(self.top).ok()?).components().collect())
    }
}

/// The project's name with its folder in the cell, as the scripts take them.
pub(super) fn names(project: &Project, folder: &Path) -> Value {
    project.name().map_or_else(|| json!({}), |name| json!({ name: folder.to_string_lossy() }))
}

/// Whether nothing is at `place`, and no link in the checkout would lead a write out of it.
pub(super) fn is_free(place: &Path, cell: &Cell) -> bool {
    let mut above = place.ancestors().take_while(|folder| folder.starts_with(cell.checkout()));
    !place.exists() && !above.any(|folder| folder.is_symlink() || folder.is_file())
}
