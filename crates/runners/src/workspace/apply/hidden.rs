//! Keeping what a file holds beyond what git sees of it: a notebook's outputs, a local password, its own line endings.
//!
//! Three versions of a file meet here. The *user's* is on the disk. The *old* is what git would check out for it, so the
//! difference between those two is hidden from git. The *new* is what git would check out after the patch.

use std::fs;
use std::path::Path;

use callboard_core::Problem;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::notebook;
use crate::Error;
use crate::error::IoContext;
use crate::workspace::filters::Filters;
use crate::workspace::trees::Change;
use crate::workspace::{Repo, files};

/// The user's filters by the attributes before a patch, and by those that it leaves.
#[derive(Clone, Copy)]
pub(super) struct Attributes<'a> {
    pub before: &'a Filters<'a>,
    pub after: &'a Filters<'a>,
}

impl<'a> Attributes<'a> {
    /// The filters with which the patch's file at `path` was stored. An agent's attributes count for line endings,
    /// encodings and Git LFS, and for no other filter.
    pub fn for_new_file(self, path: &Path) -> &'a Filters<'a> {
        if self.before.is_converted(path) { self.before } else { self.after }
    }
}

/// Writes to `out` the file that `change` makes of the user's `file`.
pub(super) async fn write_keeping(
    repo: &Repo,
    attributes: Attributes<'_>,
    change: &Change,
    file: &Path,
    out: &Path,
) -> Result<(), Error> {
    let [before, after] = [&change.before, &change.after].map(|entry| entry.as_ref().map_or("", |it| &it.id));
    let filters = attributes.for_new_file(&change.to);
    filters.smudge(&change.to, after, out).await?;
    let Some([old, users]) = versions_if_hiding(repo, attributes.before, &change.from, file, before).await?
    else {
        return Ok(());
    };
    let new = fs::read(out).cannot("read", out)?;
    let merged = match notebook::merge(&old, &users, &new) {
        Some(merged) => merged.ok_or_else(|| would_lose(&change.from))?,
        None => merge_lines(&old, &users, &new),
    };
    fs::write(out, merged).cannot("write", out)?;

    // The merge is right only if git sees just the patch in it.
    let (temp, blob) = (repo.temp()?, filters.clean(&change.to, out).await?);
    let seen = temp.path().join("seen");
    filters.smudge(&change.to, &blob, &seen).await?;
    let seen = fs::read(&seen).cannot("read", &seen)?;
    if have_same_lines(&seen, &new) { Ok(()) } else { Err(would_lose(&change.from)) }
}

/// Fails if removing the user's `file`, which git sees as `blob`, would lose something that git does not have.
pub(super) async fn check_none_in(
    repo: &Repo,
    filters: &Filters<'_>,
    path: &Path,
    file: &Path,
    blob: &str,
) -> Result<(), Error> {
    match versions_if_hiding(repo, filters, path, file, blob).await? {
        Some([old, users]) if !have_same_lines(&old, &users) && filters.is_converted(path) => {
            Err(would_lose(path))
        }
        _ => Ok(()),
    }
}

/// The old version and the user's version of a file. `None` if they are the same, so that nothing is hidden from git.
async fn versions_if_hiding(
    repo: &Repo,
    filters: &Filters<'_>,
    path: &Path,
    file: &Path,
    blob: &str,
) -> Result<Option<[Vec<u8>; 2]>, Error> {
    // Git LFS hides nothing, and its files may be huge.
    if filters.name_for(path).is_some_and(|name| filters.settings.is_lfs(name)) {
        return Ok(None);
    }
    let temp = repo.temp()?;
    let old = temp.path().join("old");
    filters.smudge(path, blob, &old).await?;
    if files::have_same_bytes(&old, file)? {
        return Ok(None);
    }
    Ok(Some([fs::read(&old).cannot("read", &old)?, fs::read(file).cannot("read", file)?]))
}

fn would_lose(path: &Path) -> Error {
    let problem = Problem::new(format!(
        "nothing was applied: {} holds content that a git filter hides, such as a notebook's outputs, and the patch would remove it",
        path.display()
    ));
    Error::Refused(problem.hint("save a copy of the file, take that content out of it, and apply again"))
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

fn without_ending(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line)
}

fn bare_lines(text: &[u8]) -> Vec<&[u8]> {
    lines(text).into_iter().map(without_ending).collect()
}

fn have_same_lines(one: &[u8], other: &[u8]) -> bool {
    bare_lines(one) == bare_lines(other)
}

