//! Finding the paths in a word that lead into the user's folder or to one of the user's Python environments.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use super::shell::Edit;
use crate::process::Cell;
use crate::python::Mirror;
use crate::workspace::files;
use crate::{Env, Error};

const FILE: &str = "redirects.json";

const HOME_SPELLINGS: &[&str] = &["~/", "$HOME/", "${HOME}/"];

/// What a cell remembers of the user's machine. It stays true in a copy of the cell.
#[derive(Default, Deserialize, Serialize)]
struct Saved {
    home: Option<PathBuf>,
    git: Option<PathBuf>,
    /// Each folder of the user's Python commands, with its mirror's from the root of the cell.
    commands: Vec<(PathBuf, PathBuf)>,
}

pub(super) struct Paths<'a> {
    top: &'a Path,
    cell: &'a Cell,
    saved: Saved,
}

impl<'a> Paths<'a> {
    pub fn save(env: &Env, mirrors: &[Mirror], cell: &Cell) -> Result<(), Error> {
        let commands = mirrors.iter().filter_map(|mirror| {
            let copy = mirror.folder.strip_prefix(&cell.root).ok()?.join("bin");
            Some((mirror.original_commands.canonicalize().ok()?, copy))
        });
        let saved =
            Saved { home: env.home(), git: env.which("git", Path::new("/")), commands: commands.collect() };
        files::replace(&cell.caches().join(FILE), &serde_json::to_vec(&saved).unwrap_or_default())
    }

    pub fn load(top: &'a Path, cell: &'a Cell) -> Self {
        let saved =
            fs::read(cell.caches().join(FILE)).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Self { top, cell, saved: saved.unwrap_or_default() }
    }

    pub fn edits(&self, word: &str) -> Vec<Edit> {
        let mut edits: Vec<Edit> = Vec::new();
        for (start, _) in word.char_indices() {
            let before = &word[..start];
            // A path may follow a flag of one letter, as in `-I/usr/include`.
            let can_start = !before.ends_with(|c| is_name_part(c) || "/}".contains(c))
                || (start == 2 && before.starts_with('-'));
            if can_start
                && edits.last().is_none_or(|(done, _)| done.end <= start)
                && let Some((length, folder)) = self.redirect(&word[start..])
            {
                edits.push((start..start + length, folder.to_string_lossy().into_owned()));
            }
        }
        edits
    }

    /// If `text` starts with a folder of which the cell has a copy, returns the length of that prefix and the copy's
    /// path.
    fn redirect(&self, text: &str) -> Option<(usize, PathBuf)> {
        let (base, skipped) = match HOME_SPELLINGS.iter().find(|home| text.starts_with(**home)) {
            Some(spelling) => (self.saved.home.as_deref()?, spelling.len()),
            None => (Path::new("/"), text.starts_with('/').then_some(1)?),
        };
        let ends = text.match_indices(|c| !is_name_part(c)).map(|(end, _)| end).chain([text.len()]);
        for end in ends.filter(|end| *end > skipped) {
            let (path, rest) = (base.join(&text[skipped..end]), &text[end..]);
            let Ok(real) = path.canonicalize() else {
                if rest.starts_with('/') {
                    return None;
                }
                continue;
            };
            // A neighbour's name may start with the project's, as in `project (copy)`.
            let whole = rest.split('/').next().unwrap_or_default();
            if !whole.is_empty() && base.join(&text[skipped..end + whole.len()]).exists() {
                continue;
            }
            if real == self.top {
                let inside = named_in(&real, rest);
                let is_ours = !inside.starts_with("..") && !self.only_user_has(inside);
                return is_ours.then(|| (end, self.cell.checkout()));
            }
            if let Some((_, copy)) = self.saved.commands.iter().find(|(original, _)| *original == real) {
                let copy = self.cell.root.join(copy);
                return copy.join(named_in(&real, rest)).is_file().then_some((end, copy));
            }
        }
        None
    }

    /// Whether `inside` is an ignored file that only the user has. A tracked file that the agent deleted does not
    /// count.
    fn only_user_has(&self, inside: &Path) -> bool {
        if self.cell.checkout().join(inside).exists()
            || self.cell.find(inside).is_some()
            || !self.top.join(inside).exists()
        {
            return false;
        }
        let Some(git) = &self.saved.git else { return true };
        let mut git = Command::new(git);
        git.current_dir(self.top).args(["check-ignore", "-q", "--"]).arg(inside);
        git.env_clear().envs(self.saved.home.iter().map(|home| ("HOME", home)));
        let output = crate::log::blocking_output(git.stdin(Stdio::null()), &Env::default());
        !output.is_ok_and(|output| output.status.code() == Some(1))
    }
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || "._-+@".contains(c)
}

/// The path within `folder` that `rest` starts with. For a pattern or a variable, it is the folder that holds it.
fn named_in<'a>(folder: &Path, rest: &'a str) -> &'a Path {
    let Some(rest) = rest.strip_prefix('/').map(|rest| rest.trim_start_matches('/')) else {
        return Path::new("");
    };
    let whole = rest.split(':').next().unwrap_or_default();
    if folder.join(whole).exists() {
        return Path::new(whole);
    }
    let end = rest.find(|c| !is_name_part(c) && c != '/').unwrap_or(rest.len());
    if rest[end..].starts_with(['*', '?', '[', '{', '$']) {
        return Path::new(rest[..end].rsplit_once('/').map_or("", |(above, _)| above));
    }
    Path::new(&rest[..end])
}
