//! Lending a login file to the sandbox so that a refreshed token is never lost.
//!
//! A refresh token works once, so a refresh that stays in the sandbox signs the user out. Mounting
//! the file will not do: Codex saves by renaming, which a mount refuses. The CLI gets a copy instead,
//! and the two are kept in step, which also carries one attempt's refresh to the others.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::login_text::{self, parse};
use super::refresh_lock::{Holders, RefreshLock};
use super::tokens;
use crate::Error;
use crate::adapters::side_files::open;
use crate::error::IoContext;

/// A CLI may refresh a token this long before it expires.
const EARLY: Duration = Duration::from_secs(5 * 60);
/// How long a CLI has to start and refresh, before the next gets its turn.
pub(super) const TURN: Duration = Duration::from_secs(20);

pub(super) struct LentLogin {
    real: PathBuf,
    copy: PathBuf,
    /// What both files held when they last agreed.
    agreed: Value,
    turns: Option<Turns>,
}

/// What it takes to keep two CLIs from spending the same refresh token.
struct Turns {
    /// A JSON pointer to the expiry of the token that the CLI will use.
    expiry: String,
    lock: RefreshLock,
    /// When this call took the lock, in order to start with a token that is due.
    since: Option<Instant>,
}

impl LentLogin {
    /// `None` if there is no such login.
    pub fn lend(real: &Path, copy: PathBuf) -> Result<Option<Self>, Error> {
        let Ok(real) = real.canonicalize() else { return Ok(None) };
        let bytes = read(&real).cannot("read", &real)?;
        replace(&copy, &bytes).cannot("write", &copy)?;
        Ok(Some(Self { real, copy, agreed: parse(&bytes).unwrap_or_default(), turns: None }))
    }

    pub fn is_at(&self, copy: &Path) -> bool {
        self.copy == copy
    }

    pub fn take_turns(&mut self, expiry: &str, lock: RefreshLock) {
        self.turns = Some(Turns { expiry: expiry.into(), lock, since: None });
    }

    /// Whether the CLI can start now. If it would refresh at once, it has to wait until no other is doing so.
    pub fn may_start(&mut self) -> Result<bool, Error> {
        self.sync()?;
        let is_due = self.is_due();
        let Some(turns) = self.turns.as_mut().filter(|_| is_due) else { return Ok(true) };
        if !turns.lock.take() {
            // In a folder that cannot be written, nobody has the lock.
            return Ok(!turns.lock.holders().another && !self.sync_files()?);
        }
        turns.since = Some(Instant::now());
        // The last holder may have refreshed since the files were read.
        self.sync().map(|()| true)
    }

    fn is_due(&self) -> bool {
        let expiry =
            self.turns.as_ref().and_then(|turns| tokens::expiry(self.agreed.pointer(&turns.expiry)?));
        expiry.is_some_and(|expiry| expiry < Timestamp::now() + EARLY)
    }

    /// Carries a change of either file, or of either lock, over to the other.
    pub fn sync(&mut self) -> Result<(), Error> {
        let holders = self.turns.as_ref().map(|turns| turns.lock.holders());
        self.sync_files()?;
        let is_due = self.is_due();
        if let Some((turns, holders)) = self.turns.as_mut().zip(holders) {
            turns.since = turns.since.filter(|since| is_due && since.elapsed() < TURN);
            turns.lock.show(Holders { this_call: holders.this_call || turns.since.is_some(), ..holders });
        }
        Ok(())
    }

