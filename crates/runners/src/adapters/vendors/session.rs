//! Keeping a CLI's session after a call, so that a later call can go on from a copy of it.
//!
//! A kept session is a folder with a note and the session's own history files. Nothing else of the CLI's folder is in it,
//! and so no login.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use callboard_core::{Problem, RunnerKind};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::Error;
use crate::adapters::side_files;
use crate::error::IoContext;
use crate::workspace::files;

const NOTE: &str = "session.json";
const HISTORY: &str = "history";
const MAX_MIB: u64 = 100;

/// The session that a run of a CLI has had.
pub(in crate::adapters) struct Written {
    pub id: String,
    /// Its history files.
    pub files: Vec<PathBuf>,
    /// Whether these only add to the files of the session that it went on from.
    pub needs_earlier: bool,
}

#[derive(Deserialize, Serialize)]
pub(in crate::adapters) struct Kept {
    kind: RunnerKind,
    pub id: String,
    /// Paths from the CLI's folder.
    files: Vec<PathBuf>,
    #[serde(skip)]
    history: PathBuf,
}

impl Kept {
    /// The session in `folder`, if it has one of a CLI of this kind.
    pub fn open(folder: &Path, kind: RunnerKind) -> Option<Self> {
        let kept: Self = serde_json::from_slice(&fs::read(folder.join(NOTE)).ok()?).ok()?;
        (kept.kind == kind).then(|| Self { history: folder.join(HISTORY), ..kept })
    }

    /// Copies a session that is one file to `to`.
    pub fn copy_file(&self, to: &Path) -> Result<(), Error> {
        let [name] = &self.files[..] else { return Err(Problem::new("it is not one file").into()) };
        let from = self.history.join(name);
        fs::copy(&from, to).map(drop).cannot("copy", from)
    }

    /// Puts the files in their places under the CLI's folder. One that is there already is never replaced.
    pub fn restore(&self, history: &Path) -> Result<(), Error> {
        for name in &self.files {
            let (from, to) = (self.history.join(name), history.join(name));
            let size = from.metadata().cannot("read", &from)?.len();
            match to.metadata() {
                // History only grows, so a file of the same size has the same turns.
                Ok(there) if there.len() == size => {}
                Ok(_) => return Err(Problem::new(format!("{} has changed since", to.display())).into()),
                Err(_) => {
                    files::create_parent(&to)?;
                    fs::copy(&from, &to).cannot("copy", &from)?;
                }
            }
        }
        Ok(())
    }

    /// The lines of all its files.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let opened = self.files.iter().flat_map(|name| File::open(self.history.join(name)));
        let lines = opened.flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
        lines.map(|line| String::from_utf8_lossy(&line).into_owned())
    }
}

impl Written {
    /// Copies the session from the CLI's folder `history` to `folder`. Every process of the CLI must have ended, so that
    /// no path can become a link after it was checked.
    pub fn keep(
        &self,
        kind: RunnerKind,
        history: &Path,
        earlier: Option<&Kept>,
        folder: &Path,
    ) -> Result<(), Error> {
        // The id goes on a command line.
        if !self.id.starts_with(|first: char| first.is_ascii_alphanumeric())
            || !self.id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        {
            return Err(Problem::new("its id is not a session's").into());
        }
        let own = Vec::from_iter(self.files.iter().flat_map(|path| path.strip_prefix(history)));
        let inherited = earlier
            .filter(|_| self.needs_earlier)
            .into_iter()
            .flat_map(|kept| kept.files.iter().map(|name| (kept.history.as_path(), name.as_path())));
        let sources = inherited.filter(|(_, name)| !own.contains(name));
        let sources = Vec::from_iter(sources.chain(own.iter().map(|name| (history, *name))));

        let parent = folder.parent().unwrap_or(folder);
        files::create_private(parent)?;
        let draft = TempDir::new_in(parent).cannot("write in", parent)?;
        let mut room = MAX_MIB << 20;
        for (top, name) in &sources {
            let to = draft.path().join(HISTORY).join(name);
            files::create_parent(&to)?;
            room -= copy_plain_file(top, name, &to, room).cannot("copy", top.join(name))?;
        }
        let names = sources.iter().map(|(_, name)| name.to_path_buf()).collect();
        let kept = Kept { kind, id: self.id.clone(), files: names, history: PathBuf::new() };
        let note = serde_json::to_vec(&kept).map_err(io::Error::other).cannot("write in", folder)?;
        files::replace(&draft.path().join(NOTE), &note)?;
        files::remove(folder)?;
        fs::rename(draft.path(), folder).cannot("create", folder)
    }
}

/// Copies a file that the agent could write, and gives its size. It follows no link under `top`.
fn copy_plain_file(top: &Path, name: &Path, to: &Path, room: u64) -> io::Result<u64> {
    if !files::has_real_parents(top, name) {
        return Err(io::Error::other("a link leads to it"));
    }
    let file = side_files::open(&top.join(name))?;
    match file.metadata()? {
        about if !about.is_file() => Err(io::Error::other("it is not a plain file")),
        about if about.len() > room => Err(io::Error::other(format!("the history is over {MAX_MIB} MiB"))),
        _ => io::copy(&mut file.take(room), &mut File::create(to)?),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_session_is_kept_only_from_plain_files_and_replaces_none() {
        let root = tempfile::tempdir().unwrap();
        let [history, outside, kept] = ["history", "outside", "kept/1"].map(|name| root.path().join(name));
        files::replace(&history.join("day/chat"), b"said").unwrap();
        files::replace(&outside.join("chat"), b"secret").unwrap();
        symlink(&outside, history.join("linked")).unwrap();
        symlink(outside.join("chat"), history.join("day/link")).unwrap();
        let keep = |id: &str, name: &str| {
            let written = Written { id: id.into(), files: vec![history.join(name)], needs_earlier: false };
            written.keep(RunnerKind::Codex, &history, None, &kept)
        };
        for (id, name) in [("a", "linked/chat"), ("a", "day/link"), ("a", "day"), ("--last", "day/chat")] {
            assert!(keep(id, name).is_err() && !kept.exists(), "{id} {name}");
        }

        keep("a", "day/chat").unwrap();
        assert!(Kept::open(&kept, RunnerKind::Claude).is_none());
        let kept = Kept::open(&kept, RunnerKind::Codex).unwrap();
        assert_eq!(Vec::from_iter(kept.lines()), ["said"]);
        files::replace(&history.join("day/chat"), b"said more").unwrap();
        assert!(kept.restore(&history).is_err());
        assert_eq!(fs::read(history.join("day/chat")).unwrap(), b"said more");
    }
}
