//! Lending a login file to the sandbox so that a refreshed token is never lost.
//!
//! A refresh token works once, so a refresh that stays in the sandbox signs the user out. Mounting
//! the file will not do: Codex saves by renaming, which a mount refuses. The CLI gets a copy instead,
//! and the two are kept in step, which also carries one attempt's refresh to the others.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::Error;
use crate::adapters::side_files::open;
use crate::error::IoContext;

pub(super) struct LentLogin {
    real: PathBuf,
    copy: PathBuf,
    /// What both files held when they last agreed.
    agreed: Vec<u8>,
}

impl LentLogin {
    /// `None` if there is no such login.
    pub fn lend(real: &Path, copy: PathBuf) -> Result<Option<Self>, Error> {
        let Ok(real) = real.canonicalize() else { return Ok(None) };
        let agreed = read(&real).cannot("read", &real)?;
        replace(&copy, &agreed).cannot("write", &copy)?;
        Ok(Some(Self { real, copy, agreed }))
    }

    /// Copies a change from either file to the other. If both changed, the user's own file wins.
    pub fn sync(&mut self) -> Result<(), Error> {
        // A login that is gone was signed out of, and must not come back.
        let Some(folder) = self.real.parent().filter(|_| self.real.exists()) else { return Ok(()) };
        // Attempts take turns. A file system without locks only makes a rare race possible.
        let _turn = File::open(folder).and_then(|folder| folder.lock().map(|()| folder));
        let real = read(&self.real).cannot("read", &self.real)?;
        let copy = read(&self.copy).unwrap_or_default();
        if real != self.agreed && refresh_tokens(&real).is_some() {
            replace(&self.copy, &real).cannot("write", &self.copy)?;
            self.agreed = real;
        } else if copy != self.agreed && is_refresh(&real, &copy) {
            // In a container the user's file may be a mount itself.
            replace(&self.real, &copy)
                .or_else(|_| fs::write(&self.real, &copy))
                .cannot("write", &self.real)?;
            self.agreed = copy;
        }
        Ok(())
    }
}

/// Whether `new` is a complete login. A CLI may leave a file half written, or blank it after losing a race to refresh.
fn is_refresh(old: &[u8], new: &[u8]) -> bool {
    refresh_tokens(old).zip(refresh_tokens(new)).is_some_and(|(old, new)| new >= old)
}

/// Counts the refresh tokens in a login. `None` if it is not a JSON object.
fn refresh_tokens(login: &[u8]) -> Option<usize> {
    fn count(name: &str, value: &Value) -> usize {
        match value {
            Value::Object(fields) => fields.iter().map(|(name, value)| count(name, value)).sum(),
            Value::String(token) => usize::from(name.starts_with("refresh") && !token.is_empty()),
            _ => 0,
        }
    }
    serde_json::from_slice(login).ok().filter(Value::is_object).map(|login| count("", &login))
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
    fn signing_out_is_not_undone() {
        let folder = tempfile::tempdir().unwrap();
        let [mut login, _] = lend_twice(folder.path());
        fs::remove_file(&login.real).unwrap();
        fs::write(&login.copy, NEW).unwrap();
        login.sync().unwrap();
        assert!(!login.real.exists());
    }
}
