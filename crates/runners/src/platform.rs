//! What differs between operating systems. Linux is tested; macOS is written for.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// `cp` flags that keep times and links, and share blocks where the file system can.
pub(crate) const COPY_FLAGS: &[&str] =
    if cfg!(target_os = "linux") { &["-a", "--reflink=auto"] } else { &["-cRp"] };

/// Whether [`adopt_orphans`] works, so that having no children means having no descendants.
pub(crate) const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");

/// Makes this process the parent of any descendant whose own parent dies, and gives it `name`.
#[cfg(target_os = "linux")]
pub(crate) fn adopt_orphans(name: &str) -> io::Result<()> {
    rustix::thread::set_name(&std::ffi::CString::new(name)?)?;
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn adopt_orphans(_name: &str) -> io::Result<()> {
    Ok(())
}

/// Whether a copy of a file in `folder` shares the original's blocks, as on XFS and Btrfs.
#[cfg(target_os = "linux")]
pub(crate) fn shares_blocks(folder: &std::path::Path) -> bool {
    let files = tempfile::tempfile_in(folder).and_then(|one| Ok((one, tempfile::tempfile_in(folder)?)));
    files.is_ok_and(|(one, other)| rustix::fs::ioctl_ficlone(one, other).is_ok())
}

/// Assumes APFS, where copies share their blocks.
#[cfg(not(target_os = "linux"))]
pub(crate) fn shares_blocks(_folder: &std::path::Path) -> bool {
    true
}

pub fn host_name() -> String {
    System::host_name().unwrap_or_else(|| "localhost".into())
}

fn survey() -> System {
    let mut system = System::new();
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    system
}

/// Whether a live process has `variable`, as `NAME=VALUE`.
pub(crate) fn any_has(variable: &str) -> bool {
    survey().processes().values().flat_map(Process::environ).any(|own| own == variable)
}

/// Kills every live process that descends from `ancestor` or has a variable that `is_mark` accepts.
/// This process is spared. Returns how many were signalled.
pub(crate) fn kill_all(ancestor: Option<u32>, is_mark: impl Fn(&OsString) -> bool) -> usize {
    let system = survey();
    let processes = system.processes();

    let marked = processes.values().filter(|process| process.environ().iter().any(&is_mark));
    let mut doomed: HashSet<Pid> = marked.map(Process::pid).chain(ancestor.map(Pid::from_u32)).collect();
    loop {
        let children = processes.values().filter(|process| {
            !doomed.contains(&process.pid())
                && process.parent().is_some_and(|parent| doomed.contains(&parent))
        });
        let children: Vec<Pid> = children.map(Process::pid).collect();
        if children.is_empty() {
            break;
        }
        doomed.extend(children);
    }
    doomed.remove(&Pid::from_u32(std::process::id()));
    // A zombie is signalled too, as its other threads may live on, but it is not waited for.
    let signalled = doomed.iter().filter_map(|pid| processes.get(pid)).filter(|process| process.kill());
    signalled.filter(|process| process.status() != ProcessStatus::Zombie).count()
}
