//! Finds the source files of Rust tests. A binary's own name has a hash in it, so its suite is its crate's root file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::reports::collector::Collector;
use crate::reports::files;

pub struct Crate {
    /// The folder that rustc's paths start from.
    workspace: PathBuf,
    root_file: PathBuf,
    /// The root file's path in the checkout.
    pub root: String,
}

impl Crate {
    /// `source` is the root file as rustdoc got it, or the first line of a binary's dependency file.
    pub fn find(package: &Path, source: &str, collector: &Collector) -> Self {
        let root = match source.split_once(": ") {
            Some((_, list)) => {
                list.replace("\\ ", "\0").split(' ').next().unwrap_or_default().replace('\0', " ")
            }
            None => source.to_owned(),
        };
        // A member's `crates/a/src/lib.rs` starts at the workspace, which is the package's folder or one above it.
        let workspace = package.ancestors().find(|folder| folder.join(&root).is_file()).unwrap_or(package);
        let root_file = workspace.join(&root);
        Self {
            workspace: workspace.to_owned(),
            root: collector.relative(&root_file).unwrap_or(root),
            root_file,
        }
    }

    /// Splits a name such as `src/a.rs - b::c (line 7)` into our name, the line, the file and the documented item.
    pub fn doctest(&self, name: &str, collector: &Collector) -> (String, u32, Option<String>, String) {
        let (name, line) = name.rsplit_once("(line ").unwrap_or((name, ""));
        let line = line.split(')').next().and_then(|line| line.parse().ok()).unwrap_or(0);
        let (path, item) = name.split_once(" - ").unwrap_or((name, ""));
        let file = collector.relative(&self.workspace.join(path));
        let path = file.as_deref().unwrap_or(path);
        let item = item.trim();
        let name = if item.is_empty() { path.to_owned() } else { format!("{path} - {item}") };
        let last = item.rsplit("::").next().and_then(|last| last.split('<').next()).unwrap_or_default();
        // The doctest of a module that has its own file is named after that file, or its folder.
        let is_module =
            [format!("/{last}.rs"), format!("/{last}/mod.rs")].iter().any(|end| path.ends_with(end));
        let is_item = !is_module || item.ends_with(&format!("{last}::{last}"));
        let declared_as = if is_item { last.to_owned() } else { String::new() };
        (name, line, file, declared_as)
    }
}

/// The text of each source file that has been looked at, or `None` if there is no such file.
#[derive(Default)]
pub struct Sources(HashMap<PathBuf, Option<String>>);

impl Sources {
    /// Tries the files of the test's modules, from the innermost out to the crate's root. If none declares the
    /// function, as when a macro makes it, the innermost is taken.
    pub fn declaring_file(&mut self, krate: &Crate, test: &str, collector: &Collector) -> Option<String> {
        let (modules, function) = test.rsplit_once("::").unwrap_or(("", test));
        let mut folder = krate.root_file.parent()?.to_owned();
        let mut candidates = vec![krate.root_file.clone()];
        for module in modules.split("::").filter(|module| !module.is_empty()) {
            folder.push(module.trim_start_matches("r#"));
            candidates.extend([folder.with_extension("rs"), folder.join("mod.rs")]);
        }
        let declaration = format!("fn {function}(");
        let mut innermost = None;
        for path in candidates.into_iter().rev() {
            match self.0.entry(path.clone()).or_insert_with(|| files::read(&path).ok()) {
                Some(text) if text.contains(&declaration) => return collector.relative(&path),
                Some(_) => innermost = innermost.or(Some(path)),
                None => {}
            }
        }
        collector.relative(&innermost?)
    }
}
