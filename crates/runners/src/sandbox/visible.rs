//! What a sandboxed program still needs from the folders that are hidden.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::env::CERTIFICATES;
use crate::process::{Cell, Program};
use crate::{Env, project, python};

/// Name resolution, and NixOS's programs, all of which live under `/run`.
const SYSTEM: &[&str] = &["/etc/resolv.conf", "/run/current-system", "/run/opengl-driver"];

/// The folders of a conda environment that can hold its variables and its channels' tokens, or other environments.
const CONDA_SETTINGS: &[&str] = &["conda-meta", "envs", "etc", "pkgs"];

/// More links than this in one path are a loop.
const MAX_LINKS: usize = 40;

pub(super) fn toolchains(env: &Env) -> impl Iterator<Item = PathBuf> {
    let on_path = env.search_path().flat_map(|folder| needed_by(&folder, env).into_iter().chain([folder]));
    project::toolchains(env).chain(on_path).chain(SYSTEM.iter().map(PathBuf::from))
}

/// What the programs in `bin`, a folder on PATH, need from the folder above it.
fn needed_by(bin: &Path, env: &Env) -> Vec<PathBuf> {
    let Some(prefix) = bin.parent().filter(|_| bin.ends_with("bin")) else { return Vec::new() };
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    if prefix.join("conda-meta").is_dir() && env.home().is_none_or(|home| home != prefix) {
        let is_software = |name: &str| !name.starts_with('.') && !CONDA_SETTINGS.contains(&name);
        let software = entries(prefix).filter(|entry| is_software(&entry.file_name().to_string_lossy()));
        return software.map(|entry| entry.path()).collect();
    }
    let mut needed = ["lib", "lib64", "libexec", "pyvenv.cfg"].map(|name| prefix.join(name)).to_vec();
    // As in ~/.local, a link may lead to a tool with a folder of its own. One in ~/bin may lead to any private project.
    if env.home().is_some_and(|home| prefix.parent().is_some_and(|above| above.starts_with(home))) {
        let targets = entries(bin).filter_map(|entry| fs::read_link(entry.path()).ok());
        needed.extend(targets.filter_map(|target| {
            let target = project::normalized(&bin.join(target));
            let tool = target.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
            (tool != prefix && tool.starts_with(prefix)).then(|| tool.to_owned())
        }));
    }
    needed
}

/// The certificates that a program's variables name.
pub(super) fn certificates(variables: &BTreeMap<String, String>) -> Vec<PathBuf> {
    let lists = CERTIFICATES.iter().filter_map(|name| variables.get(*name));
    lists.flat_map(std::env::split_paths).filter(|path| path.is_absolute()).collect()
}

/// `path`, and what it becomes as each link in it is followed. There are none for a path that leads nowhere.
pub(super) fn spellings(path: &Path) -> Vec<PathBuf> {
    let Ok(real) = path.canonicalize() else { return Vec::new() };
    let follow_first_link = |path: &PathBuf| {
        let link = path.ancestors().filter(|above| above.is_symlink()).last()?;
        let target = project::normalized(&link.parent()?.join(fs::read_link(link).ok()?));
        Some(target.join(path.strip_prefix(link).ok()?).components().collect())
    };
    let steps = std::iter::successors(Some(path.components().collect()), follow_first_link).take(MAX_LINKS);
    let is_plain =
        |path: &PathBuf| path.exists() && !path.components().any(|part| part == Component::ParentDir);
    steps.filter(is_plain).chain([real]).collect()
}

/// Whether an agent could have put a link at `path`. Showing such a path would show whatever the link names.
pub(super) fn is_writable(path: &Path, cell: &Cell) -> bool {
    path.starts_with(cell.checkout()) || path.starts_with(python::folder(cell))
}

/// The program itself and the paths that its command line names, with what they need beside them.
///
/// The command line comes from the user's own config or flags, so naming a path is asking for it.
pub(super) fn named_by(program: &Program, env: &Env, cell: &Cell) -> impl Iterator<Item = PathBuf> {
    let words = program.argv.iter().flat_map(|arg| {
        let in_script = shlex::split(arg).unwrap_or_default();
        in_script.into_iter().map(|word| word.trim_end_matches([';', ')']).to_owned()).chain([arg.clone()])
    });
    let words: Vec<String> = words.collect();
    let named = words.iter().map(PathBuf::from).filter(|path| path.is_absolute());
    // A shell may start any word of its script. A program on PATH is often a link into a folder of its own.
    let is_shell = program.argv.first().is_some_and(|name| name.ends_with("sh"));
    let started =
        words.iter().take(if is_shell { words.len() } else { 1 }).filter(|word| !word.contains(' '));
    let executables = started.filter_map(|name| env.which(name, &cell.dir));
    let executables = executables.filter(|path| !is_writable(path, cell));
    let targets = executables.flat_map(|path| {
        // A link may lead through a conda environment, whose programs find their files by where they really lie.
        let bins = spellings(&path).into_iter().filter_map(|step| Some(step.parent()?.to_owned()));
        let of_conda =
            bins.filter(|bin| bin.with_file_name("conda-meta").is_dir()).flat_map(|bin| needed_by(&bin, env));
        of_conda.chain(path.canonicalize().ok()).chain([path])
    });
    let paths: Vec<PathBuf> = named.chain(targets).collect();
    paths.into_iter().flat_map(|path| {
        let surroundings = is_code(&path).then(|| package_of(&path)).flatten();
        surroundings.into_iter().flat_map(|folder| without_ignored(folder, cell)).chain([path])
    })
}

/// `folder` or, if it is the top of the user's copy of the project, those of its files that the checkout has too.
fn without_ignored(folder: PathBuf, cell: &Cell) -> Vec<PathBuf> {
    if cell.copy_of.as_ref() != Some(&folder) {
        return vec![folder];
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_code = |name: &str| !name.starts_with('.') && cell.checkout().join(name).is_file();
    entries.filter(|entry| is_code(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect()
}

/// A program or script, which may load its neighbours. Other files are shown alone.
pub(crate) fn is_code(path: &Path) -> bool {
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
