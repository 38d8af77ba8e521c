//! Moving a history from `.callboard` into `.git`, so that a kill at any point leaves it whole in one place or the other.
//!
//! On one file system that is a single rename. Between two it is a copy, which one rename then makes the history. The
//! old folder is given a random mark first. So if the same mark is found in `.git`, the old folder is only left over.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use callboard_core::{Error, Problem};
use callboard_runners::faults;
use callboard_runners::workspace::{files, lock};

use super::state::{DATABASE, lock_files};

const MARK: &str = "moving";

/// Moves the history in `old`, if there is one, to the first of `places` in `home` that is free. Says what it did.
pub(super) async fn move_in(old: &Path, home: &Path, places: &[&PathBuf]) -> Result<Option<String>, Error> {
    let holds_history = || [DATABASE, "git", MARK].iter().any(|name| old.join(name).exists());
    if !holds_history() {
        return Ok(None);
    }
    let _faults = faults::scope("move");
    files::create_private(home)?;
    let _turn = lock::wait_for(&home.join("moving-in"), File::try_lock).await?;
    if !holds_history() {
        return Ok(None);
    }
    if let Some(copy) = finished_copy(old, home) {
        return remove_original(old, &copy).map(|()| None);
    }
    let _unused = lock_out_users(old)?;
    files::create_private(old)?;

    let free = places.iter().find(|place| place.symlink_metadata().is_err());
    let place = free
        .map_or_else(|| home.join(format!("set-aside-{:08x}", rand::random::<u32>())), |it| (*it).clone());
    move_folder(old, &place, home).await?;
    Ok(Some(match free {
        Some(_) => format!(
            "the history has moved from {} to {}, where `git clean` spares it",
            old.display(),
            place.display()
        ),
        None => format!(
            "{} held a second history, which is now set aside in {place}; `callboard backup FILE --database sqlite:{place}/{DATABASE}` reads it",
            old.display(),
            place = place.display(),
        ),
    }))
}

/// Takes every lock that a live Callboard would hold. Its database would be damaged if it were moved under it.
fn lock_out_users(old: &Path) -> Result<Vec<File>, Error> {
    let in_use = || {
        let problem =
            Problem::new(format!("an earlier Callboard is still using {}, which has to move", old.display()));
        Error::Refused(problem.hint("stop its servers, workers, runs and MCP clients, and try again"))
    };
    let locks = lock_files(old).chain([old.join("board.lock")]);
    locks.map(|file| lock::try_take(&file, File::try_lock)?.ok_or_else(in_use)).collect()
}

async fn move_folder(old: &Path, place: &Path, home: &Path) -> Result<(), Error> {
    // The user has put the history on another disk, and it stays there.
    if old.is_symlink() {
        let target = old.canonicalize().map_err(Error::io("read", old))?;
        put_mark(old)?;
        faults::step()
            .and_then(|()| std::os::unix::fs::symlink(target, place))
            .map_err(Error::io("create", place))?;
        return remove_original(old, place);
    }
    match faults::step().and_then(|()| fs::rename(old, place)) {
        Err(error) if matches!(error.kind(), ErrorKind::CrossesDevices | ErrorKind::ResourceBusy) => {}
        renamed => {
            renamed.map_err(Error::io("move", old))?;
            return Ok(files::sync(home)?);
        }
    }
    let draft = home.join("draft");
    files::remove(&draft)?;
    put_mark(old)?;
    if let Err(error) = files::copy_tree(old, &draft).await.and_then(|()| files::sync_tree(&draft)) {
        // It is most likely the disk's room that ran out.
        files::remove(&draft)?;
        return Err(error.into());
    }
    faults::step().and_then(|()| fs::rename(&draft, place)).map_err(Error::io("create", place))?;
    remove_original(old, place)
}

fn put_mark(old: &Path) -> Result<(), Error> {
    files::replace(&old.join(MARK), format!("{:032x}", rand::random::<u128>()).as_bytes())?;
    files::sync(&old.join(MARK))?;
    Ok(files::sync(old)?)
}

fn finished_copy(old: &Path, home: &Path) -> Option<PathBuf> {
    let mark = fs::read(old.join(MARK)).ok()?;
    let mut histories = fs::read_dir(home).ok()?.flatten().map(|entry| entry.path());
    histories.find(|it| !it.ends_with("draft") && fs::read(it.join(MARK)).is_ok_and(|its| its == mark))
}

/// The mark goes last, so that a kill never leaves part of a history that would pass for a whole one.
fn remove_original(old: &Path, copy: &Path) -> Result<(), Error> {
    let remove = |path: &Path| {
        faults::step().map_err(Error::io("remove", path))?;
        Ok::<(), Error>(files::remove(path)?)
    };
    files::sync(&copy.with_file_name(""))?;
    if old.is_symlink() {
        remove(old)?;
    } else {
        let entries = fs::read_dir(old).map_err(Error::io("read", old))?.flatten().map(|entry| entry.path());
        entries
            .filter(|path| !path.ends_with(MARK) && !path.ends_with(".gitignore"))
            .try_for_each(|path| remove(&path))?;
        files::sync(old)?;
        [MARK, ".gitignore"].iter().try_for_each(|name| remove(&old.join(name)))?;
        // A mount point stays, empty.
        let _ = fs::remove_dir(old);
    }
    remove(&copy.join(MARK))
}
