//! Places where a test can make Callboard fail or die. A release build has none of this.
//!
//! `CALLBOARD_FAULT=SCOPE:N:KIND` strikes the Nth step that is taken inside the [`scope`] of that name. The kind is
//! `error` for that step alone, `errors` for it and all after it, as on a full disk, `kill` for SIGKILL, or `stop`
//! for SIGSTOP, after which the test can change something and let the step go on.

#[cfg(debug_assertions)]
pub use self::injected::{scope, step};

/// Steps are counted until this is dropped.
#[must_use]
pub struct Scope {
    #[cfg(debug_assertions)]
    is_armed: bool,
}

#[cfg(not(debug_assertions))]
pub fn scope(_name: &str) -> Scope {
    Scope {}
}

#[cfg(not(debug_assertions))]
pub fn step() -> std::io::Result<()> {
    Ok(())
}

#[cfg(debug_assertions)]
mod injected {
    use std::io;
    use std::sync::LazyLock;
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::atomic::{AtomicBool, AtomicUsize};

    use rustix::process::{Signal, getpid, kill_process};

    use super::Scope;

    struct Fault {
        scope: String,
        step: usize,
        kind: String,
    }

    static FAULT: LazyLock<Option<Fault>> = LazyLock::new(|| {
        let asked = std::env::var("CALLBOARD_FAULT").ok()?;
        let [scope, step, kind] = asked.split(':').collect::<Vec<_>>()[..] else { return None };
        Some(Fault { scope: scope.to_owned(), step: step.parse().ok()?, kind: kind.to_owned() })
    });
    static IS_ARMED: AtomicBool = AtomicBool::new(false);
    static STEPS_TAKEN: AtomicUsize = AtomicUsize::new(0);

    pub fn scope(name: &str) -> Scope {
        let is_armed = FAULT.as_ref().is_some_and(|fault| fault.scope == name);
        IS_ARMED.fetch_or(is_armed, Relaxed);
        Scope { is_armed }
    }

    impl Drop for Scope {
        fn drop(&mut self) {
            IS_ARMED.fetch_and(!self.is_armed, Relaxed);
        }
    }

    /// To be called before each thing that can fail.
    pub fn step() -> io::Result<()> {
        let Some(fault) = FAULT.as_ref().filter(|_| IS_ARMED.load(Relaxed)) else { return Ok(()) };
        let number = STEPS_TAKEN.fetch_add(1, Relaxed) + 1;
        if number < fault.step || (number > fault.step && fault.kind != "errors") {
            return Ok(());
        }
        eprintln!("injected a fault at step {number}");
        match fault.kind.as_str() {
            "kill" => Ok(kill_process(getpid(), Signal::KILL)?),
            "stop" => Ok(kill_process(getpid(), Signal::STOP)?),
            _ => Err(rustix::io::Errno::NOSPC.into()),
        }
    }
}
