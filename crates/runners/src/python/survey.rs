//! Whether a checkout holds Python, and where its projects are.

use std::fs;
use std::path::{Path, PathBuf};

use super::project::MANIFESTS;

/// How far below a folder its projects and their source are looked for.
const DEPTH: usize = 4;

#[derive(Default)]
pub(super) struct Survey {
    pub has_python: bool,
    /// The folders with a manifest.
    pub projects: Vec<PathBuf>,
}

impl Survey {
    /// Looks below the top of a checkout, and below the folder `dir` in which work starts.
    pub fn of(checkout: &Path, dir: &Path) -> Self {
        let mut survey = Self::default();
        survey.visit(checkout, DEPTH);
        if dir != checkout {
            survey.visit(dir, DEPTH);
        }
        survey.projects.sort();
        survey.projects.dedup();
        survey
    }

    fn visit(&mut self, folder: &Path, depth: usize) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if depth > 0 && !name.starts_with('.') && name != "node_modules" {
                    self.visit(&entry.path(), depth - 1);
                }
            } else if MANIFESTS.contains(&&*name) {
                self.has_python = true;
                self.projects.push(folder.to_owned());
            } else {
                self.has_python |= name.ends_with(".py");
            }
        }
    }
}
