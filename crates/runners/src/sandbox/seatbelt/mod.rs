//! The backend for macOS: a Seatbelt profile, which `sandbox-exec` applies.
//!
//! In a profile the last rule that matches decides, so the policy's places are written with parents first. Paths are
//! passed as parameters, and are never part of the profile's text.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use callboard_core::Problem;

use super::policy::{Place, Policy};
use crate::network::Route;
use crate::process::Program;
use crate::{Env, log};

/// A program of this name elsewhere on PATH could be anyone's.
const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// What every program may do.
const BASE: &str = include_str!("base.sb");

const READ: &str = "file-read-data";
const WRITE: &str = "file-read-data file-write*";

const ANY_HOST: &str = r#"(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-inbound (local ip "*:*"))
"#;

/// The proxy is on this machine too, and Seatbelt cannot tell a program's own servers from others.
const THIS_MACHINE: &str = r#"(allow network-outbound (remote ip "localhost:*"))
(allow network-inbound (local ip "localhost:*"))
"#;

/// The vendors' CLIs keep their logins in the keychain.
const KEYCHAIN: &str = "(allow mach-lookup (global-name \"com.apple.securityd.xpc\"))\n";

pub(super) async fn probe() -> Result<(), Problem> {
    let mut command = tokio::process::Command::new(PROGRAM);
    command
        .args(["-p", &[BASE, ANY_HOST, THIS_MACHINE, KEYCHAIN].concat(), "/usr/bin/true"])
        .stdin(Stdio::null());
    let why = match log::output(command.env_clear(), &Env::default()).await {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    let problem = Problem::new(format!("sandbox-exec does not work here ({why})"));
    Err(problem.hint("start Callboard outside any other sandbox, since Seatbelt cannot be nested"))
}

pub(super) fn gaps() -> Vec<Problem> {
    vec![Problem::new(
        "programs cannot write in /tmp itself, only in $TMPDIR; they take turns on the machine's ports, and can reach all \
         its services; most package caches start empty",
    )]
}

/// The command line that goes before the program's own.
pub(super) fn command(policy: &Policy, route: &Route, program: &Program) -> Vec<OsString> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    // For each real path, what is allowed there. `None` denies all.
    let mut rules: Vec<(PathBuf, Option<&str>)> = Vec::new();
    for (path, place) in &policy.places {
        let (is_hidden, granted) = match place {
            Place::Hidden => (true, None),
            Place::Private(folder) => (true, Some((folder, WRITE))),
            Place::Read(source) => (source != path, Some((source, READ))),
            Place::Write(source) => (false, Some((source, WRITE))),
            // Only bubblewrap is given layers.
            Place::ReadLayers(_) | Place::Layers { .. } => (false, None),
        };
        rules.extend(is_hidden.then(|| (real(path), None)));
        rules.extend(granted.map(|(source, operations)| (real(source), Some(operations))));
    }
    rules.sort();

    let (mut profile, mut parameters) = (BASE.to_owned(), Vec::<OsString>::new());
    for (number, (path, granted)) in rules.into_iter().enumerate() {
        let (verdict, operations) = granted.map_or(("deny", WRITE), |operations| ("allow", operations));
        let filter = format!("(subpath (param \"PATH_{number}\"))");
        profile += &format!("({verdict} {operations} {filter})\n");
        if granted.is_some() {
            // A program may use the sockets among what it is shown, such as the board's, and no others.
            profile += &format!("(allow network-bind network-inbound (local unix-socket {filter}))\n");
            profile += &format!("(allow network-outbound (remote unix-socket {filter}))\n");
        }
        parameters.push([OsString::from(format!("-DPATH_{number}")), path.into()].join(OsStr::new("=")));
    }
    // Many tools list each folder above their own.
    profile += "(allow file-read-data (vnode-type DIRECTORY))\n";
    profile += if matches!(route, Route::Machine | Route::Pasta { .. }) { ANY_HOST } else { THIS_MACHINE };
    profile += if program.needs_network { KEYCHAIN } else { "" };
    [PROGRAM.into(), "-p".into(), profile.into()].into_iter().chain(parameters).chain(["--".into()]).collect()
}

#[cfg(test)]
mod tests;
