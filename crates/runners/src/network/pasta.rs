//! A network of a program's own, which `pasta` connects to the outside.
//!
//! The supervisor makes the network before it starts the sandbox. Pasta has to start outside it, so a shell is started
//! first, which waits for the network and then becomes pasta.
//!
//! Pasta is not the supervisor's child. The kernel takes longer to remove its device than the whole sandbox takes to
//! start, and nobody needs to wait for that.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

/// It holds pasta's command line, as JSON, for the supervisor.
pub(crate) const VARIABLE: &str = "CALLBOARD_PASTA";

/// The address at which programs find a resolver that the machine has on loopback. It is reserved for examples.
const RESOLVER: &str = "198.51.100.53";

/// Has the supervisor that gets `variables` start pasta. Gives what `/etc/resolv.conf` must then say, if it must change.
pub(crate) fn request(
    program: &Path,
    services: &BTreeSet<u16>,
    variables: &mut BTreeMap<String, String>,
) -> Option<String> {
    let ports = Vec::from_iter(services.iter().map(u16::to_string)).join(",");
    let program = program.to_string_lossy();
    // No port is forwarded but those of the services, and the gateway's address does not lead to the machine.
    #[rustfmt::skip]
    let mut argv = vec![
        &*program, "--config-net", "--quiet", "--foreground", "--pid", "/dev/stdout", "--no-map-gw",
        "-t", "none", "-u", "none", "-U", "none", "-T", if ports.is_empty() { "none" } else { &ports },
    ];
    if rustix::process::geteuid().is_root() {
        // It would otherwise become `nobody`, who may not enter the network.
        argv.extend(["--runas", "0:0"]);
    }
    let resolvers = std::fs::read_to_string("/etc/resolv.conf").ok().and_then(|text| without_loopback(&text));
    argv.extend(resolvers.iter().flat_map(|_| ["--dns-forward", RESOLVER]));
    variables.insert(VARIABLE.into(), serde_json::json!(argv).to_string());
    resolvers
}

/// `None` if no resolver is on loopback.
fn without_loopback(resolvers: &str) -> Option<String> {
    let is_on_loopback = |line: &str| {
        let address =
            line.strip_prefix("nameserver").and_then(|rest| rest.trim().parse::<std::net::IpAddr>().ok());
        address.is_some_and(|address| address.is_loopback())
    };
    let others = resolvers.lines().filter(|line| !is_on_loopback(line)).flat_map(|line| [line, "\n"]);
    resolvers
        .lines()
        .any(is_on_loopback)
        .then(|| format!("nameserver {RESOLVER}\n{}", String::from_iter(others)))
}

/// A running pasta, which ends when this is dropped.
pub(crate) struct Pasta {
    id: Pid,
    /// Reads what pasta writes. Once it has ended, so has pasta, whose id may then be another program's.
    reader: std::thread::JoinHandle<io::Result<u64>>,
}

impl Drop for Pasta {
    fn drop(&mut self) {
        if !self.reader.is_finished() {
            // An error means that it has just ended by itself.
            let _ = kill_process(self.id, Signal::KILL);
        }
    }
}

/// Moves this process to a new network if it was asked to. It must have only one thread, and not yet adopt orphans.
pub(crate) fn start_if_asked() -> io::Result<Option<Pasta>> {
    let Ok(argv) = std::env::var(VARIABLE) else { return Ok(None) };
    let mut shell = Command::new("/bin/sh")
        .args(["-c", r#"exec 3<&0; { read -r _ <&3 && exec "$@" 3<&-; } &"#, "sh"])
        .args(serde_json::from_str::<Vec<String>>(&argv)?)
        .arg(std::process::id().to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let pipes = shell.stdin.take().zip(shell.stdout.take()).zip(shell.stderr.take());
    let ((mut stdin, stdout), mut stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    leave_the_machines_network()?;
    stdin.write_all(b"\n")?;
    shell.wait()?;
    // It writes its process id once the network works.
    let mut line = String::new();
    BufReader::new(stdout).read_line(&mut line)?;
    let Some(id) = line.trim().parse().ok().and_then(Pid::from_raw) else {
        let mut said = String::new();
        stderr.read_to_string(&mut said)?;
        let why = said.lines().rfind(|line| !line.contains("syslog")).unwrap_or("it gave no reason");
        return Err(io::Error::other(format!("pasta ended: {why}")));
    };
    Ok(Some(Pasta { id, reader: std::thread::spawn(move || io::copy(&mut stderr, &mut io::sink())) }))
}

#[cfg(target_os = "linux")]
fn leave_the_machines_network() -> io::Result<()> {
    use nix::sched::{CloneFlags, unshare};
    let (user, group) = (rustix::process::geteuid(), rustix::process::getegid().as_raw());
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET)?;
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
    std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

#[cfg(not(target_os = "linux"))]
fn leave_the_machines_network() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_resolver_on_loopback_is_replaced() {
        assert_eq!(without_loopback("nameserver 192.0.2.1\n"), None);
        assert_eq!(
            without_loopback("nameserver 127.0.0.53\nsearch lan").unwrap(),
            "nameserver 198.51.100.53\nsearch lan\n"
        );
    }
}
