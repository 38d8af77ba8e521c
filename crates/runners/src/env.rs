//! Callboard's environment, and the part of it that other programs get.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What every agent and check gets. A trailing `*` matches any ending.
///
/// Variables that point builds at a shared folder, such as `CARGO_TARGET_DIR`, are left out on purpose.
#[rustfmt::skip]
const ALLOWED: &[&str] = &[
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_*", "TZ", "TMPDIR",
    "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME",
    // Reaching the network from behind a proxy.
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
    // Finding toolchains.
    "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "GOROOT", "GOPATH", "GOFLAGS", "GOTOOLCHAIN", "JAVA_HOME",
    "PYENV_ROOT", "PYENV_VERSION", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "NVM_DIR",
    "VOLTA_HOME", "PNPM_HOME", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "CC", "CXX", "PKG_CONFIG_PATH",
    "LD_LIBRARY_PATH", "SDKROOT", "DEVELOPER_DIR",
];

/// A copy of an environment. Callboard's libraries read variables from this, and never from the process.
#[derive(Clone, Default)]
pub struct Env(BTreeMap<String, String>);

impl Env {
    /// This process's environment, less what is not Unicode.
    pub fn current() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A variable that holds an absolute path.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.path("HOME")
    }

    /// The folder that `name` selects, or else `default` in the home folder.
    pub fn folder(&self, name: &str, default: &str) -> Option<PathBuf> {
        self.path(name).or_else(|| Some(self.home()?.join(default)))
    }

    /// Finds a program as a shell in `dir` would.
    pub fn which(&self, program: &str, dir: &Path) -> Option<PathBuf> {
        which::which_in(program, self.get("PATH"), dir).ok()
    }

    /// This environment with `more` set on top.
    pub fn with(&self, more: &BTreeMap<String, String>) -> Self {
        self.0.iter().chain(more).collect()
    }

    pub(crate) fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        std::env::split_paths(self.get("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute())
    }

    /// The variables on the allowlist or named by `more`.
    pub(crate) fn allowed<'a>(&self, more: impl Iterator<Item = &'a String>) -> BTreeMap<String, String> {
        let patterns: Vec<&str> = more.map(String::as_str).chain(ALLOWED.iter().copied()).collect();
        let is_allowed = |name: &str| {
            patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
                Some(start) => name.starts_with(start),
                None => name == *pattern,
            })
        };
        self.0
            .iter()
            .filter(|(name, _)| is_allowed(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// Names only: the values may be secrets.
impl std::fmt::Debug for Env {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_variables_are_passed_on() {
        let names = ["PATH", "PATHS", "LC_ALL", "DATABASE_URL", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"];
        let env: Env = names.into_iter().map(|name| (name, "x")).collect();
        let passed = env.allowed(["ANTHROPIC_*".to_owned()].iter());
        assert_eq!(passed.keys().collect::<Vec<_>>(), ["ANTHROPIC_API_KEY", "LC_ALL", "PATH"]);
    }
}
