//! The versions of tools that the user's folder uses.
//!
//! Version managers choose by the folder that a program starts in, and some only when a shell enters it. So they are asked
//! once in the user's folder, and every checkout gets the variables that they give.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use super::{Site, UserPath, node, read, rust};
use crate::Env;
use crate::log::{self, OrLog};

/// Where the managers of several languages keep their programs, in the home folder.
#[rustfmt::skip]
pub(super) const FOLDERS: &[&str] = &[
    ".local/bin", ".local/lib", ".local/share/mise", ".config/mise/config.toml", ".config/mise/conf.d", ".asdf", ".asdfrc",
    ".tool-versions", ".nix-profile", ".linuxbrew", ".ghcup", ".opam",
];

#[rustfmt::skip]
pub(super) const VARIABLES: &[&str] = &[
    "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "MISE_ENV", "HOMEBREW_PREFIX", "HOMEBREW_CELLAR", "HOMEBREW_REPOSITORY",
    "IN_NIX_SHELL", "LOCALE_ARCHIVE", "NIX_BINTOOLS*", "NIX_CC*", "NIX_CFLAGS*", "NIX_HARDENING_ENABLE", "NIX_LD*", "NIX_PATH",
    "NIX_PKG_CONFIG*", "NIX_PROFILES", "NIX_STORE",
];

/// The files that pin a version for a folder and all below it. They are often ignored, or lie above the repository.
#[rustfmt::skip]
pub(super) const VERSION_FILES: &[&str] = &[
    ".tool-versions", ".python-version", ".node-version", ".nvmrc", ".ruby-version", ".go-version", ".java-version",
    ".php-version", ".sdkmanrc", "rust-toolchain", "rust-toolchain.toml", "global.json", "mise.toml", ".mise.toml",
    "mise.local.toml", ".mise.local.toml",
];

/// An `.envrc` may have Nix build a whole shell.
const TIMEOUT: Duration = Duration::from_secs(5 * 60);

pub(super) type Variables = BTreeMap<String, String>;

/// What nvm, SDKMAN and rustup choose for `site`, as far as the user has installed it.
pub(super) fn pinned(site: Site) -> Variables {
    let (mut variables, mut path) = (Variables::new(), Vec::from_iter(node::pinned_by_nvm(site)));
    let candidates =
        UserPath::moved_by("SDKMAN_DIR", ".sdkman", "candidates").find(site.env).unwrap_or_default();
    let pins = site.upwards().find_map(|above| above.read(".sdkmanrc")).unwrap_or_default();
    for (name, version) in pins.lines().filter_map(|line| line.split('#').next()?.split_once('=')) {
        let folder = candidates.join(name.trim()).join(version.trim());
        if folder.starts_with(&candidates) && !version.contains('/') && folder.join("bin").is_dir() {
            path.push(folder.join("bin"));
            variables.insert(
                format!("{}_HOME", name.trim().to_uppercase()),
                folder.to_string_lossy().into_owned(),
            );
        }
    }
    if !path.is_empty() {
        let path =
            path.iter().map(|folder| folder.to_string_lossy()).chain(site.env.get("PATH").map(Into::into));
        variables.insert("PATH".into(), Vec::from_iter(path).join(":"));
    }
    let overridden = rust::overridden_toolchain(site).filter(|_| site.env.get("RUSTUP_TOOLCHAIN").is_none());
    variables.extend(overridden.map(|toolchain| ("RUSTUP_TOOLCHAIN".into(), toolchain)));
    variables
}

/// What `mise env` gives.
pub(super) async fn of_mise(site: Site<'_>) -> Variables {
    parse(ask(site, &["mise", "env", "--json"]).await).unwrap_or_default()
}

/// The nearest `.envrc` and what it gives, if the user has allowed it.
pub(super) async fn of_direnv(site: Site<'_>) -> Option<(PathBuf, Variables)> {
    let file = site.dir.ancestors().map(|folder| folder.join(".envrc")).find(|file| file.is_file())?;
    // Direnv runs no file that is not allowed, and its answer is then an error or has only its own variables.
    let mut variables = parse(ask(site, &["direnv", "export", "json"]).await)?;
    variables.retain(|name, _| !name.starts_with("DIRENV_"));
    (!variables.is_empty()).then_some((file, variables))
}

fn parse(json: Option<String>) -> Option<Variables> {
    let parsed: BTreeMap<String, Option<String>> = serde_json::from_str(&json?).ok()?;
    Some(parsed.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}

/// What a tool of the user's prints in their folder, if it succeeds.
///
/// It gets only the usual variables. Otherwise direnv would leave out those that the user's shell has loaded already.
pub(super) async fn ask(site: Site<'_>, argv: &[&str]) -> Option<String> {
    let mut command = tokio::process::Command::new(site.env.which(argv[0], site.dir)?);
    let its_own = ["MISE_*", "DIRENV_CONFIG"].map(String::from);
    command.args(&argv[1..]).current_dir(site.dir).env_clear().envs(site.env.allowed(its_own.iter()));
    command.env("MISE_AUTO_INSTALL", "false").env("PWD", site.dir).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(TIMEOUT, log::output(&mut command, site.env))
        .await
        .or_log("ask a tool in time")?;
    let output = output.ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Whether an agent may have a variable that a manager sets. Such a config often loads the project's `.env`, so a value has
/// to be a path, or be written in one of the `tracked` configs.
pub(super) fn is_public(name: &str, value: &str, top: &Path, tracked: &[PathBuf]) -> bool {
    let is_path =
        |part: &str| part.starts_with('/') && (Path::new(part).starts_with(top) || Path::new(part).exists());
    Env::is_allowed(name)
        || value.contains("/nix/store/")
        || value.split(':').any(is_path)
        || tracked
            .iter()
            .filter_map(|file| read(top, file))
            .any(|text| text.contains(name) && text.contains(value))
}
