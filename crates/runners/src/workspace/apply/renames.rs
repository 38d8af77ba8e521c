//! Renames that overwrite nothing, and where they can be made.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::faults;

/// Whether a file can be renamed between two folders. Two mounts of one file system share a device number, so this also
/// tries a rename: Linux refuses one across mounts before it looks for the file.
pub(super) fn share_a_mount(one: &Path, other: &Path) -> bool {
    const NO_FILE: &str = ".callboard-no-such-file";
    let device = |folder: &Path| folder.metadata().map(|found| found.dev()).ok();
    device(one) == device(other)
        && rustix::fs::rename(one.join(NO_FILE), other.join(NO_FILE)) != Err(Errno::XDEV)
}

pub(super) fn can_swap_beside(slot: &Path) -> bool {
    let [one, other] = ["trial-1", "trial-2"].map(|name| slot.with_file_name(name));
    File::create(&one).and(File::create(&other)).is_ok()
        && renameat_with(CWD, &one, CWD, &other, RenameFlags::EXCHANGE).is_ok()
}

pub(super) fn swap(one: &Path, other: &Path) -> io::Result<()> {
    faults::step()?;
    Ok(renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE)?)
}

pub(super) fn rename_to_free_name(from: &Path, to: &Path) -> io::Result<()> {
    faults::step()?;
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // The file system does not know the flag.
        Err(Errno::INVAL | Errno::NOTSUP) if to.symlink_metadata().is_ok() => {
            Err(ErrorKind::AlreadyExists.into())
        }
        Err(Errno::INVAL | Errno::NOTSUP) => fs::rename(from, to),
        renamed => Ok(renamed?),
    }
}
