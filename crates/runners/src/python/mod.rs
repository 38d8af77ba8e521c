//! Python in a cell.
//!
//! A Python environment holds absolute paths. An editable install names the user's source folder, so a check
//! that used the user's environment would test the user's tree, and an install would change that environment.
//! A cell therefore gets a mirror of each one: a small virtual environment on the same interpreter, which reads
//! the user's packages where they are and has its paths into the project pointed at the checkout.

mod commands;
mod find;
mod groups;
mod mirrors;
mod project;
mod script;
mod suite;
mod survey;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::json;

pub(crate) use self::commands::usual;
pub(crate) use self::mirrors::Mirror;
use self::mirrors::Mirrors;
use self::project::{Manager, Project, entries, file_name};
use self::survey::Survey;
use crate::error::IoContext;
use crate::process::{Cell, Spawner};
use crate::workspace::files;
use crate::{Env, Error};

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

/// Hatch names environments after the project's path unless they are kept inside the project, as here.
const HATCH_DATA: &str = ".hatch/callboard";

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
    let hatch_data = (mirrors.in_cell(&project.root).map(|root| root.join(HATCH_DATA)))
        .filter(|data| uses_hatch && mirrors::is_free(data, cell))
        .unwrap_or_else(|| folder(cell).join("hatch"));

    let own = find::environments(&project, &dir, top, env);
    let nested: Vec<PathBuf> = survey.projects.iter().map(|folder| users(folder)).collect();
    let mut mirror_of = BTreeMap::new();
    for original in own.iter().cloned().chain(nested.iter().flat_map(|folder| find::in_folder(folder))) {
        let place = if hatch.contains(&original) {
            Some(hatch_data.join("env/virtual").join(file_name(&original)))
        } else {
            mirrors.in_cell(&original)
        };
        if !mirror_of.contains_key(&original)
            && let Some(mirror) = mirrors.add(&find::interpreter(&original), place).await?
        {
            mirror_of.insert(original, mirror);
        }
    }
    let active = own.iter().find_map(|original| mirror_of.get(original)).cloned();

    let mut path = Vec::from_iter(active.iter().map(|mirror| mirror.join("bin")));
    if active.is_none() {
        // The manager picks the interpreter and makes this environment, once set-up or a check runs it.
        let managed = project.manager().filter(|manager| *manager != Manager::Hatch);
        let root = project.uv_root.as_ref().filter(|_| managed == Some(Manager::Uv)).unwrap_or(&project.root);
        path.extend(managed.and(mirrors.in_cell(root)).map(|root| root.join(".venv/bin")));
        for python in find::python_on_path(env, &dir) {
            if let Some(mirror) = mirrors.add(&python, None).await? {
                path.push(mirror.join("bin"));
                break;
            }
        }
    }
    if !path.iter().any(|commands| commands.join("pytest").exists()) {
        path.extend(mirror_pytest(&mut mirrors, env, &dir, cell).await?);
    }

    cell.env.extend(SETTINGS.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    let mut set = |name: &str, path: &Path| cell.env.insert(name.into(), path.to_string_lossy().into_owned());
    if active.is_some() || env.get("VIRTUAL_ENV").is_some() {
        set("VIRTUAL_ENV", &active.unwrap_or_default());
    }
    if let Some(original) = find::uv_environment(&project, env) {
        set("UV_PROJECT_ENVIRONMENT", mirror_of.get(&original).map_or(Path::new(".venv"), PathBuf::as_path));
    }
    // The user's own config may keep Hatch's environments where other projects' are.
    set("HATCH_CONFIG", &hatch_data.join("config.toml"));
    set("HATCH_DATA_DIR", &hatch_data);
    files::replace(&hatch_data.join(".gitignore"), b"*\n")?;
    files::replace(&hatch_data.join("config.toml"), b"")?;
    Ok(Some(Provided { path, mirrors: mirrors.made }))
}

/// Mirrors the environment of the `pytest` on PATH, and gives a folder that holds only that command.
async fn mirror_pytest(
    mirrors: &mut Mirrors<'_>,
    env: &Env,
    dir: &Path,
    cell: &Cell,
) -> Result<Option<PathBuf>, Error> {
    let Some(python) = find::python_of_pytest(env, dir) else { return Ok(None) };
    let Some(mirror) = mirrors.add(&python, None).await?.filter(|mirror| find::has_pytest(mirror)) else {
        return Ok(None);
    };
    let commands = folder(cell).join("bin");
    fs::create_dir_all(&commands).cannot("create", &commands)?;
    symlink(mirror.join("bin/pytest"), commands.join("pytest")).cannot("create a link in", &commands)?;
    Ok(Some(commands))
}

/// Completes the environments that set-up made or installed into.
pub(crate) async fn adopt(spawner: &Spawner, cell: &Cell) -> Result<(), Error> {
    let Some(hatch_data) = cell.env.get("HATCH_DATA_DIR").map(Path::new) else { return Ok(()) };
    let checkout = cell.checkout();
    let project = Project::around(&cell.dir, &checkout);
    let mut parents = Survey::of(&checkout, &cell.dir).projects;
    parents.extend(project::up_to(&cell.dir, &checkout).map(Path::to_owned));
    parents.extend([folder(cell), hatch_data.join("env/virtual")]);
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
