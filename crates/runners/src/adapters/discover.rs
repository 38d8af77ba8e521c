//! What can be known about a runner without giving it work.

use std::path::Path;

use callboard_core::{Permissions, Problem, Runner, RunnerKind};

use super::access::{WEB_TOOLS, allows, rules};
use super::presets::Preset;
use super::{Adapter, acp, identity, vendors};
use crate::Env;
use crate::process::{Cell, Spawner};

/// The program, key or model that `runner` needs and does not have in the project at `dir`.
pub fn missing(env: &Env, runner: &Runner, dir: &Path) -> Option<Problem> {
    missing_program_or_key(env, runner, dir).or_else(|| identity::choose(env, runner, dir).refusal)
}

/// Relative paths start at `dir`.
pub(super) fn missing_program_or_key(env: &Env, runner: &Runner, dir: &Path) -> Option<Problem> {
    let env = env.with(&runner.env);
    let (program, hint) = match (Adapter::of(runner.kind), runner.command.first()) {
        (Adapter::Openai | Adapter::A2a, _) => {
            let name = runner.api_key_env.as_ref().filter(|name| env.get(name).is_none())?;
            // A value that does not look like a variable's name may be the key itself, so it is not shown.
            return Some(if name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_') {
                Problem::new(format!("{name} is not set")).hint("set it to the endpoint's API key")
            } else {
                Problem::new("the variable that `api_key_env` names is not set")
                    .hint("it takes a variable's name, such as OPENAI_API_KEY, and not the key")
            });
        }
        (_, Some(program)) => (program.as_str(), "install it, or correct the runner's `command`".to_owned()),
        (Adapter::Vendor(vendor), None) => {
            (runner.kind.as_str(), format!("install it with `npm install -g {}`", vendor.info().package))
        }
        (Adapter::Command | Adapter::Acp, None) => return Some(Problem::new("the runner has no `command`")),
    };
    if env.which(program, dir).is_some() {
        None
    } else if program.contains('/') && dir.join(program).is_file() {
        Some(Problem::new(format!("`{program}` is not executable")).hint(format!("run `chmod +x {program}`")))
    } else {
        Some(Problem::new(format!("the program `{program}` was not found")).hint(hint))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SignIn {
    /// It is signed in. The text names the login or key.
    Yes(String),
    /// It is signed out. The text says how to sign in.
    No(String),
    /// Its program could not be started. The text says why.
    Broken(String),
    Unknown,
}

/// Whether `runner` has a login or a key, as an attempt would see it. No model is called, so a key
/// that has been revoked still counts.
pub async fn sign_in(spawner: &Spawner, cell: &Cell, runner: &Runner) -> SignIn {
    let choice = identity::choose(&spawner.env, runner, &spawner.project);
    let runner = &choice.apply_to(runner);
    match (Adapter::of(runner.kind), &runner.api_key_env) {
        (Adapter::Vendor(vendor), _) => vendors::sign_in(vendor, spawner, cell, runner, choice).await,
        (Adapter::Acp, _) => Box::pin(acp::sign_in(spawner, cell, runner)).await,
        (Adapter::Openai | Adapter::A2a, Some(name)) => match spawner.env.with(&runner.env).get(name) {
            Some(_) => SignIn::Yes(name.clone()),
            None => SignIn::No(format!("set {name}")),
        },
        (Adapter::Openai | Adapter::A2a | Adapter::Command, _) => SignIn::Unknown,
    }
}

/// The limits in `permissions` that `runner` cannot be held to, each as a phrase.
pub fn unenforced(runner: &Runner, permissions: &Permissions, sandboxed: bool) -> Vec<String> {
    if let Some(preset) = Preset::of(runner) {
        return [through_the_shell(runner, permissions, sandboxed), preset.tools.unenforced(permissions)]
            .concat();
    }
    let mut gaps = Vec::new();
    match Adapter::of(runner.kind) {
        Adapter::Openai => {}
        Adapter::Acp => match vendors::behind(&runner.command) {
            Some((kind, _)) => return unenforced(&Runner { kind, ..runner.clone() }, permissions, sandboxed),
            None if *permissions == Permissions::default() => {}
            None => gaps.push("its limits, for tools that it uses without asking".into()),
        },
        Adapter::Command | Adapter::A2a => {
            // A remote agent writes only through Callboard.
            let writes_freely = !sandboxed && runner.kind == RunnerKind::Command;
            let limits = [
                (!permissions.write && writes_freely, "no writing (there is no sandbox)"),
                (!permissions.shell, "no shell"),
                (!permissions.web, "no web"),
                (permissions.tools.is_some() || rules(permissions).next().is_some(), "the list of tools"),
            ];
            gaps.extend(limits.iter().filter(|(unmet, _)| *unmet).map(|(_, words)| (*words).to_owned()));
        }
        Adapter::Vendor(vendor) => {
            gaps.extend(through_the_shell(runner, permissions, sandboxed));
            gaps.extend(vendor.unenforced(permissions));
        }
    }
    gaps
}

/// The limits that a CLI's shell can get round.
fn through_the_shell(runner: &Runner, permissions: &Permissions, sandboxed: bool) -> Vec<String> {
    let shell = allows(permissions, "Bash");
    let no_web = !WEB_TOOLS.iter().any(|tool| allows(permissions, tool));
    let mut gaps = Vec::new();
    if !permissions.write && shell && !sandboxed && runner.unguarded && runner.kind != RunnerKind::Codex {
        gaps.push("no writing (its shell is unguarded and there is no sandbox)".into());
    }
    if no_web && shell && (sandboxed || runner.unguarded) {
        gaps.push("no web (its web tools are off, but its shell can reach the network)".into());
    }
    gaps
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::adapters::detect;

    #[test]
    fn cheap_runners_come_before_strong_ones() {
        let bin = tempfile::tempdir().unwrap();
        for name in ["claude", "codex", "gemini"] {
            std::fs::write(bin.path().join(name), "").unwrap();
            std::fs::set_permissions(bin.path().join(name), PermissionsExt::from_mode(0o755)).unwrap();
        }
        let env = Env::from_iter([("PATH", bin.path().to_str().unwrap())]);
        let names: Vec<String> = detect(&env).iter().map(|(id, _)| id.to_string()).collect();
        assert_eq!(names, ["claude-sonnet", "codex", "gemini-flash", "claude-opus", "gemini-pro"]);

        let problem = missing(&env, &Runner::new(RunnerKind::Opencode), bin.path()).unwrap();
        assert_eq!(problem.hint.unwrap(), "install it with `npm install -g opencode-ai`");
        assert_eq!(missing(&env, &Runner::new(RunnerKind::Codex), bin.path()), None);
    }

    #[test]
    fn only_limits_that_a_runner_cannot_keep_are_listed() {
        let gaps = |kind, permissions: &Permissions| unenforced(&Runner::new(kind), permissions, true);
        let scoped = Permissions { denied_tools: vec!["Bash(git push *)".into()], ..Permissions::default() };
        for kind in RunnerKind::VENDORS {
            assert_eq!(gaps(kind, &Permissions::default()), [""; 0]);
            assert_eq!(gaps(kind, &Permissions::no_tools()), [""; 0]);
            assert_eq!(gaps(kind, &scoped).is_empty(), kind == RunnerKind::Claude, "{kind}");
        }
        assert_eq!(gaps(RunnerKind::Command, &scoped), ["the list of tools"]);
    }
}
