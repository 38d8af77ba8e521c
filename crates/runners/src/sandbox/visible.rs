//! What a sandboxed program still needs from the folders that are hidden.

use std::path::{Path, PathBuf};

use crate::process::{Cell, Program};
use crate::{Env, python};

/// Where version managers and installers keep programs, in the home folder. None holds credentials.
#[rustfmt::skip]
const TOOLCHAINS: &[&str] = &[
    ".rustup", ".cargo/bin", ".nvm", ".volta", ".fnm", ".bun/bin", ".bun/install/global", ".deno/bin",
    ".pyenv", ".rbenv", ".asdf", ".tool-versions", ".sdkman/candidates", ".ghcup", ".opam", "sdk",
    "miniconda3", "anaconda3", "miniforge3", ".nix-profile", ".local/bin", ".local/lib", ".local/pipx",
    ".local/share/mise", ".config/mise/config.toml", ".local/share/fnm", ".local/share/pipx",
    ".local/share/pnpm/global", ".local/share/uv/python", ".local/share/uv/tools",
    ".local/share/pypoetry/venv", ".local/share/pypoetry/python", ".local/share/pdm/venv",
    ".local/share/pdm/python",
];

#[rustfmt::skip]
const TOOLCHAIN_VARIABLES: &[&str] = &[
    "RUSTUP_HOME", "GOROOT", "JAVA_HOME", "PYENV_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "NVM_DIR", "VOLTA_HOME",
    "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
];

/// Name resolution, and NixOS's programs, both of which live under `/run`.
const SYSTEM: &[&str] = &["/etc/resolv.conf", "/run/current-system"];

/// These are unset in the sandbox, so that caches go to their usual place in its private home.
pub(super) const CACHE_VARIABLES: &[&str] = &["CARGO_HOME", "GOPATH", "XDG_CACHE_HOME"];

/// The variable that moves a tool's folder, the folder's usual place, and the cache inside it.
const PACKAGE_CACHES: &[(&str, &str, &str)] = &[
    ("CARGO_HOME", ".cargo", "registry"),
    ("CARGO_HOME", ".cargo", "git"),
    ("GOPATH", "go", "pkg/mod"),
    ("XDG_CACHE_HOME", ".cache", "pip"),
    ("XDG_CACHE_HOME", ".cache", "uv"),
    ("XDG_CACHE_HOME", ".cache", "node/corepack"),
    ("npm_config_cache", ".npm", "_cacache"),
];

pub(super) fn toolchains(env: &Env) -> impl Iterator<Item = PathBuf> {
    let in_home =
        env.home().into_iter().flat_map(|home| TOOLCHAINS.iter().map(move |place| home.join(place)));
    let by_variable = TOOLCHAIN_VARIABLES.iter().filter_map(|name| env.path(name));
    // A program in PREFIX/bin usually needs PREFIX/lib.
    let on_path = env.search_path().flat_map(|folder| {
        let beside = ["lib", "lib64", "libexec", "pyvenv.cfg"].map(|name| folder.with_file_name(name));
        let needed = if folder.ends_with("bin") { beside.len() } else { 0 };
        beside.into_iter().take(needed).chain([folder])
    });
    in_home.chain(by_variable).chain(on_path).chain(SYSTEM.iter().map(PathBuf::from))
}

/// Whether an agent could have put a link at `path`. Showing such a path would show whatever the link names.
pub(super) fn is_writable(path: &Path, cell: &Cell) -> bool {
    path.starts_with(cell.checkout()) || path.starts_with(python::folder(cell))
}

/// Cargo's settings, which may name the mirror that its cache was filled from.
pub(super) fn cargo_config(env: &Env) -> Option<PathBuf> {
    Some(env.folder("CARGO_HOME", ".cargo")?.join("config.toml")).filter(|file| file.is_file())
}

/// The user's package caches that exist, each with its usual place in the home folder.
pub(super) fn package_caches(env: &Env) -> impl Iterator<Item = (PathBuf, String)> {
    PACKAGE_CACHES.iter().filter_map(|(variable, usual, cache)| {
        let source = env.folder(variable, usual)?.join(cache);
        source.is_dir().then(|| (source, format!("{usual}/{cache}")))
    })
}

/// The program itself and the paths that its command line names, with what they need beside them.
///
/// The command line comes from the user's own config or flags, so naming a path is asking for it.
pub(super) fn named_by(program: &Program, env: &Env, cell: &Cell) -> impl Iterator<Item = PathBuf> {
    let words = program.argv.iter().flat_map(|arg| {
        let in_script = shlex::split(arg).unwrap_or_default();
        in_script.into_iter().map(|word| word.trim_end_matches([';', ')']).to_owned()).chain([arg.clone()])
    });
    let named = words.map(PathBuf::from).filter(|path| path.is_absolute());
    let executable = program.argv.first().and_then(|name| env.which(name, &cell.dir));
    let target = executable.as_ref().and_then(|path| path.canonicalize().ok());
    named.chain(executable).chain(target).flat_map(|path| {
        let surroundings = is_code(&path).then(|| package_of(&path)).flatten();
        surroundings.into_iter().chain([path])
    })
}

/// A program or script, which may load its neighbours. Other files are shown alone.
fn is_code(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    let is_script =
        path.extension().is_some_and(|ending| ["sh", "py", "js", "mjs", "rb"].iter().any(|e| ending == *e));
    path.metadata().is_ok_and(|file| file.is_file() && (is_script || file.permissions().mode() & 0o111 != 0))
}

/// The outermost `node_modules` that holds `file`, or else its folder.
fn package_of(file: &Path) -> Option<PathBuf> {
    let modules = file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    modules.or(file.parent()).map(Path::to_owned)
}
