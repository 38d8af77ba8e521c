//! The temporary folder that one run of a check has to itself.
//!
//! `TMPDIR` names an empty folder. Without bubblewrap, that folder is in the system's temporary folder and not in the
//! cell, because tests put sockets in it and a socket's path can have only about a hundred bytes. With it, all
//! of `/tmp` is the run's own: it starts as a copy of what set-up left there.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Cell, Program, Spawner};
use crate::Error;
use crate::error::IoContext;
use crate::sandbox::Sandbox;
use crate::workspace::files;

/// How the name of a check's `TMPDIR` starts.
pub const CHECK_TMPDIR_PREFIX: &str = "cb-check-";

/// The folder in a cell that holds a sandboxed check's `/tmp` and `TMPDIR`. Without a sandbox it is a link to the
/// check's `TMPDIR`, by which that is found after a crash.
const IN_CELL: &str = "check-tmp";

/// Makes the folder and points `program` at it. It lasts until [`remove`] is called or the result is dropped.
pub(crate) async fn create(spawner: &Spawner, cell: &Cell, program: &mut Program) -> Result<TempDir, Error> {
    let (own, system) = (cell.root.join(IN_CELL), Path::new("/tmp"));
    let create_in = |parent: &Path| tempfile::Builder::new().prefix(CHECK_TMPDIR_PREFIX).tempdir_in(parent);
    remove(&cell.root)?;
    let (folder, seen_as): (TempDir, PathBuf) = if spawner.sandbox.as_ref().is_some_and(Sandbox::has_mounts) {
        let folder = fs::create_dir_all(&own).and_then(|()| create_in(&own)).cannot("write in", &own)?;
        let system = system.canonicalize().cannot("find", system)?;
        // Where the home folder is `/tmp`, the sandbox's home stays there, with its caches.
        if spawner.env.home().as_ref() != Some(&system) {
            files::copy_tree(&cell.tmp(), &own.join("tmp")).await?;
            program.replace.push((system.clone(), own.join("tmp")));
        }
        // It is a mount of its own, so that it is private even if `sandbox.write` has the real `/tmp`.
        let seen_as = system.join(format!("{CHECK_TMPDIR_PREFIX}sandbox"));
        program.replace.push((seen_as.clone(), folder.path().to_owned()));
        (folder, seen_as)
    } else {
        let parent = spawner.env.path("TMPDIR").unwrap_or_else(|| system.into());
        let folder = create_in(&parent).or_else(|_| create_in(&cell.root)).cannot("write in", &cell.root)?;
        std::os::unix::fs::symlink(folder.path(), &own).cannot("create", &own)?;
        let seen_as = folder.path().to_owned();
        program.write.push(seen_as.clone());
        (folder, seen_as)
    };
    program.env.insert("TMPDIR".into(), seen_as.to_string_lossy().into_owned());
    Ok(folder)
}

/// Removes the folder of the last check that ran in the cell at `root`.
pub(crate) fn remove(root: &Path) -> Result<(), Error> {
    let own = root.join(IN_CELL);
    let is_ours = |target: &PathBuf| {
        target.file_name().is_some_and(|name| name.to_string_lossy().starts_with(CHECK_TMPDIR_PREFIX))
    };
    let linked = fs::read_link(&own).ok().filter(is_ours).map_or(Ok(()), |target| files::remove(&target));
    files::remove(&own).and(linked)
}
