//! The backend for Linux where bubblewrap cannot start: Landlock for files and ports, and seccomp for the rest.
//!
//! Landlock can only grant a folder with all that is in it. A folder is hidden by granting each of its neighbours, and
//! each neighbour of the folders above it.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::{Path, PathBuf};

use callboard_core::Problem;
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use serde::{Deserialize, Serialize};

use super::policy::{Place, Policy};
use crate::network::Route;

/// The first version that can keep a file from being emptied.
const OLDEST: ABI = ABI::V3;
/// The first that can keep a program from a socket that has a path.
const NEWEST: ABI = ABI::V9;

/// All that a program gets of `/dev`.
const DEVICES: &[&str] = &["null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm"];

type Failure = Box<dyn Error + Send + Sync>;

/// What the running kernel's Landlock can do beyond files.
#[derive(Clone, Debug)]
pub(super) struct Kernel {
    holds_sockets: bool,
    holds_signals: bool,
}

impl Kernel {
    pub fn probe() -> Option<Self> {
        let has = |abi| {
            let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
            strict.handle_access(AccessFs::from_all(abi)).and_then(Ruleset::create).is_ok()
        };
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        has(OLDEST)
            .then(|| Self { holds_sockets: has(NEWEST), holds_signals: strict.scope(Scope::Signal).is_ok() })
    }

    pub fn gaps(&self, no_bubblewrap: &Problem) -> Vec<Problem> {
        let gaps = [
            Some("programs cannot write in /tmp itself, only in $TMPDIR"),
            Some("they take turns on the machine's ports, and most package caches start empty"),
            Some("they can list the names of hidden files, and change the modes and times of yours"),
            Some(
                "the allowlist holds only for programs that do not try to get round it, and keeps them from their own servers",
            ),
            (!self.holds_sockets)
                .then_some("they can use your sockets, such as Docker's and the session bus"),
            (!self.holds_signals).then_some("they can signal your other processes"),
        ];
        let gaps = Vec::from_iter(gaps.into_iter().flatten()).join("; ");
        vec![Problem {
            message: format!("{}. With Landlock, {gaps}", no_bubblewrap.message),
            ..no_bubblewrap.clone()
        }]
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rules {
    hidden: BTreeSet<PathBuf>,
    read: BTreeSet<PathBuf>,
    write: BTreeSet<PathBuf>,
    /// The only ports that the program may connect to, if it may not connect to all.
    ports: Option<BTreeSet<u16>>,
}

impl Rules {
    pub fn new(policy: &Policy, route: &Route, proxy_port: Option<u16>) -> Self {
        let mut rules = Self::default();
        rules.read.insert("/".into());
        rules.hidden.insert("/dev".into());
        rules.write.extend(DEVICES.iter().map(|name| Path::new("/dev").join(name)));
        let real = |path: &PathBuf| path.canonicalize().ok();
        for (path, place) in &policy.places {
            match place {
                Place::Hidden => drop(rules.hidden.insert(path.clone())),
                Place::Private(folder) => {
                    rules.hidden.insert(path.clone());
                    rules.write.insert(folder.clone());
                }
                Place::Read(source) => {
                    // Another file stands in for this one.
                    rules.hidden.extend((real(source) != real(path)).then(|| path.clone()));
                    rules.read.extend(real(source));
                }
                Place::Write(source) => drop(rules.write.insert(source.clone())),
                // Only bubblewrap is given layers.
                Place::ReadLayers(_) | Place::Layers { .. } => {}
            }
        }
        rules.ports = match route {
            Route::Machine | Route::Pasta { .. } => None,
            Route::Proxied { services, .. } | Route::Closed { services } => {
                Some(services.iter().copied().chain(proxy_port).collect())
            }
        };
        rules
    }

    /// Confines this process, and all that it starts, for good.
    pub fn enforce(&self) -> Result<(), Failure> {
        let mut readable = Vec::new();
        self.read.iter().for_each(|path| self.without_hidden(path.clone(), &mut readable));
        let mut ruleset =
            Ruleset::default().handle_access(AccessFs::from_all(NEWEST))?.scope(Scope::from_all(NEWEST))?;
        if self.ports.is_some() {
            ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
        }
        let ports = self.ports.iter().flatten().map(|&port| Ok(NetPort::new(port, AccessNet::ConnectTcp)));
        let status = ruleset
            .create()?
            // Many tools list each folder above their own, and the right to list one covers all below it.
            .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(NEWEST)))?
            .add_rules(path_beneath_rules(self.shown_sockets(), AccessFs::ResolveUnix))?
            .add_rules(path_beneath_rules(&self.write, AccessFs::from_all(NEWEST)))?
            .add_rules::<_, _, _, landlock::RulesetError>(ports)?
            .restrict_self()?;
        if status.ruleset == RulesetStatus::NotEnforced {
            return Err("the kernel does not enforce Landlock".into());
        }
        // Landlock has set `no_new_privs`, so root does not get these back when it starts a program.
        let none = CapabilitySet::empty();
        rustix::thread::set_capabilities(
            None,
            CapabilitySets { effective: none, permitted: none, inheritable: none },
        )?;
        Ok(seccompiler::apply_filter(&self.system_call_filter()?)?)
    }