    /// Says whether anything has changed.
    fn sync_files(&mut self) -> Result<bool, Error> {
        // A login that is gone was signed out of, and must not come back.
        let Some(folder) = self.real.parent().filter(|_| self.real.exists()) else { return Ok(false) };
        // Attempts take turns. A file system without locks only makes a rare race possible.
        let _turn = File::open(folder).and_then(|folder| folder.lock().map(|()| folder));
        // Either file may be half written, and is then read again at the next sync.
        let Some(real) = parse(&read(&self.real).cannot("read", &self.real)?) else { return Ok(false) };
        let copy = read(&self.copy).ok().and_then(|bytes| parse(&bytes)).unwrap_or_default();
        let joined = tokens::with_refreshes(&self.agreed, &real, &copy);
        if joined != real {
            let text = login_text::text(&joined);
            // In a container the user's file may be a mount itself.
            replace(&self.real, text.as_bytes())
                .or_else(|_| fs::write(&self.real, &text))
                .cannot("write", &self.real)?;
        }
        let has_changed = joined != self.agreed;
        if has_changed && joined != copy {
            replace(&self.copy, login_text::text(&joined).as_bytes()).cannot("write", &self.copy)?;
        }
        self.agreed = joined;
        Ok(has_changed)
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.take(1 << 20).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Replaces a file in one step, and lets only its owner read it.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(path.with_file_name(""))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = r#"{"tokens":{"refresh_token":"old"}}"#;
    const NEW: &str = r#"{"tokens":{"refresh_token":"new"}}"#;

    fn lend_twice(folder: &Path) -> [LentLogin; 2] {
        fs::write(folder.join("real"), OLD).unwrap();
        ["a", "b"].map(|name| LentLogin::lend(&folder.join("real"), folder.join(name)).unwrap().unwrap())
    }

    fn text(path: &Path) -> String {
        fs::read_to_string(path).unwrap()
    }

    #[test]
    fn a_refresh_reaches_the_user_and_the_attempt_that_lost_the_race() {
        let folder = tempfile::tempdir().unwrap();
        let [mut winner, mut loser] = lend_twice(folder.path());
        replace(&winner.copy, NEW.as_bytes()).unwrap();
        fs::write(&loser.copy, r#"{"tokens":{"refresh_token":""}}"#).unwrap();
        loser.sync().unwrap();
        winner.sync().unwrap();
        loser.sync().unwrap();
        assert_eq!([text(&winner.real), text(&loser.copy)], [NEW, NEW]);
    }

    #[test]
    fn a_half_written_copy_or_a_link_never_replaces_the_login() {
        let folder = tempfile::tempdir().unwrap();
        let [mut cut, mut linked] = lend_twice(folder.path());
        fs::write(&cut.copy, &NEW[..20]).unwrap();
        fs::write(folder.path().join("elsewhere"), NEW).unwrap();
        fs::remove_file(&linked.copy).unwrap();
        std::os::unix::fs::symlink("elsewhere", &linked.copy).unwrap();
        cut.sync().unwrap();
        linked.sync().unwrap();
        assert_eq!(text(&cut.real), OLD);
    }

    #[test]
    fn with_an_expired_token_the_second_attempt_waits_for_the_first_one_s_refresh() {
        let folder = tempfile::tempdir().unwrap();
        let (real, lock) = (folder.path().join("real"), folder.path().join("lock"));
        fs::write(&real, r#"{"refresh":"old","expires":1}"#).unwrap();
        let [mut first, mut second] = ["a", "b"].map(|name| {
            let mut login = LentLogin::lend(&real, folder.path().join(name)).unwrap().unwrap();
            login.take_turns("/expires", RefreshLock::new(lock.clone(), login.copy.with_extension("lock")));
            login
        });
        assert!(first.may_start().unwrap() && !second.may_start().unwrap());
        fs::write(&first.copy, r#"{"refresh":"new","expires":4000000000000}"#).unwrap();
        first.sync().unwrap();
        assert!(second.may_start().unwrap() && text(&second.copy).contains("new") && !lock.exists());
    }

    #[test]
    fn signing_out_is_not_undone() {
        let folder = tempfile::tempdir().unwrap();
        let [mut login, _] = lend_twice(folder.path());
        fs::remove_file(&login.real).unwrap();
        fs::write(&login.copy, NEW).unwrap();
        login.sync().unwrap();
        assert!(!login.real.exists());
    }
}