/// What one side has done at a line of the old version, or at its end.
#[derive(Clone, Default)]
struct LineChange<'a> {
    inserted_before: Vec<&'a [u8]>,
    /// The line as that side has it, if it differs at most in its ending.
    kept: Option<&'a [u8]>,
    /// What stands in its place, and in that of the lines after it that are not kept either.
    replacement: Vec<&'a [u8]>,
}

fn line_changes<'a>(old: &[u8], side: &'a [u8]) -> Vec<LineChange<'a>> {
    let (old, lines) = (bare_lines(old), lines(side));
    let mut line_changes = vec![LineChange::default(); old.len() + 1];
    for step in capture_diff_slices(Algorithm::Myers, &old, &bare_lines(side)) {
        let (tag, from, to) = step.as_tag_tuple();
        let line_for_line = from.clone().zip(&lines[to.clone()]);
        match tag {
            DiffTag::Equal => line_for_line.for_each(|(at, line)| line_changes[at].kept = Some(line)),
            DiffTag::Insert => line_changes[from.start].inserted_before.extend(&lines[to]),
            DiffTag::Replace if from.len() == to.len() => {
                line_for_line.for_each(|(at, line)| line_changes[at].replacement.push(line))
            }
            DiffTag::Replace | DiffTag::Delete => line_changes[from.start].replacement.extend(&lines[to]),
        }
    }
    line_changes
}

/// Makes the patch's changes in the user's version, and drops no line that only the user has.
///
/// Git's merge takes changes to neighbouring lines for a conflict, and hidden lines are mostly next to the code that
/// made them. Where both sides changed one line the user's stands, since a filter may rewrite that line anyway.
pub(super) fn merge_lines(old: &[u8], users: &[u8], new: &[u8]) -> Vec<u8> {
    let count = |ending: &[u8]| lines(users).iter().filter(|line| line.ends_with(ending)).count();
    let ending: &[u8] = if 2 * count(b"\r\n") > count(b"\n") { b"\r\n" } else { b"\n" };
    let adopt =
        |line: &&[u8]| [without_ending(line), if line.ends_with(b"\n") { ending } else { b"" }].concat();

    let mut merged: Vec<Vec<u8>> = Vec::new();
    for (user, patch) in line_changes(old, users).into_iter().zip(line_changes(old, new)) {
        merged.extend(user.inserted_before.iter().map(|line| line.to_vec()));
        merged.extend(patch.inserted_before.iter().map(adopt));
        match (user.kept, patch.kept) {
            // The patch may only have added or removed the newline at the end of the file.
            (Some(own), Some(line)) if own.ends_with(b"\n") != line.ends_with(b"\n") => {
                merged.push(adopt(&line))
            }
            (Some(own), Some(_)) => merged.push(own.to_vec()),
            (Some(_), None) => merged.extend(patch.replacement.iter().map(adopt)),
            (None, _) => merged.extend(user.replacement.iter().map(|line| line.to_vec())),
        }
    }
    let all_but_last = merged.len().saturating_sub(1);
    merged[..all_but_last]
        .iter_mut()
        .filter(|line| !line.ends_with(b"\n"))
        .for_each(|line| line.extend(ending));
    merged.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(old: &str, users: &str, new: &str) -> String {
        String::from_utf8(merge_lines(old.as_bytes(), users.as_bytes(), new.as_bytes())).unwrap()
    }

    #[test]
    fn hidden_lines_stay_beside_changed_ones() {
        assert_eq!(merged("a\nb\n", "a\nOUT\nb\nEND\n", "A\nB\nc\n"), "A\nB\nc\nOUT\nEND\n");
        assert_eq!(merged("a\nb\n", "a\nOUT\nb\n", "a\nB\n"), "a\nOUT\nB\n");
        assert_eq!(merged("a\nb\n", "a\nOUT\nb\n", "A\nB\n"), "A\nOUT\nB\n");
    }

    #[test]
    fn a_line_that_the_filter_rewrites_stays_the_users() {
        assert_eq!(
            merged("key=X\nport=1\n", "key=real\nport=1\n", "top\nkey=X\nport=2\n"),
            "top\nkey=real\nport=2\n"
        );
    }

    #[test]
    fn new_lines_get_the_users_ending_and_old_ones_keep_theirs() {
        assert_eq!(merged("a\nb\nc\nd", "a\r\nb\nc\r\nd", "a\nb\nc\nd\ne"), "a\r\nb\nc\r\nd\r\ne");
    }
}
