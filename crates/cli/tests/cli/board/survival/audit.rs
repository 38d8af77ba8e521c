//! What must hold of a project once it has recovered.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

/// All in a project that Callboard may write to.
const CALLBOARDS: [&str; 4] =
    [".git/callboard", ".git/objects", ".git/refs/heads/callboard", ".git/logs/refs/heads/callboard"];

fn walk(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| [walk(&path), vec![path]].concat()).collect()
}

/// The user's files, with their index, config and refs.
pub struct Belongings(BTreeMap<PathBuf, Vec<u8>>);

impl Belongings {
    pub fn of(project: &Project) -> Self {
        let is_users = |path: &PathBuf| !CALLBOARDS.iter().any(|own| path.starts_with(project.dir.join(own)));
        let files = walk(&project.dir).into_iter().filter(is_users);
        Self(files.filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect())
    }

    /// They are unchanged, git finds no fault, and nothing of a task is left.
    #[track_caller]
    pub fn assert_intact(&self, project: &Project) {
        let now = Self::of(project).0;
        let changed = Vec::from_iter(
            now.keys().chain(self.0.keys()).filter(|path| now.get(*path) != self.0.get(*path)),
        );
        assert!(changed.is_empty(), "the user's files have changed: {changed:?}");
        assert_eq!(processes(project), [""; 0]);
        assert_eq!(project.workspaces(), Vec::<PathBuf>::new());

        let is_litter = |path: &PathBuf| {
            let name = path.file_name().unwrap().to_string_lossy();
            let is_gits_lock =
                name.ends_with(".lock") && !path.parent().unwrap().ends_with("callboard/project");
            let is_tenure =
                path.parent().unwrap().file_name().unwrap().to_string_lossy().starts_with("running");
            name.starts_with("tmp-") || is_gits_lock || is_tenure
        };
        assert_eq!(Vec::from_iter(walk(&project.dir).into_iter().filter(is_litter)), Vec::<PathBuf>::new());
        project.git(&["fsck", "--strict", "--full"]);
    }
}

/// The command lines of the processes that are at work in the project or its workspaces.
pub fn processes(project: &Project) -> Vec<String> {
    let (root, all) = (project.outside(""), fs::read_dir("/proc").into_iter().flatten().flatten());
    all.map(|entry| entry.path())
        .filter(|process| process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&root)))
        .filter_map(|process| fs::read_to_string(process.join("cmdline")).ok())
        .filter(|command| !command.is_empty())
        .collect()
}
