//! The folders outside the repository that its manifests point to, as `path = "../lib"` does.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::site::names_in;
use super::{has_manifest, is_manifest, normalized, read, relative};
use crate::Error;
use crate::error::IoContext;
use crate::process::Cell;

/// A path that leads upwards, or an absolute one in the place where a manifest names a dependency.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"["']((?:file:|link:|portal:)?\.\.[/\\][^"'\n]*)["']"#;
    let bare = r"(\.\.[/\\][\w./\\@+-]*)";
    let absolute = r#"(?:file:(?://)?|link:|path\s*[=:]\s*["']|=>\s*)(/[^\s"']+)"#;
    Regex::new(&[quoted, bare, absolute].join("|")).expect("the pattern is fixed")
});

const ARCHIVES: [&str; 5] = ["tgz", "gz", "whl", "jar", "nupkg"];

/// A link beside a checkout must not take a name that Callboard uses there.
const TAKEN: &str = "agent answer base caches check-tmp copies diagnosis ignore index layers left-out overlay patch prepared \
                     results score scratch seed tmp unsaved users-own verify with-left-out work";

#[derive(Clone, Debug, Default)]
pub(super) struct Siblings {
    /// Those that are named by a relative path, each with the way to it from the top.
    nearby: BTreeSet<(PathBuf, PathBuf)>,
    /// Those that are named by an absolute path.
    elsewhere: BTreeSet<PathBuf>,
}

impl Siblings {
    /// Follows the user's own `manifests`, and then those of the folders that they lead to.
    pub fn find(top: &Path, mut manifests: Vec<PathBuf>) -> Self {
        let (mut siblings, mut visited) = (Self::default(), BTreeSet::new());
        while let Some(manifest) = manifests.pop() {
            let (text, folder) = (read(top, &manifest).unwrap_or_default(), manifest.with_file_name(""));
            for found in PATH.captures_iter(&text).filter_map(|found| found.iter().skip(1).flatten().next()) {
                let named = found.as_str().rsplit(':').next().unwrap_or_default().replace('\\', "/");
                let mut target = normalized(&folder.join(&named));
                if target.file_name().is_some_and(|name| is_manifest(&name.to_string_lossy())) {
                    target.pop();
                }
                let is_archive = target.is_file()
                    && target.extension().is_some_and(|it| ARCHIVES.iter().any(|end| it == *end));
                let is_outside = !target.starts_with(top) && !top.starts_with(&target);
                if !is_outside || !(is_archive || has_manifest(&target)) || !visited.insert(target.clone()) {
                    continue;
                }
                manifests.extend(
                    names_in(&target).iter().filter(|name| is_manifest(name)).map(|name| target.join(name)),
                );
                // A package may take settings from the workspace that it is in.
                let mut above = target.ancestors().take_while(|above| !is_archive && !top.starts_with(above));
                let whole = above.find(|above| above.join(".git").exists()).unwrap_or(&target).to_owned();
                if named.starts_with('/') {
                    siblings.elsewhere.insert(whole);
                } else {
                    siblings.nearby.insert((relative(top, &whole), whole));
                }
            }
        }
        siblings
    }

    /// Puts a link to each where the checkout's manifests will look for it.
    pub fn link_into(&self, cell: &mut Cell) -> Result<(), Error> {
        cell.siblings = self.elsewhere.iter().map(|folder| (folder.clone(), folder.clone())).collect();
        for (way, folder) in &self.nearby {
            let steps_up = way.components().take_while(|part| *part == Component::ParentDir).count();
            let name = way.iter().nth(steps_up).unwrap_or_default().to_string_lossy();
            let is_taken = TAKEN.split_whitespace().any(|taken| taken == name) || name.parse::<u32>().is_ok();
            // Three steps up would leave the task's own folder.
            if steps_up > 2 || is_taken {
                tracing::warn!("a checkout cannot have {} at {}", folder.display(), way.display());
                continue;
            }
            let link = normalized(&cell.checkout().join(way));
            if link.symlink_metadata().is_err() {
                crate::workspace::files::create_parent(&link)?;
                std::os::unix::fs::symlink(folder, &link).cannot("create", &link)?;
            }
            cell.siblings.push((link, folder.clone()));
        }
        Ok(())
    }
}

/// What stays hidden of a sibling, from its top.
pub(crate) fn private_files(folder: &Path) -> impl Iterator<Item = String> {
    let is_private = |name: &String| name == ".git" || name == ".npmrc" || name.starts_with(".env");
    names_in(folder).into_iter().filter(is_private).filter(|name| !folder.join(name).is_symlink())
}
