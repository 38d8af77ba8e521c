//! Starting a program in a cell, with the variables that it may have and in the sandbox if there is one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};

use callboard_core::{Network, Runner};
use tokio::io::AsyncWriteExt;

use super::{CELL_VARIABLE, Cell, MARK_VARIABLE, Process, supervised};
use crate::adapters::logins;
use crate::env::matches_any;
use crate::error::IoContext;
use crate::log::CommandLog;
use crate::network::{Reach, Turns};
use crate::project::Registries;
use crate::sandbox::Sandbox;
use crate::secrets::{self, ForgeLogins, Mask, Secrets};
use crate::{Env, Error};

/// Whose code a program runs, which decides what it is trusted with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// A check, or set-up on an agent's work.
    #[default]
    Check,
    Agent,
    /// Set-up on the user's own code. It alone gets the registries' credentials and the machine's own network.
    OwnSetUp,
}

/// A program to start, and what it needs beyond what every program gets.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub argv: Vec<String>,
    pub role: Role,
    pub stdin: Vec<u8>,
    /// Its stdin is left open, for [`Process::take_stdin`], and gets nothing by itself.
    pub converses: bool,
    pub env: BTreeMap<String, String>,
    /// Variables to pass on beyond the allowlist. A trailing `*` matches any ending.
    pub pass_env: Vec<String>,
    /// Variables of this process that it does not get, whatever else passes them on.
    pub withheld: Vec<String>,
    /// Paths that it may read in the sandbox. Those that do not exist are skipped.
    pub read: Vec<PathBuf>,
    /// Paths that it may also write.
    pub write: Vec<PathBuf>,
    /// Folders that the sandbox replaces, each by the second of its pair. `read` and `write` go on top.
    pub replace: Vec<(PathBuf, PathBuf)>,
    /// The sandbox keeps it from writing to the checkout.
    pub read_only: bool,
    /// It has the network even if the sandbox's is turned off.
    pub needs_network: bool,
    /// What it needs to reach, where the sandbox would otherwise keep it from that.
    pub reach: Reach,
    /// It starts a sandbox of its own.
    pub nests_sandbox: bool,
}

