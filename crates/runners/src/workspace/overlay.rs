//! Build output that several checkouts share, each under a private writable layer.
//!
//! The sandbox mounts an overlay file system on a checkout. Its lower layers are folders that hold nothing but the warm
//! folders, and that nobody writes to. Its upper layer is the checkout itself, so all that a program writes is there
//! for Callboard to read, and removing a warm folder works as it does anywhere.
//!
//! Outside the sandbox, Callboard has to read the marks by which an upper layer hides what is below it. They are
//! described in the kernel's `Documentation/filesystems/overlayfs.rst`.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::files;
use crate::Error;
use crate::error::IoContext;

/// A device with the number 0 stands where something was removed.
pub(crate) fn is_whiteout(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.file_type().is_char_device() && file.rdev() == 0)
}

/// Whether what is at `path` hides all that lower layers have there. A folder does so only if it was made anew.
fn hides_what_is_below(path: &Path) -> bool {
    let mut mark = [0u8];
    path.symlink_metadata().is_ok_and(|found| {
        !found.is_dir()
            || (rustix::fs::lgetxattr(path, "user.overlay.opaque", &mut mark[..]).is_ok() && mark == *b"y")
    })
}

/// The file that a program sees at `path`. `layers` are given from the bottom up.
pub(crate) fn find(layers: &[PathBuf], path: &Path) -> Option<PathBuf> {
    for layer in layers.iter().rev() {
        let file = layer.join(path);
        if files::has_real_parents(layer, path) && file.symlink_metadata().is_ok() {
            return (!is_whiteout(&file)).then_some(file);
        }
        if path.ancestors().skip(1).any(|above| hides_what_is_below(&layer.join(above))) {
            break;
        }
    }
    None
}

/// Moves `upper` onto `lower`, which then holds what a program saw of the two.
pub(crate) fn merge_down(upper: &Path, lower: &Path) -> Result<(), Error> {
    if upper.symlink_metadata().is_err() {
        return Ok(());
    }
    if hides_what_is_below(upper) || !lower.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        files::remove(lower)?;
        return if is_whiteout(upper) { files::remove(upper) } else { files::relocate(upper, lower) };
    }
    for entry in fs::read_dir(upper).cannot("read", upper)? {
        let name = entry.cannot("read", upper)?.file_name();
        merge_down(&upper.join(&name), &lower.join(&name))?;
    }
    files::remove(upper)
}
