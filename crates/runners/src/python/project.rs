//! What a Python project's files say about it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::project::read;

pub(super) const MANIFESTS: &[&str] =
    &["pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements.txt", "hatch.toml"];

/// A tool that makes and keeps a project's environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Manager {
    Uv,
    Poetry,
    Pdm,
    Pipenv,
    Hatch,
}

impl Manager {
    pub fn program(self) -> &'static str {
        match self {
            Self::Uv => "uv",
            Self::Poetry => "poetry",
            Self::Pdm => "pdm",
            Self::Pipenv => "pipenv",
            Self::Hatch => "hatch",
        }
    }
}

/// The project that a folder belongs to.
pub(super) struct Project {
    /// The nearest folder with a manifest, or else the folder itself.
    pub root: PathBuf,
    /// The folder that holds `uv.lock`, which in a workspace is above the root.
    pub uv_root: Option<PathBuf>,
    pub pyproject: Value,
}

impl Project {
    pub fn around(dir: &Path, top: &Path) -> Self {
        let nearest = |names: &[&str]| {
            up_to(dir, top).find(|folder| names.iter().any(|name| folder.join(name).is_file()))
        };
        let root = nearest(MANIFESTS).unwrap_or(dir).to_owned();
        let pyproject = read_toml(&root.join("pyproject.toml"));
        Self { root, uv_root: nearest(&["uv.lock"]).map(Path::to_owned), pyproject }
    }

    pub fn has(&self, file: &str) -> bool {
        self.root.join(file).is_file()
    }

    pub fn name(&self) -> Option<String> {
        let declared =
            ["/project/name", "/tool/poetry/name"].iter().find_map(|key| self.pyproject.pointer(key));
        declared.and_then(Value::as_str).map(str::to_owned).or_else(|| {
            let pattern = regex::Regex::new(r#"(?m)(?:^|[\s(,])name\s*=\s*["']?([\w.-]+)"#).ok()?;
            let mut texts = ["setup.cfg", "setup.py"].into_iter().filter_map(|name| read(&self.root, name));
            texts.find_map(|text| Some(pattern.captures(&text)?[1].to_owned()))
        })
    }

    /// A lock file decides. Settings for building alone, such as `[tool.hatch.build]`, name no manager.
    pub fn manager(&self) -> Option<Manager> {
        let sets = |key: &str| self.pyproject.pointer(key).is_some();
        let signs = [
            (self.has("uv.lock"), Manager::Uv),
            (self.has("poetry.lock"), Manager::Poetry),
            (self.has("pdm.lock"), Manager::Pdm),
            (self.has("Pipfile"), Manager::Pipenv),
            (self.uv_root.is_some(), Manager::Uv),
            (self.hatch_environments().is_object(), Manager::Hatch),
            (sets("/tool/poetry"), Manager::Poetry),
            (self.has(".pdm-python") || sets("/tool/pdm/dev-dependencies"), Manager::Pdm),
            (sets("/tool/pdm/scripts") || sets("/tool/pdm/distribution"), Manager::Pdm),
        ];
        signs.into_iter().find_map(|(seen, manager)| seen.then_some(manager))
    }

    /// Where the project's manager makes its one environment, when told to keep it in the project.
    pub fn managed_environment(&self) -> Option<PathBuf> {
        match self.manager()? {
            Manager::Uv => Some(self.uv_root.as_ref()?.join(".venv")),
            Manager::Poetry | Manager::Pdm | Manager::Pipenv => Some(self.root.join(".venv")),
            Manager::Hatch => None,
        }
    }

    pub fn hatch_environments(&self) -> Value {
        let own = read_toml(&self.root.join("hatch.toml"));
        own.get("envs").or(self.pyproject.pointer("/tool/hatch/envs")).cloned().unwrap_or_default()
    }
}

/// `dir` and the folders above it, as far as `top`.
pub(super) fn up_to<'a>(dir: &'a Path, top: &'a Path) -> impl Iterator<Item = &'a Path> {
    dir.ancestors().take_while(move |folder| folder.starts_with(top))
}

/// Null for a file that is missing or wrong.
pub(super) fn read_toml(file: &Path) -> Value {
    let parsed = read(Path::new(""), file).map(|text| toml::from_str(&text));
    // The parser's message quotes the file, which may hold an index's password.
    let log = |_: &_| tracing::debug!(file = %file.display(), "cannot parse");
    parsed.and_then(|parsed| parsed.inspect_err(log).ok()).unwrap_or_default()
}

/// The paths in a folder, sorted. There are none in a folder that cannot be read.
pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub(super) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
