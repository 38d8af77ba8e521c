//! Redirecting paths and variables that lead into the user's own folder, so that they lead into a cell's checkout.

mod paths;
mod shell;

use std::path::{Path, PathBuf};

use self::paths::Paths;
use crate::process::{Cell, Spawner};
use crate::{Error, python};

/// Called once on a fresh checkout, before set-up. `top` is the user's own top folder, of which
/// `cell.checkout()` is the copy.
pub async fn into_cell(spawner: &Spawner, top: &Path, cell: &mut Cell) -> Result<(), Error> {
    let env = spawner.env.with(&cell.env);
    let python = python::provide(spawner, top, cell).await?;
    if python.is_some()
        && let Some(list) = env.get("PYTHONPATH")
    {
        let folders = search_list(list, top, cell);
        let outside = folders.iter().filter(|folder| folder.is_absolute() && !top.starts_with(folder));
        cell.read.extend(outside.cloned());
        cell.env.insert("PYTHONPATH".into(), joined(&folders));
    }
    let python = python.unwrap_or_default();
    let old_path = env.get("PATH").unwrap_or_default();
    let new_path = joined(&[python.path, search_list(old_path, top, cell)].concat());
    if new_path != old_path {
        cell.env.insert("PATH".into(), new_path);
    }
    cell.read.extend(python.mirrors.iter().flat_map(|mirror| mirror.borrowed.clone()));
    Paths::save(&env, &python.mirrors, cell)
}

/// Called once after set-up, in the same cell. The Python environments that set-up made get the hook that
/// records results, and a copy of the project that it installed is put behind the checkout's source.
pub async fn after_setup(spawner: &Spawner, cell: &Cell) -> Result<(), Error> {
    python::adopt(spawner, cell).await
}

/// A check's or set-up's shell command with the paths into the user's folder pointed at the cell's checkout.
/// A path to something that only the user's folder has, such as ignored data or a tool, is left as it is.
pub fn command(command: &str, top: &Path, cell: &Cell) -> String {
    let paths = Paths::load(top, cell);
    shell::rewrite(command, &|word| paths.edits(word))
}

/// The folders of a list such as PATH, with the cell's in place of the project's.
/// Where the cell has none yet, as before set-up makes `node_modules`, the user's stays behind it.
fn search_list(list: &str, top: &Path, cell: &Cell) -> Vec<PathBuf> {
    let folders = std::env::split_paths(list).flat_map(|folder| {
        let real = folder.canonicalize().ok().filter(|_| folder.is_absolute());
        let inside = [Some(&folder), real.as_ref()].into_iter().find_map(|path| path?.strip_prefix(top).ok());
        match inside.map(|inside| cell.checkout().join(inside)) {
            // The mirror of a Conda environment has only its Python commands.
            Some(copy) if copy.exists() && !folder.with_file_name("conda-meta").exists() => vec![copy],
            Some(copy) => vec![copy, folder],
            None => vec![folder],
        }
    });
    folders.collect()
}

fn joined(folders: &[PathBuf]) -> String {
    Vec::from_iter(folders.iter().map(|folder| folder.to_string_lossy())).join(":")
}
