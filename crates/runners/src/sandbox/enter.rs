//! The last step before a confined program: Callboard's own executable does what can only be done from inside, and then
//! becomes the program.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::network::Handover;

/// The first argument of an executable that is started for this step.
pub(crate) const FLAG: &str = "--enter-sandbox";

#[derive(Serialize, Deserialize)]
pub(super) enum Entry {
    Listen(Handover),
    #[cfg(target_os = "linux")]
    Landlock(super::landlock::Rules),
}

impl Entry {
    /// The command line that goes before the program's own.
    pub fn command(&self, supervisor: &Path) -> Vec<OsString> {
        // If a path is not Unicode, the entry is empty, and the program is then not started.
        vec![supervisor.into(), FLAG.into(), serde_json::to_string(self).unwrap_or_default().into()]
    }
}

/// Carries out the `entry` and becomes `program`. It returns only if that fails.
pub(crate) fn enter(entry: &OsString, program: &OsString, args: &[OsString]) -> io::Result<Infallible> {
    match serde_json::from_slice(entry.as_encoded_bytes())? {
        Entry::Listen(handover) => handover.send_listeners()?,
        #[cfg(target_os = "linux")]
        Entry::Landlock(rules) => rules.enforce().map_err(io::Error::other)?,
    }
    Err(Command::new(program).args(args).exec())
}
