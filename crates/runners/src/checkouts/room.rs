//! Telling before a round whether its checkouts will fit on the disk.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use callboard_core::Problem;
use walkdir::WalkDir;

use crate::process::Cell;
use crate::workspace::{Repo, files};
use crate::{Error, platform};

/// Fails unless the disk has room for `count` more checkouts like `sample`.
pub(super) async fn check(repo: &Repo, sample: &Cell, count: u64) -> Result<(), Error> {
    let Some(free) = files::free_bytes(&sample.root) else { return Ok(()) };
    let mut each = bytes_under(vec![sample.root.clone()]).await?;
    if each * count > free && platform::shares_blocks(&sample.root) {
        // On this file system copies share their blocks, so only the files that git writes take room.
        each = bytes_under(repo.tracked(sample).await?.iter().map(|it| sample.checkout().join(it)).collect())
            .await?;
    }
    if each * count <= free {
        return Ok(());
    }
    let problem = Problem::new(format!(
        "there is not enough room on the disk that holds {}: {count} more copies of the project need about {} MB, and {} MB is free",
        sample.root.ancestors().nth(3).unwrap_or(Path::new("/")).display(),
        (each * count).div_ceil(1_000_000),
        free / 1_000_000,
    ));
    let hint = "free some space, race fewer agents, or put `[workspace] dir` on a larger disk";
    Err(Error::Refused(problem.hint(hint)))
}

async fn bytes_under(places: Vec<PathBuf>) -> Result<u64, Error> {
    files::off_thread(places.first().cloned().unwrap_or_default(), move || {
        let entries =
            places.into_iter().flat_map(|place| WalkDir::new(place).follow_root_links(false)).flatten();
        let found = entries.filter_map(|entry| entry.metadata().ok());
        // A copy keeps hard links, so the names of one file share its room.
        Ok(found.map(|file| file.blocks() * 512 / if file.is_file() { file.nlink().max(1) } else { 1 }).sum())
    })
    .await
}
