//! Lending a checkout the CLI's settings for the project that git ignores, such as `.claude/settings.local.json`.
//!
//! They are there only during the call, so they reach neither the checks nor the result.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::Error;
use crate::error::IoContext;
use crate::log::OrLog;
use crate::process::Cell;
use crate::workspace::files;

/// A larger file is data, and not settings.
const MAX_BYTES: u64 = 1 << 20;

pub(super) struct ProjectFiles<'a> {
    cell: &'a Cell,
    /// Each by its path from the top of the checkout, with what it held.
    lent: Vec<(PathBuf, Vec<u8>)>,
    new_folders: Vec<PathBuf>,
}

impl<'a> ProjectFiles<'a> {
    pub fn new(cell: &'a Cell) -> Self {
        Self { cell, lent: Vec::new(), new_folders: Vec::new() }
    }

    /// Copies the files at or under `names` that the user's folder has and the checkout lacks.
    pub fn lend(&mut self, names: &[impl AsRef<Path>]) -> Result<(), Error> {
        let Some(top) = &self.cell.copy_of else { return Ok(()) };
        for path in self.files_in(top, names) {
            let source = top.join(&path);
            if self.cell.find(&path).is_none()
                && source.metadata().is_ok_and(|file| file.len() <= MAX_BYTES)
                && let Some(bytes) = fs::read(&source).or_log("read a project's settings")
                && self.add(&path, bytes)?
            {
                let copy = self.cell.checkout().join(path);
                let mode = source.metadata().cannot("read", &source)?.permissions();
                fs::set_permissions(&copy, mode).cannot("write", &copy)?;
            }
        }
        Ok(())
    }

    /// Puts a file into the checkout, and says whether it could. It cannot if something is in the way.
    pub fn add(&mut self, path: &Path, bytes: Vec<u8>) -> Result<bool, Error> {
        let checkout = self.cell.checkout();
        if !files::has_real_parents(&checkout, path) || checkout.join(path).symlink_metadata().is_ok() {
            return Ok(false);
        }
        let absent = path.ancestors().skip(1).filter(|folder| !checkout.join(folder).exists());
        self.new_folders.extend(absent.map(Path::to_owned));
        files::replace(&checkout.join(path), &bytes)?;
        self.lent.push((path.to_owned(), bytes));
        Ok(true)
    }

    /// Whether every file at or under `names` in the checkout is the same as the user's.
    pub fn are_the_users(&self, names: &[&str]) -> bool {
        let (Some(top), checkout) = (&self.cell.copy_of, self.cell.checkout()) else { return true };
        let is_same = |path: &PathBuf| fs::read(checkout.join(path)).ok() == fs::read(top.join(path)).ok();
        self.files_in(&checkout, names).iter().all(is_same)
    }

    /// The files at or under `names` in each folder from `top` down to the project's, by their paths from `top`.
    fn files_in(&self, top: &Path, names: &[impl AsRef<Path>]) -> Vec<PathBuf> {
        let project = self.cell.dir.strip_prefix(self.cell.checkout()).unwrap_or(Path::new(""));
        let places = project.ancestors().flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        let found = places.flat_map(|place| {
            let walk = WalkDir::new(top.join(place)).follow_links(true).into_iter();
            walk.filter_entry(|entry| entry.file_name() != "node_modules" && entry.file_name() != ".git")
                .flatten()
        });
        let files = found.filter(|entry| entry.file_type().is_file());
        files.filter_map(|file| Some(file.path().strip_prefix(top).ok()?.to_owned())).collect()
    }
}

/// A file that the agent has changed is its work, and stays.
impl Drop for ProjectFiles<'_> {
    fn drop(&mut self) {
        let checkout = self.cell.checkout();
        for (path, bytes) in self.lent.iter().filter(|(path, _)| files::has_real_parents(&checkout, path)) {
            let file = checkout.join(path);
            let may_be_same =
                file.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() == bytes.len() as u64);
            if may_be_same && fs::read(&file).is_ok_and(|now| now == *bytes) {
                fs::remove_file(&file).or_log("take back a project's settings");
            }
        }
        self.new_folders.sort();
        for folder in self.new_folders.iter().rev().filter(|it| files::has_real_parents(&checkout, it)) {
            fs::remove_dir(checkout.join(folder)).or_log("remove a folder of settings");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_checkout_lacks_is_lent_and_only_the_agent_s_change_stays() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().join("users");
        let cell = Cell::create("task".into(), folder.path().join("cell"), "app").unwrap();
        let cell = Cell { copy_of: Some(top.clone()), ..cell };
        for name in ["NOTES.md", "app/NOTES.md", "app/.cli/local.json", "app/.cli/rules/a.md", "app/.env"] {
            files::replace(&top.join(name), b"the user's").unwrap();
        }
        files::replace(&cell.dir.join("NOTES.md"), b"committed").unwrap();
        let read = |name| fs::read_to_string(cell.checkout().join(name)).unwrap_or_default();

        let mut lent = ProjectFiles::new(&cell);
        lent.lend(&["NOTES.md", ".cli"]).unwrap();
        let seen = ["NOTES.md", "app/NOTES.md", "app/.cli/rules/a.md", "app/.env"].map(read);
        assert_eq!(seen, ["the user's", "committed", "the user's", ""]);
        assert!(lent.are_the_users(&[".cli"]) && !lent.are_the_users(&["NOTES.md"]));

        fs::write(cell.checkout().join("NOTES.md"), "edited").unwrap();
        drop(lent);
        assert_eq!(["NOTES.md", "app/NOTES.md"].map(read), ["edited", "committed"]);
        assert!(!cell.dir.join(".cli").exists());
    }
}
