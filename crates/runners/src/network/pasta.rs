//! A network of a program's own, which `pasta` connects to the outside.
//!
//! The supervisor makes the network before it starts the sandbox. Pasta has to start outside it, so a shell is started
//! first, which waits for the network and then becomes pasta.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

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

/// Moves this process, which must have only one thread, to a new network if it was asked to. Gives the running pasta.
pub(crate) fn start_if_asked() -> io::Result<Option<Child>> {
    let Ok(argv) = std::env::var(VARIABLE) else { return Ok(None) };
    let mut pasta = Command::new("/bin/sh")
        .args(["-c", r#"read -r _ && exec "$@""#, "sh"])
        .args(serde_json::from_str::<Vec<String>>(&argv)?)
        .arg(std::process::id().to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let pipes = pasta.stdin.take().zip(pasta.stdout.take()).zip(pasta.stderr.take());
    let ((mut stdin, stdout), mut stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    leave_the_machines_network()?;
    stdin.write_all(b"\n")?;
    // It writes its process id once the network works.
    if BufReader::new(stdout).read_line(&mut String::new())? == 0 {
        let mut said = String::new();
        stderr.read_to_string(&mut said)?;
        let why = said.lines().rfind(|line| !line.contains("syslog")).unwrap_or("it gave no reason");
        return Err(io::Error::other(format!("pasta ended: {why}")));
    }
    std::thread::spawn(move || io::copy(&mut stderr, &mut io::sink()));
    Ok(Some(pasta))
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
