//! Carrying the user's trust in a config of mise or direnv over to a checkout.
//!
//! Both go by a config's path, and each checkout has a new one. A checkout is trusted only while all such files in it are
//! the same as the user's.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Site, toolchain};
use crate::process::Cell;
use crate::workspace::{Repo, files};
use crate::{Env, Error};

const MISE_VARIABLE: &str = "MISE_TRUSTED_CONFIG_PATHS";
/// Where `CI` is set, as it is for checks, mise trusts every config that it is not told to ignore.
const MISE_DISTRUST: &str = "MISE_IGNORED_CONFIG_PATHS";
const DIRENV_VARIABLE: &str = "DIRENV_CONFIG";

/// What the user has trusted in their own folder.
#[derive(Clone, Debug, Default)]
pub(super) struct Trust {
    pub mise: bool,
    /// From the top.
    pub envrc: Option<PathBuf>,
}

/// Whether mise reads the file at `path`, as its config or as a task.
pub(super) fn is_of_mise(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_config = name.trim_start_matches('.').starts_with("mise.") && name.ends_with(".toml");
    let is_folder =
        |folder: &Path| ["mise", ".mise", "mise-tasks", ".mise-tasks"].iter().any(|it| folder.ends_with(it));
    is_config || path.ancestors().skip(1).any(is_folder)
}

/// Whether mise is in use here, and the user trusts all its configs: those `listed` in the project, and those above.
pub(super) async fn trusts_mise(site: Site<'_>, listed: &[PathBuf]) -> bool {
    let configs =
        listed.iter().filter(|file| is_of_mise(file) && file.extension().is_some_and(|it| it == "toml"));
    let mut folders: BTreeSet<PathBuf> = configs.map(|file| site.top.join(file).with_file_name("")).collect();
    let names =
        toolchain::VERSION_FILES.iter().filter(|name| name.contains("mise") || **name == ".tool-versions");
    if site.dir.ancestors().any(|folder| names.clone().any(|name| folder.join(name).is_file())) {
        folders.insert(site.dir.to_owned());
    }
    for dir in &folders {
        let shown = toolchain::ask(Site { dir, ..site }, &["mise", "trust", "--show"]).await;
        if shown.is_none_or(|shown| shown.lines().any(|line| line.ends_with(": untrusted"))) {
            return false;
        }
    }
    !folders.is_empty()
}

impl Trust {
    /// Sets or removes the variables by which the cell's checkout is trusted.
    pub async fn extend_to(&self, cell: &mut Cell, repo: &Repo, env: &Env) -> Result<(), Error> {
        cell.env.retain(|name, _| ![MISE_VARIABLE, MISE_DISTRUST, DIRENV_VARIABLE].contains(&name.as_str()));
        let checkout = cell.checkout();
        let is_users =
            |file: &Path| fs::read(checkout.join(file)).ok() == fs::read(repo.top().join(file)).ok();
        if self.mise {
            let is_same =
                repo.tracked(cell).await?.iter().filter(|file| is_of_mise(file)).all(|file| is_users(file));
            let variable = if is_same { MISE_VARIABLE } else { MISE_DISTRUST };
            cell.env.insert(variable.into(), checkout.to_string_lossy().into_owned());
        }
        if let Some(envrc) = self.envrc.as_ref().filter(|envrc| is_users(envrc)) {
            let (config, allowed) =
                (cell.scratch().join("direnv"), checkout.join(envrc).to_string_lossy().into_owned());
            let settings = format!("[whitelist]\nexact = {}\n", toml::Value::from(vec![allowed]));
            files::replace(&config.join("direnv.toml"), settings.as_bytes())?;
            // The user's own functions for direnv are in the folder that this one replaces.
            let own = env
                .path(DIRENV_VARIABLE)
                .or_else(|| env.in_home(".config/direnv".as_ref()))
                .unwrap_or_default();
            for name in ["direnvrc", "lib"]
                .iter()
                .filter(|name| own.join(name).exists() && !config.join(name).exists())
            {
                files::copy_tree(&own.join(name), &config.join(name)).await?;
            }
            cell.env.insert(DIRENV_VARIABLE.into(), config.to_string_lossy().into_owned());
        }
        Ok(())
    }
}
