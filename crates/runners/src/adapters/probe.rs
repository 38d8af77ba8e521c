//! Starting a runner's program as an attempt would, to ask it something that calls no model.

use std::sync::LazyLock;
use std::time::Duration;

use callboard_core::text::headline;
use callboard_core::{Problem, Runner, RunnerKind};
use regex::Regex;

use super::identity::{self, vendor_of};
use super::presets::Preset;
use super::vendors::{self, Launch};
use crate::Error;
use crate::output::Ends;
use crate::process::{Cell, Output, Program, Spawner};

/// Several programs may start at once, and a launcher such as `npx` may have to fetch its package.
const TIMEOUT: Duration = Duration::from_secs(60);

/// The ACP agents that wrap a vendor's CLI and have versions of their own, with the versions that the tests run.
const TESTED_WRAPPERS: [(RunnerKind, &str); 2] =
    [(RunnerKind::Claude, "0.49.0"), (RunnerKind::Codex, "0.16.0")];

static VERSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[\s(v])(\d+\.\d+\.\d+(?:-[\w.]*\w)?)").expect("the pattern is valid"));

/// Starts the program of `runner` with `args`, such as `--version`, and gives the version that it prints, if any.
/// The error says why it does not start. The runner's own `args` are left out.
pub async fn probe_version(
    spawner: &Spawner,
    cell: &Cell,
    runner: &Runner,
    args: &[&str],
) -> Result<Option<String>, Problem> {
    match run(spawner, cell, runner, args).await {
        Ok((0, output)) => Ok(version_in(&output)),
        Ok((code, output)) => {
            let said = spawner.mask(Some(runner)).hide(output.trim());
            Err(Problem::new(format!(
                "it exited with code {code}: {}",
                headline(&said.replace('\n', " "), 300)
            )))
        }
        Err(error) => Err(Problem::new(error.to_string())),
    }
}

/// The first version number in `text`.
pub fn version_in(text: &str) -> Option<String> {
    Some(VERSION.captures(text)?[1].to_owned())
}

/// The version of the program of `runner` that the tests run, if they run it.
pub fn tested_version(runner: &Runner) -> Option<&'static str> {
    if let Some(preset) = Preset::of(runner) {
        return Some(preset.tested);
    }
    let wrapped = vendors::behind(&runner.command).filter(|_| runner.kind == RunnerKind::Acp);
    let wrapper = wrapped.and_then(|(kind, _)| TESTED_WRAPPERS.iter().find(|(wrapped, _)| *wrapped == kind));
    wrapper.map(|(_, version)| *version).or_else(|| Some(vendor_of(runner)?.info().tested))
}

/// Says how the version `found` stands to the `tested` one, unless they are the same.
pub fn untested(found: &str, tested: &str) -> Option<Problem> {
    let numbers = |version: &str| -> Vec<u64> {
        version.split(['.', '-']).take(3).map_while(|number| number.parse().ok()).collect()
    };
    let (age, hint) = if numbers(found) > numbers(tested) {
        ("newer", format!("if it misbehaves, update Callboard or go back to {tested}"))
    } else {
        ("older", "it may lack options that Callboard uses, so update it".to_owned())
    };
    let message = format!("version {found} is {age} than {tested}, which Callboard is tested with");
    (found != tested).then(|| Problem::new(message).hint(hint))
}

/// Why the login of `runner` will probably not work, although there is one.
pub fn login_doubt(spawner: &Spawner, runner: &Runner) -> Option<Problem> {
    let choice = identity::choose(&spawner.env, runner, &spawner.project);
    let is_hidden = choice.needs_keyring && spawner.sandbox.is_some() && cfg!(target_os = "linux");
    choice.doubt.or(is_hidden.then(|| {
        Problem::new("its login is in no file or variable, and the sandbox hides the desktop's keyring")
            .hint("put its key in a variable")
    }))
}

/// Gives the exit code, and the start of both streams.
pub(super) async fn run(
    spawner: &Spawner,
    cell: &Cell,
    runner: &Runner,
    args: &[&str],
) -> Result<(i32, String), Error> {
    let (env, pass_env) = (runner.env.clone(), runner.pass_env.clone());
    let program =
        Program { argv: vendors::argv(runner), env, pass_env, read_only: true, ..Program::default() };
    let mut launch = Launch::new(spawner, cell, runner, program)?;
    if let Some(vendor) = vendor_of(runner) {
        vendor.prepare(&mut launch)?;
    }
    launch.args(args);
    let mut process = spawner.spawn(cell, std::mem::take(&mut launch.program))?;
    let mut output = Ends::new(8 << 10, 0);
    let reading = async {
        loop {
            match process.next().await {
                Output::Stdout(bytes) | Output::Stderr(bytes) => output.push(&bytes),
                Output::Exit(code) => break code,
            }
        }
    };
    let code = tokio::time::timeout(TIMEOUT, reading).await;
    launch.sync_logins()?;
    let code =
        code.map_err(|_| Problem::new(format!("it gave no answer in {} seconds", TIMEOUT.as_secs())))?;
    Ok((code, output.into_text()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_found_among_other_words_and_compared_by_its_numbers() {
        for (printed, version) in [
            ("2.1.358 (Claude Code)", "2.1.358"),
            ("WARNING: no /opt/x-1.2.3/bin\ncodex-cli 0.177.3\n", "0.177.3"),
            ("0.73.0-preview.1", "0.73.0-preview.1"),
        ] {
            assert_eq!(version_in(printed).unwrap(), version);
        }
        assert_eq!(untested("0.72.0", "0.72.0"), None);
        assert!(untested("0.100.0", "0.72.0").unwrap().message.contains("newer"));
        assert!(untested("0.9.0", "0.72.0").unwrap().message.contains("older"));
    }
}