    /// What is shown by name may hold a socket that is meant for the program, such as the board's.
    fn shown_sockets(&self) -> impl Iterator<Item = &PathBuf> {
        self.read.iter().filter(|path| !self.hidden.iter().any(|hidden| hidden.starts_with(path)))
    }

    /// Collects the paths that together cover `path`, less what is hidden in it.
    fn without_hidden(&self, path: PathBuf, found: &mut Vec<PathBuf>) {
        if !self.hidden.iter().any(|hidden| hidden.starts_with(&path) && *hidden != path) {
            return found.push(path);
        }
        // A link is skipped because the rules for its target decide about it.
        let entries = std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        for entry in entries.filter(|entry| !entry.is_symlink() && !self.hidden.contains(entry)) {
            self.without_hidden(entry, found);
        }
    }

    fn system_call_filter(&self) -> Result<BpfProgram, Failure> {
        // An io_uring would make sockets without a system call, and the kernel's keyrings hold the user's secrets.
        let always = [libc::SYS_io_uring_setup, libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key];
        let mut refused = BTreeMap::from(always.map(|call| (call, Vec::new())));
        if let Some(ports) = &self.ports {
            let argument = |index, test, value: i32| {
                SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value.unsigned_abs().into())
            };
            let families =
                [libc::AF_UNIX, libc::AF_NETLINK].map(|family| argument(0, SeccompCmpOp::Ne, family));
            let not_local = families.into_iter().collect::<Result<Vec<_>, _>>()?;
            // Landlock holds TCP to the ports, so every other kind of socket is refused here.
            let kind = |kind| argument(1, SeccompCmpOp::MaskedEq(0xf), kind);
            let protocol_is_not = |protocol| argument(2, SeccompCmpOp::Ne, protocol);
            let others = if ports.is_empty() {
                vec![Vec::new()]
            } else {
                vec![
                    vec![kind(libc::SOCK_DGRAM)?],
                    vec![kind(libc::SOCK_SEQPACKET)?],
                    vec![protocol_is_not(0)?, protocol_is_not(libc::IPPROTO_TCP)?],
                ]
            };
            let rules = others.into_iter().map(|other| SeccompRule::new([not_local.clone(), other].concat()));
            refused.insert(libc::SYS_socket, rules.collect::<Result<_, _>>()?);
        }
        let denial = SeccompAction::Errno(libc::EPERM.unsigned_abs());
        Ok(SeccompFilter::new(refused, SeccompAction::Allow, denial, std::env::consts::ARCH.try_into()?)?
            .try_into()?)
    }
}
