//! Python in a cell.
//!
//! A Python environment holds absolute paths. An editable install names the user's source folder, so a check
//! that used the user's environment would test the user's tree, and an install would change that environment.
//! A cell therefore gets a mirror of each one: a small virtual environment on the same interpreter, which reads
//! the user's packages where they are and has its paths into the project pointed at the checkout.

mod adopt;
mod commands;
mod find;
mod groups;
mod mirrors;
mod project;
mod script;
mod settings;
mod suite;
mod survey;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(crate) use self::adopt::adopt;
pub(crate) use self::commands::usual;
pub(crate) use self::mirrors::Mirror;
use self::mirrors::Mirrors;
use self::project::{Project, file_name};
use self::settings::HATCH_ENVIRONMENTS;
use self::survey::Survey;
use crate::process::{Cell, Spawner};
use crate::workspace::files;
use crate::{Env, Error};

/// What a cell was given.
#[derive(Default)]
pub(crate) struct Provided {
    /// Folders to put at the front of PATH.
    pub path: Vec<PathBuf>,
    pub mirrors: Vec<Mirror>,
}

/// Holds the environments that have no place in the checkout. The sandbox lets programs write to it.
pub(crate) fn folder(cell: &Cell) -> PathBuf {
    cell.caches().join("python")
}

/// Gives a fresh checkout its mirrors, and points Python's tools at them. `None` if it holds no Python.
pub(crate) async fn provide(
    spawner: &Spawner,
    top: &Path,
    cell: &mut Cell,
) -> Result<Option<Provided>, Error> {
    let (checkout, env) = (cell.checkout(), &spawner.env);
    // Caches are kept from one task to the next, but environments are made afresh.
    files::remove(&folder(cell))?;
    let survey = Survey::of(&checkout, &cell.dir);
    if !survey.has_python {
        return Ok(None);
    }
    let users = |path: &Path| top.join(path.strip_prefix(&checkout).unwrap_or(path)).components().collect();
    let dir: PathBuf = users(&cell.dir);
    let project = Project::around(&dir, top);
    let mut mirrors = Mirrors::new(spawner, cell, &dir, top, &project);
    let hatch = find::hatch_environments(&project, env);
    let uses_hatch = !hatch.is_empty() || project.hatch_environments().is_object();
    let hatch_data = settings::hatch_data(mirrors.in_cell(&project.root).filter(|_| uses_hatch), cell);

    let own = find::environments(&project, &dir, top, env);
    let nested: Vec<PathBuf> = survey.projects.iter().map(|folder| users(folder)).collect();
    let mut mirror_of = BTreeMap::new();
    for original in own.iter().cloned().chain(nested.iter().flat_map(|folder| find::in_folder(folder))) {
        let place = if hatch.contains(&original) {
            Some(hatch_data.join(HATCH_ENVIRONMENTS).join(file_name(&original)))
        } else {
            mirrors.in_cell(&original)
        };
        if !mirror_of.contains_key(&original)
            && let Some(mirror) = mirrors.add(&find::interpreter(&original), place).await?
        {
            mirror_of.insert(original, mirror);
        }
    }
    let active = own.iter().find_map(|original| mirror_of.get(original));

    let mut path = Vec::from_iter(active.map(|mirror| mirror.join("bin")));
    if active.is_none() {
        // The manager picks the interpreter and makes this environment, once set-up or a check runs it.
        let managed = project.managed_environment().and_then(|place| mirrors.in_cell(&place));
        path.extend(managed.map(|environment| environment.join("bin")));
        path.extend(mirrors.add_python_on_path().await?);
    }
    if !path.iter().any(|commands| commands.join("pytest").exists()) {
        path.extend(mirrors.add_pytest_on_path().await?);
    }

    settings::apply(cell, &hatch_data)?;
    if active.is_some() || env.get("VIRTUAL_ENV").is_some() {
        settings::set(cell, "VIRTUAL_ENV", active.map_or(Path::new(""), PathBuf::as_path));
    }
    if let Some(original) = find::uv_environment(&project, env) {
        let mirror = mirror_of.get(&original).map_or(Path::new(".venv"), PathBuf::as_path);
        settings::set(cell, "UV_PROJECT_ENVIRONMENT", mirror);
    }
    Ok(Some(Provided { path, mirrors: mirrors.made }))
}

/// Whether a cell for work in `dir` will have `program`, though the user's PATH may not.
pub fn supplies(program: &str, dir: &Path, top: &Path, env: &Env) -> bool {
    if !Survey::of(dir, dir).has_python {
        return false;
    }
    let project = Project::around(dir, top);
    let environments = find::environments(&project, dir, top, env);
    let is_in = |environment: &PathBuf| environment.join("bin").join(program).is_file();
    let has_python = find::python_on_path(env, dir).next().is_some();
    let will_install = usual(dir, top, env).is_some_and(|usual| usual.setup.is_some());
    !program.contains('/')
        && (environments.first().is_some_and(is_in)
            || (program == "python" && has_python)
            || (will_install && groups::requires(&project, program)))
}
