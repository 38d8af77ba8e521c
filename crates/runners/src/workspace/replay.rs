//! Making a change again on files that differ from those it was made on: a three-way merge, path by path.

use std::path::{Path, PathBuf};

use callboard_core::task::Base;

use super::filters::Filters;
use super::trees::{Change, Entry, Files};
use super::{Repo, Tree, files};
use crate::Error;
use crate::error::IoContext;

pub(super) struct Replayed {
    /// What has to change in the files that it was replayed on.
    pub changes: Vec<Change>,
    /// The original changes that cannot be made there.
    pub conflicts: Vec<Change>,
}

/// Whether a file with the attribute `merge=union` is merged so. That keeps the lines round a conflict from both sides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unions {
    Allowed,
    Refused,
}

/// What both sides' changes to one path come to.
enum Merge<T> {
    Clean(T),
    Conflict,
}

impl Repo {
    /// `onto` with the changes that lead from `from` to `to`, or the paths at which they conflict with it.
    pub async fn with_changes(
        &self,
        base: &Base,
        onto: &Tree,
        from: &Tree,
        to: &Tree,
    ) -> Result<Result<Tree, Vec<String>>, Error> {
        let (changes, settings) = (self.changes(&from.0, &to.0).await?, self.settings().await?);
        let filters = self.filters_of(&settings, base, &Change::paths(&changes)).await?;
        let replayed =
            self.replay(changes, &self.files_in(&onto.0).await?, &filters, Unions::Allowed).await?;
        if !replayed.conflicts.is_empty() {
            return Ok(Err(replayed
                .conflicts
                .iter()
                .map(|change| change.to.display().to_string())
                .collect()));
        }
        self.edited(&onto.0, &Change::edits(&replayed.changes)).await.map(Ok)
    }

    pub(super) async fn replay(
        &self,
        changes: Vec<Change>,
        onto: &Files,
        filters: &Filters<'_>,
        unions: Unions,
    ) -> Result<Replayed, Error> {
        let mut replayed = Replayed { changes: Vec::new(), conflicts: Vec::new() };
        for change in changes {
            let is_renamed_already = change.is_rename() && !onto.contains_key(&change.from);
            let from: PathBuf = if is_renamed_already { &change.to } else { &change.from }.clone();
            let ours = onto.get(&from);
            let is_name_taken = from != change.to && onto.contains_key(&change.to);
            match self.merge_entry(&change, ours, filters, unions).await? {
                Merge::Clean(after) if !is_name_taken => {
                    if from != change.to || after.as_ref() != ours {
                        replayed.changes.push(Change { from, to: change.to, before: ours.cloned(), after });
                    }
                }
                _ => replayed.conflicts.push(change),
            }
        }
        Ok(replayed)
    }

    async fn merge_entry(
        &self,
        change: &Change,
        ours: Option<&Entry>,
        filters: &Filters<'_>,
        unions: Unions,
    ) -> Result<Merge<Option<Entry>>, Error> {
        let (base, theirs) = (change.before.as_ref(), change.after.as_ref());
        if change.is_rename() && ours.is_none() {
            return Ok(Merge::Conflict);
        }
        if let Some(entry) = without_merging(base, ours, theirs) {
            return Ok(Merge::Clean(entry.cloned()));
        }
        let Some(ours) = ours else { return Ok(Merge::Conflict) };
        let versions = Versions { repo: self, path: &change.from, filters };
        Ok(match (base, theirs) {
            (Some(base), None) if versions.are_alike(base, ours).await? => Merge::Clean(None),
            (None, Some(theirs)) if versions.are_alike(theirs, ours).await? => {
                Merge::Clean(Some(ours.clone()))
            }
            (Some(base), Some(theirs)) if [base, ours, theirs].iter().all(|entry| entry.is_file()) => {
                // A plain file has one of two modes, so the two sides cannot disagree about it.
                let mode = if ours.mode == base.mode { &theirs.mode } else { &ours.mode }.clone();
                match versions.merge(&base.id, &ours.id, &theirs.id, unions).await? {
                    Merge::Clean(id) => Merge::Clean(Some(Entry { mode, id })),
                    Merge::Conflict => Merge::Conflict,
                }
            }
            _ => Merge::Conflict,
        })
    }
}

/// The result, if only one side has changed or both have changed alike.
fn without_merging<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}

/// Compares and merges blobs of one path. Those of a filtered path may be encrypted, and encrypted differently each
/// time, so it is their working forms that count.
struct Versions<'a> {
    repo: &'a Repo,
    path: &'a Path,
    filters: &'a Filters<'a>,
}

impl Versions<'_> {
    /// Writes `blobs` into `folder`, and gives the files.
    async fn write<const N: usize>(
        &self,
        blobs: [&str; N],
        is_converted: bool,
        folder: &Path,
    ) -> Result<[PathBuf; N], Error> {
        let written = std::array::from_fn(|number| folder.join(number.to_string()));
        for (blob, file) in blobs.iter().zip(&written) {
            if is_converted {
                self.filters.smudge(self.path, blob, file).await?;
            } else {
                self.repo.write_blob(blob, file).await?;
            }
        }
        Ok(written)
    }

    async fn are_alike(&self, one: &Entry, other: &Entry) -> Result<bool, Error> {
        if !one.is_file() || !other.is_file() {
            return Ok(false);
        }
        if one.id == other.id || !self.filters.is_converted(self.path) {
            return Ok(one.id == other.id);
        }
        let temp = self.repo.temp()?;
        let [one, other] = self.write([&one.id, &other.id], true, temp.path()).await?;
        files::have_same_bytes(&one, &other)
    }

    async fn merge(
        &self,
        base: &str,
        ours: &str,
        theirs: &str,
        unions: Unions,
    ) -> Result<Merge<String>, Error> {
        if let Some(blob) = without_merging(base, ours, theirs) {
            return Ok(Merge::Clean(blob.to_owned()));
        }
        let (temp, is_converted) = (self.repo.temp()?, self.filters.is_converted(self.path));
        let [base_file, merged, theirs_file] =
            self.write([base, ours, theirs], is_converted, temp.path()).await?;
        if files::have_same_bytes(&merged, &base_file)? {
            return Ok(Merge::Clean(theirs.to_owned()));
        }
        if files::have_same_bytes(&merged, &theirs_file)? {
            return Ok(Merge::Clean(ours.to_owned()));
        }

        let mut args = vec!["merge-file", "--quiet"];
        match self.filters.attribute("merge", &[self.path]).await?.values().next().map(String::as_str) {
            Some("union") if unions == Unions::Allowed => args.push("--union"),
            Some("binary") => return Ok(Merge::Conflict),
            _ => {}
        }
        let ours_file = temp.path().join("ours");
        std::fs::copy(&merged, &ours_file).cannot("write", &ours_file)?;
        // Its exit code is the number of conflicts, up to 127, or 255 for an error such as a binary file.
        let git = self.repo.own_git().then(&merged).then(base_file).then(theirs_file);
        Ok(match git.exit_code(&args).await? {
            0 if files::have_same_bytes(&merged, &ours_file)? => Merge::Clean(ours.to_owned()),
            0 if is_converted => Merge::Clean(self.filters.clean(self.path, &merged).await?),
            0 => Merge::Clean(self.repo.store_bytes(&merged).await?),
            _ => Merge::Conflict,
        })
    }
}
