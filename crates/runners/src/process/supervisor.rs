//! The small process that stands between Callboard and everything it starts.
//!
//! Vendor CLIs put their shell tools in new sessions, so a signal to a process group misses them. The
//! supervisor adopts orphans instead, and when its program exits, when it is told to stop, or when
//! Callboard dies, it kills every descendant and only then exits.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::parent_id;
use std::path::Path;
use std::process::{self, Command};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{WaitOptions, setsid, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGTERM};
use signal_hook::iterator::Signals;

use super::MARK_VARIABLE;
use crate::network::pasta;
use crate::platform::{self, Descendants};
use crate::sandbox::enter;

/// Its name in the process list. It leaves out "callboard" so that `pkill -9 callboard` spares it.
const NAME: &str = "cb-supervisor";

const PARENT_POLL: Duration = Duration::from_millis(100);
const POLLS_FOR_EACH_SURVEY: u64 = 5;
const SWEEP_PAUSE: Duration = Duration::from_millis(2);
const CANNOT_START: i32 = 127;

/// Becomes the supervisor, and never returns, if this process was started as one.
///
/// Callboard starts its own executable for this, so a program that embeds it calls this first in `main`.
pub fn supervise_if_asked() {
    let args: Vec<OsString> = std::env::args_os().collect();
    let (program, ended) = match args.as_slice() {
        [name, parent, program, args @ ..] if name == NAME => {
            (program, supervise(parent.to_str().and_then(|pid| pid.parse().ok()), program, args))
        }
        [_, flag, entry, program, args @ ..] if flag == enter::FLAG => {
            (program, enter::enter(entry, program, args).map(|never| match never {}))
        }
        _ => return,
    };
    process::exit(ended.unwrap_or_else(|error| {
        eprintln!("cannot start {}: {error}", program.display());
        CANNOT_START
    }));
}

/// The command that starts a supervisor, with no variables. The program and its arguments are to be added.
pub(crate) fn supervised(supervisor: &Path) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(supervisor);
    command.arg0(NAME).arg(process::id().to_string()).env_clear();
    command
}

fn supervise(parent: Option<u32>, program: &OsString, args: &[OsString]) -> io::Result<i32> {
    // Away from the terminal, so that Ctrl-C reaches only Callboard and nothing below can type into it.
    setsid()?;
    let mut signals = Signals::new([SIGCHLD, SIGTERM, SIGINT, SIGHUP])?;
    let _pasta = pasta::start_if_asked()?;
    platform::adopt_orphans(NAME)?;
    let descendants = Arc::new(Mutex::new(Descendants::default()));
    let (orphaned, noted) = (signals.handle(), descendants.clone());
    thread::spawn(move || {
        for round in (0_u64..).take_while(|_| Some(parent_id()) == parent) {
            thread::sleep(PARENT_POLL);
            if !platform::ADOPTS_ORPHANS && round % POLLS_FOR_EACH_SURVEY == 0 {
                noted.lock().unwrap_or_else(PoisonError::into_inner).note();
            }
        }
        orphaned.close();
    });

    let child = Command::new(program).args(args).env_remove(pasta::VARIABLE).spawn().map(|child| child.id());
    let mut ends = signals.forever().take_while(|&signal| signal == SIGCHLD);
    let code = child.as_ref().ok().and_then(|&child| ends.find_map(|_| reap(child).0));
    sweep(child?, &descendants.lock().unwrap_or_else(PoisonError::into_inner));
    Ok(code.unwrap_or(128 + SIGKILL))
}

/// Collects the children that have ended. Returns `child`'s exit code if it was one, and whether any are left.
fn reap(child: u32) -> (Option<i32>, bool) {
    let mut code = None;
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid.as_raw_pid().cast_unsigned() == child => {
                code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
            }
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return (code, true),
            Err(_) => return (code, false),
        }
    }
}

fn sweep(child: u32, descendants: &Descendants) {
    let mark = std::env::var(MARK_VARIABLE).map(|mark| OsString::from(format!("{MARK_VARIABLE}={mark}")));
    // A process that cannot be signalled, such as one under sudo, must not hold up the task for ever. Where orphans are
    // not adopted, a survey that finds nothing is the only sign that none is left.
    let (mut fruitless_rounds, patience) = (0, if platform::ADOPTS_ORPHANS { 20 } else { 1 });
    while (reap(child).1 || !platform::ADOPTS_ORPHANS) && fruitless_rounds < patience {
        let killed = platform::kill_all(Some(descendants), |variable| mark.as_ref() == Ok(variable));
        fruitless_rounds = if killed == 0 { fruitless_rounds + 1 } else { 0 };
        thread::sleep(SWEEP_PAUSE);
    }
}
