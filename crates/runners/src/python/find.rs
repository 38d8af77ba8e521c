//! Finding the environments that the user's own folder uses, without running any tool.

use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::project::{Manager, Project, entries, file_name, read_toml, up_to};
use crate::Env;

const USUAL_NAMES: &[&str] = &[".venv", "venv", "env", ".env"];

pub(super) fn interpreter(environment: &Path) -> PathBuf {
    environment.join("bin/python")
}

fn works(environment: &Path) -> bool {
    interpreter(environment).is_file()
}

/// The user's environments for work in `dir`. The first is the one that a bare `python` should mean.
pub(super) fn environments(project: &Project, dir: &Path, top: &Path, env: &Env) -> Vec<PathBuf> {
    // Conda's base is active in every shell, so it says nothing about this project.
    let conda = env.path("CONDA_PREFIX").filter(|_| env.get("CONDA_DEFAULT_ENV") != Some("base"));
    let active = env.path("VIRTUAL_ENV").or(conda);
    let chosen = uv_environment(project, env).into_iter().chain(pdm_environment(project));
    let in_project = up_to(dir, top).flat_map(in_folder);
    let kept_elsewhere = poetry_environment(project, env).into_iter().chain(pipenv_environment(project, env));
    let all = active.into_iter().chain(chosen).chain(in_project).chain(kept_elsewhere);
    all.chain(hatch_environments(project, env)).filter(|folder| works(folder)).collect()
}

/// The environments under their usual names in `folder`.
pub(super) fn in_folder(folder: &Path) -> impl Iterator<Item = PathBuf> {
    USUAL_NAMES.iter().map(|name| folder.join(name)).filter(|folder| works(folder))
}

pub(super) fn python_on_path(env: &Env, dir: &Path) -> impl Iterator<Item = PathBuf> {
    ["python3", "python"].into_iter().filter_map(|name| env.which(name, dir))
}

/// The interpreter that runs the `pytest` on PATH, which pipx and uv give an environment of its own.
pub(super) fn python_of_pytest(env: &Env, dir: &Path) -> Option<PathBuf> {
    let pytest = env.which("pytest", dir)?;
    let script = fs::read_to_string(&pytest).ok()?;
    let mut lines = script.lines();
    let first = lines.next()?.strip_prefix("#!")?;
    // Installers go through the shell where the interpreter's path is long or holds a space.
    let command = lines.next().and_then(|line| line.strip_prefix("'''exec' ")).unwrap_or(first);
    let named =
        shlex::split(command)?.into_iter().find(|word| file_name(Path::new(word)).starts_with("python"));
    match named {
        Some(python) => env.which(&python, dir),
        None => pytest.parent()?.ends_with("shims").then(|| pytest.with_file_name("python3")),
    }
}

pub(super) fn has_pytest(environment: &Path) -> bool {
    environment.join("bin/pytest").is_file()
}

pub(super) fn uv_environment(project: &Project, env: &Env) -> Option<PathBuf> {
    Some(project.uv_root.as_ref().unwrap_or(&project.root).join(env.get("UV_PROJECT_ENVIRONMENT")?))
}

fn pdm_environment(project: &Project) -> Option<PathBuf> {
    let python = fs::read_to_string(project.root.join(".pdm-python")).ok()?;
    let folder = project.root.join(python.trim()).parent()?.parent()?.to_owned();
    folder.join("pyvenv.cfg").is_file().then_some(folder)
}

