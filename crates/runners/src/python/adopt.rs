//! Adjusting a cell's Python environments after set-up has run.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::project::{self, Project, entries};
use super::settings::HATCH_ENVIRONMENTS;
use super::survey::Survey;
use super::{find, folder, mirrors, script};
use crate::Error;
use crate::process::{Cell, Spawner};

/// Completes the environments that set-up made or installed into.
pub(crate) async fn adopt(spawner: &Spawner, cell: &Cell) -> Result<(), Error> {
    // Every cell that holds Python has this variable, and no other does.
    let Some(hatch_data) = cell.env.get("HATCH_DATA_DIR").map(Path::new) else { return Ok(()) };
    let checkout = cell.checkout();
    let project = Project::around(&cell.dir, &checkout);
    let mut parents = Survey::of(&checkout, &cell.dir).projects;
    parents.extend(project::up_to(&cell.dir, &checkout).map(Path::to_owned));
    parents.extend([folder(cell), hatch_data.join(HATCH_ENVIRONMENTS)]);
    let mut folders: Vec<PathBuf> = parents.iter().flat_map(|parent| entries(parent)).collect();
    folders.retain(|folder| !folder.is_symlink() && folder.join("pyvenv.cfg").is_file());
    folders.sort();
    folders.dedup();
    let request = json!({
        "action": "adopt",
        "top": checkout.to_string_lossy(),
        "checkout": checkout.to_string_lossy(),
        "folders": Vec::from_iter(folders.iter().map(|folder| folder.to_string_lossy())),
        "projects": mirrors::names(&project, &project.root),
    });
    for folder in &folders {
        if script::run(spawner, cell, &find::interpreter(folder), &request).await?.is_some() {
            break;
        }
    }
    Ok(())
}
