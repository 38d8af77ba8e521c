//! Coding CLIs that are run over ACP and need no config.
//!
//! A preset says what the protocol leaves out: where a CLI keeps its settings and its login, who pays for its calls,
//! and how its tools are turned off. What each file here says of its CLI holds for the version that it names as tested.

mod cline;
mod copilot;
mod droid;
mod qwen;
mod recognise;
mod tools;
mod variables;
mod vibe;

use std::fs;
use std::path::{Path, PathBuf};

use callboard_core::{Runner, RunnerKind};

pub(super) use self::tools::Tools;
pub(super) use self::variables::set_by;
use super::access::Access;
use super::vendors::{Choice, Launch, OverAcp, Terminal, program_of};
use super::{Call, McpServer};
use crate::error::IoContext;
use crate::{Env, Error};

pub(super) const ALL: [&Preset; 5] =
    [&copilot::PRESET, &qwen::PRESET, &cline::PRESET, &droid::PRESET, &vibe::PRESET];

pub(super) struct Preset {
    /// The name of its runner, when it is detected.
    pub name: &'static str,
    program: &'static str,
    /// The arguments that make it speak ACP.
    args: &'static [&'static str],
    /// Its name on npm or PyPI.
    package: &'static str,
    /// The version that the tests run.
    pub tested: &'static str,
    pub how_to_sign_in: &'static str,
    /// Text in a program's real path, or near the start of its file, which shows that it is this CLI.
    marks: &'static [&'static str],
    /// The same for other programs that have its name.
    namesakes: &'static [&'static str],
    /// Where it keeps its things.
    folder: fn(&Env) -> Option<PathBuf>,
    /// What it may read in that folder, and elsewhere in the home folder.
    settings: &'static [&'static str],
    settings_in_home: &'static [&'static str],
    /// Its settings for a project that git may ignore.
    settings_in_project: &'static [&'static str],
    /// The files in its folder that it rewrites when it refreshes a login.
    logins: &'static [&'static str],
    /// The variables that it gets with any login.
    variables: &'static [&'static str],
    pub tools: Tools,
    /// Works out the model and the login that it uses in the terminal. It is given the CLI's folder.
    choose: fn(&Terminal, &Path) -> Choice,
    /// Gives it the variables, files and hosts that go with that login.
    connect: fn(&mut Launch) -> Result<(), Error>,
    /// Gives it the model and the limits of one call.
    start: fn(&mut Launch, &Start) -> Result<OverAcp, Error>,
}

/// What a preset is told of a call.
struct Start<'a> {
    access: &'a Access,
    /// The tools to turn off, by the CLI's own names.
    denied: Vec<&'static str>,
    mcp: Option<&'a McpServer>,
}

impl Preset {
    /// The preset whose CLI `runner` starts.
    pub fn of(runner: &Runner) -> Option<&'static Self> {
        let program = program_of(&runner.command).filter(|_| runner.kind == RunnerKind::Acp)?;
        let is_named =
            |preset: &&Self| program.name == preset.program || program.package == Some(preset.package);
        ALL.into_iter().find(is_named)
    }

    /// A runner for the CLI, if it is on PATH.
    pub fn detect(&self, env: &Env) -> Option<Runner> {
        let command = vec![recognise::find(self, env)?];
        let args = self.args.iter().map(|&arg| arg.to_owned()).collect();
        Some(Runner { command, args, ..Runner::new(RunnerKind::Acp) })
    }

    pub fn choose(&self, terminal: &Terminal) -> Choice {
        (self.folder)(&terminal.env).map(|folder| (self.choose)(terminal, &folder)).unwrap_or_default()
    }

    /// The files in which it may store keys and tokens. Some keep them among their settings.
    pub fn login_files(&self, env: &Env) -> Vec<PathBuf> {
        let names = self.logins.iter().chain(&[".env", "config.json", "settings.json"]);
        (self.folder)(env).iter().flat_map(|folder| names.clone().map(|name| folder.join(name))).collect()
    }

    /// Gives the CLI its variables, its settings and its login, and then the model and the limits of `call`.
    pub fn start(&self, launch: &mut Launch, call: &Call, access: &Access) -> Result<OverAcp, Error> {
        launch.lend((self.folder)(&launch.env), self.settings, self.logins)?;
        launch.show_settings_in_home(self.settings_in_home);
        launch.lend_project_files(self.settings_in_project)?;
        launch.pass(self.variables.iter().copied());
        (self.connect)(launch)?;
        let start = Start { access, denied: self.tools.denied(&access.permissions), mcp: call.mcp };
        (self.start)(launch, &start)
    }
}

/// Makes a folder for the CLI to write in, which goes when the call ends.
fn scratch_folder(launch: &mut Launch, name: &str) -> Result<PathBuf, Error> {
    let folder = launch.private_folder().join(name);
    fs::create_dir(&folder).cannot("create", &folder)?;
    launch.program.write.push(folder.clone());
    Ok(folder)
}

#[cfg(test)]
mod tests;