/// Poetry names them `NAME-ID-pyVERSION`, and notes in `envs.toml` which one `poetry env use` chose.
fn poetry_environment(project: &Project, env: &Env) -> Option<PathBuf> {
    let config =
        env.path("POETRY_CONFIG_DIR").or_else(|| Some(Folder::Config.find(env)?.join("pypoetry")))?;
    let files = [project.root.join("poetry.toml"), config.join("config.toml")].map(|file| read_toml(&file));
    let setting = |variable: &str, key: &str| {
        env.get(variable).or_else(|| files.iter().find_map(|file| file.pointer(key)?.as_str()))
    };
    let cache = match setting("POETRY_CACHE_DIR", "/cache-dir") {
        Some(folder) => expand(folder, project, env),
        None => Folder::Cache.find(env)?.join("pypoetry"),
    };
    let path = setting("POETRY_VIRTUALENVS_PATH", "/virtualenvs/path").unwrap_or("{cache-dir}/virtualenvs");
    let store = expand(&path.replace("{cache-dir}", &cache.to_string_lossy()), project, env);

    let mark = format!("-{}-py", path_id(&project.root));
    let found: Vec<PathBuf> =
        entries(&store).into_iter().filter(|path| file_name(path).contains(&mark)).collect();
    let choices = read_toml(&store.join("envs.toml"));
    let is_chosen = |path: &&PathBuf| {
        let parts = file_name(path).rsplit_once("-py");
        parts.is_some_and(|(name, version)| choices[name]["minor"] == version)
    };
    let changed = |path: &&PathBuf| path.join("bin").metadata().and_then(|file| file.modified()).ok();
    found.iter().find(is_chosen).or_else(|| found.iter().max_by_key(changed)).cloned()
}

/// Pipenv and virtualenvwrapper both write the project's folder to `.project` in the environment.
fn pipenv_environment(project: &Project, env: &Env) -> Option<PathBuf> {
    let stores = [
        env.get("WORKON_HOME").map(|folder| expand(folder, project, env)),
        env.folder("XDG_DATA_HOME", ".local/share").map(|data| data.join("virtualenvs")),
        env.home().map(|home| home.join(".virtualenvs")),
    ];
    stores.into_iter().flatten().flat_map(|store| entries(&store)).find(|folder| {
        fs::read_to_string(folder.join(".project")).is_ok_and(|root| Path::new(root.trim()) == project.root)
    })
}

/// Hatch keeps a project's environments in `NAME/ID`. The default one is named after the project, and is returned
/// first.
pub(super) fn hatch_environments(project: &Project, env: &Env) -> Vec<PathBuf> {
    let file = env.path("HATCH_CONFIG").or_else(|| Some(Folder::Config.find(env)?.join("hatch/config.toml")));
    let config = file.map(|file| read_toml(&file)).unwrap_or_default();
    let setting =
        |key: &str| config.pointer(key).and_then(Value::as_str).map(|path| expand(path, project, env));
    let data = (env.path("HATCH_DATA_DIR").or_else(|| setting("/dirs/data")))
        .or_else(|| Some(Folder::Data.find(env)?.join("hatch")));
    let Some(store) = setting("/dirs/env/virtual").or_else(|| Some(data?.join("env/virtual"))) else {
        return Vec::new();
    };
    let name = project.name().unwrap_or_default().to_lowercase().replace(['_', '.'], "-");
    let mut found = if store.starts_with(&project.root) {
        entries(&store)
    } else if env.home().is_some_and(|home| store == home.join(".virtualenvs")) {
        // That folder holds the environments of all projects, and only this project's default one can be recognised.
        let is_hatch = project.manager() == Some(Manager::Hatch);
        is_hatch.then(|| store.join(&name)).into_iter().collect()
    } else {
        let id = path_id(&project.root);
        entries(&store).iter().flat_map(|folder| entries(&folder.join(&id))).collect()
    };
    found.retain(|folder| works(folder) && !file_name(folder).ends_with("-build"));
    found.sort_by_key(|folder| (file_name(folder) != name, !has_pytest(folder)));
    found
}

/// How Poetry and Hatch tell projects of the same name apart.
fn path_id(root: &Path) -> String {
    URL_SAFE.encode(&Sha256::digest(root.as_os_str().as_encoded_bytes())[..6])
}

fn expand(path: &str, project: &Project, env: &Env) -> PathBuf {
    match (path.strip_prefix("~/"), env.home()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => project.root.join(path),
    }
}

/// The user's folders, where Python's `platformdirs` puts them.
enum Folder {
    Cache,
    Config,
    Data,
}

impl Folder {
    fn find(self, env: &Env) -> Option<PathBuf> {
        let (variable, linux, mac) = match self {
            Self::Cache => ("XDG_CACHE_HOME", ".cache", "Library/Caches"),
            Self::Config => ("XDG_CONFIG_HOME", ".config", "Library/Application Support"),
            Self::Data => ("XDG_DATA_HOME", ".local/share", "Library/Application Support"),
        };
        env.folder(variable, if cfg!(target_os = "macos") { mac } else { linux })
    }
}