impl Program {
    pub fn shell(command: &str) -> Self {
        Self { argv: vec!["/bin/sh".into(), "-c".into(), command.into()], ..Self::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Spawner {
    /// An executable that calls [`supervise_if_asked`](super::supervise_if_asked).
    pub supervisor: PathBuf,
    pub env: Env,
    /// The user's own folder of the project, where the CLIs' settings for it are.
    pub project: PathBuf,
    /// Variables that every program gets beyond the allowlist. Their values count as secrets.
    pub pass_env: Vec<String>,
    /// More variables that every program gets, which the user's version managers have set.
    pub toolchain_variables: Vec<String>,
    pub registries: Registries,
    pub forges: ForgeLogins,
    /// Secrets of Callboard's own. No program gets a variable that holds one, whatever passes it on.
    pub own_secrets: Secrets,
    /// The values in the files that checkouts are given.
    pub secrets: Secrets,
    pub sandbox: Option<Sandbox>,
    pub turns: Option<Turns>,
}

impl Spawner {
    /// The variables of this process that every program gets.
    pub fn passed_on(&self) -> BTreeMap<String, String> {
        self.passed_to(&Program::default())
    }

    fn passed_to(&self, program: &Program) -> BTreeMap<String, String> {
        let named = self.pass_env.iter().chain(&self.toolchain_variables).chain(&program.pass_env);
        let mut variables = self.registries.variables(&self.env, program.role == Role::OwnSetUp);
        if !self.may_use_forges(program) {
            // Some tools refuse to start if their settings refer to a variable that is not set.
            let with_token =
                variables.iter_mut().filter(|(name, value)| self.forges.is_in_variable(name, value));
            with_token.for_each(|(_, value)| *value = self.forges.without_tokens(value));
        }
        // A forge's token is passed only under a name that is spelled out, so no wildcard passes one by accident.
        let is_asked_for = |name: &String| !self.forges.is_strict && named.clone().any(|it| it == name);
        let allowed = self.env.allowed(named.clone()).into_iter();
        variables.extend(
            allowed.filter(|(name, value)| !self.forges.is_in_variable(name, value) || is_asked_for(name)),
        );
        variables.retain(|name, value| !program.withheld.contains(name) && !self.own_secrets.are_in(value));
        variables
    }

    /// Whether `program` is set-up for one of the user's own tasks, which may fetch packages from their forge.
    pub(crate) fn may_use_forges(&self, program: &Program) -> bool {
        program.role == Role::OwnSetUp && !self.forges.is_strict
    }

    /// The variables that every program in `cell` gets.
    pub fn variables(&self, cell: &Cell) -> BTreeMap<String, String> {
        self.passed_on().into_iter().chain(cell.env.clone()).collect()
    }

    /// The secrets that a program on `runner` can see, besides those that are known by their names.
    pub fn visible_secrets(&self, runner: Option<&Runner>) -> Secrets {
        let of_runner = runner.map_or(&[][..], |runner| &runner.pass_env);
        let is_passed = |name: &str| matches_any(&self.pass_env, name) || matches_any(of_runner, name);
        let mut secrets = self.secrets.clone();
        secrets.extend_with_settings(self.env.iter().filter(|(name, _)| is_passed(name)));
        if let Some(runner) = runner {
            secrets.extend(logins::stored_by(runner, &self.env).iter().map(str::to_owned));
        }
        secrets
    }

    /// Hides every secret that is known here, with those of `runner`.
    pub fn mask(&self, runner: Option<&Runner>) -> Mask {
        let known =
            [&self.visible_secrets(runner), &self.registries.secrets, &self.forges.tokens, &self.own_secrets];
        known.into_iter().fold(secrets::mask(&self.env, runner), |mask, secrets| mask.with(secrets))
    }

    /// Hides the secrets in the output of a check or set-up. A task's inputs, which are among the cell's variables, may be
    /// secrets too.
    pub fn mask_in(&self, cell: &Cell) -> Mask {
        self.mask(None).with(&secrets::mask(&Env::from_iter(&cell.env), None).secrets())
    }

    /// Lets programs reach the databases and queues that their variables, or these files of theirs, name.
    pub fn reach_stores_in(&mut self, files: impl Iterator<Item = PathBuf>) {
        let settings = files.filter_map(|file| Secrets::text_of(&file));
        let texts = Vec::from_iter(self.passed_on().into_values().chain(settings));
        if let Some(sandbox) = self.sandbox.as_mut().filter(|sandbox| sandbox.network != Network::Off) {
            sandbox.reach.services.extend(Reach::stores_named_in(&texts.join("\n")));
        }
    }

    pub fn spawn(&self, cell: &Cell, mut program: Program) -> Result<Process, Error> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let serial = STARTED.fetch_add(1, Ordering::Relaxed);
        let mark = format!("{}/{}/{serial}/", cell.task, std::process::id());

        let mut variables = self.passed_to(&program);
        variables.insert("PWD".into(), cell.dir.to_string_lossy().into_owned());
        variables.insert("CALLBOARD_TASK".into(), cell.task.to_string());
        if let Some(sandbox) = &self.sandbox {
            let tmp = if sandbox.has_mounts() { "/tmp".into() } else { cell.tmp() };
            variables.insert("TMPDIR".into(), tmp.to_string_lossy().into_owned());
        }
        let is_withheld =
            |name: &str, value: &str| self.forges.is_strict && self.forges.is_in_variable(name, value);
        let given = cell.env.clone().into_iter().chain(program.env.clone());
        variables.extend(given.filter_map(|(name, value)| match is_withheld(&name, &value) {
            true => (!secrets::is_forge_variable(&name)).then(|| (name, self.forges.without_tokens(&value))),
            false => Some((name, value)),
        }));
        if program.role == Role::Agent {
            let its_own =
                |name: &String| program.env.contains_key(name) || matches_any(&program.pass_env, name);
            let reach = Reach::of_runner(&program.argv, variables.iter().filter(|(name, _)| its_own(name)));
            program.reach.add(reach);
        }
        let confined =
            self.sandbox.as_ref().map(|it| it.confine(self, cell, &program, &mut variables)).transpose()?;
        let (prefix, gateway) =
            confined.map(|confined| (confined.prefix, confined.gateway)).unwrap_or_default();

        let log = CommandLog::start(&program.argv, &cell.dir, || self.log_mask(cell, &program));
        let spawned = supervised(&self.supervisor)
            .args(prefix)
            .args(&program.argv)
            .current_dir(&cell.dir)
            .envs(variables)
            .env(MARK_VARIABLE, &mark)
            .env(CELL_VARIABLE, &cell.root)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = match spawned {
            Ok(child) => child,
            Err(error) => {
                CommandLog::end(log, &error);
                return Err(error).cannot("start a program in", &cell.dir);
            }
        };

        if let Some(mut stdin) = child.stdin.take_if(|_| !program.converses) {
            // A program is free not to read its input, so a broken pipe is no error.
            tokio::spawn(async move { stdin.write_all(&program.stdin).await });
        }
        Ok(Process {
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
            child,
            mark,
            code: None,
            log,
            gateway,
            interruptible_by: None,
        })
    }

    /// Hides the known secrets, and the value of each variable that the user set or passed on for `program`.
    fn log_mask(&self, cell: &Cell, program: &Program) -> Mask {
        let is_passed =
            |name: &str| matches_any(&self.pass_env, name) || matches_any(&program.pass_env, name);
        let is_given =
            |name: &str| program.env.contains_key(name) || (is_passed(name) && !Env::is_allowed(name));
        secrets::mask_also(&self.env.with(&cell.env).with(&program.env), None, is_given).with(&self.secrets)
    }
}
