//! The vendors' coding CLIs. Each has a file that says how it is started and one that reads its events.

mod choice;
mod claude;
mod codex;
mod gemini;
mod launch;
mod lent_login;
mod login_text;
mod opencode;
mod over_acp;
mod project_files;
mod references;
mod refresh_lock;
pub(super) mod session;
pub(super) mod settings_file;
mod terminal;
mod tokens;

use std::path::{Path, PathBuf};

use callboard_core::{Permissions, Problem, Runner};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

pub(super) use self::choice::Choice;
use self::choice::LoginCheck;
pub(super) use self::claude::Claude;
pub(super) use self::codex::Codex;
pub(super) use self::gemini::Gemini;
pub(super) use self::launch::{Launch, OWN_LOCK};
pub(super) use self::opencode::Opencode;
pub(super) use self::over_acp::{OverAcp, behind, program_of};
use self::session::{Kept, Written};
pub(super) use self::terminal::Terminal;
use super::access::{Access, rules};
use super::drive::{Exit, Input, drive};
use super::lines::{Line, Lines};
use super::report::Report;
use super::side_files::SideFiles;
use super::{Call, SignIn, command, probe};
use crate::log::OrLog;
use crate::process::{Cell, Spawner};
use crate::{Env, Error};

pub(super) struct VendorInfo {
    /// Its name on npm.
    pub package: &'static str,
    /// The version that the tests run.
    pub tested: &'static str,
    /// Names of models that stay valid across releases, the cheaper first.
    pub aliases: &'static [&'static str],
    pub how_to_sign_in: &'static str,
    /// Whether it can go on from a kept session.
    pub resumes: bool,
}

pub(super) trait Vendor: Sync {
    fn info(&self) -> VendorInfo;

    /// Works out the model and the login that the CLI uses in the terminal.
    fn choose(&self, terminal: &Terminal) -> Choice;

    /// The files in which it stores its keys and tokens.
    fn login_files(&self, env: &Env) -> Vec<PathBuf>;

    /// Gives the CLI its variables, its settings and its login.
    fn prepare(&self, launch: &mut Launch) -> Result<(), Error>;

    /// Adds the arguments of `call`, and gives the reader of the output that they ask for. It goes on from a copy of
    /// the launch's earlier session, if there is one.
    fn start(&self, launch: &mut Launch, call: &Call, access: &Access) -> Result<Box<dyn Reader>, Error>;

    /// Applies `access` to the CLI's ACP agent. ACP itself cannot limit the tools that an agent uses without asking.
    fn start_acp(&self, launch: &mut Launch, call: &Call, access: &Access) -> Result<OverAcp, Error>;

    /// The limits on tools that this CLI has no way to enforce.
    fn unenforced(&self, permissions: &Permissions) -> Vec<String> {
        scoped_rules(permissions)
    }
}

fn scoped_rules(permissions: &Permissions) -> Vec<String> {
    let scoped = rules(permissions).filter(|rule| rule.contains('('));
    scoped.map(|rule| format!("the rule `{rule}` (it can only allow or deny a whole tool)")).collect()
}

/// Turns a CLI's output into steps, usage, an answer and failures.
pub(super) trait Reader: Send {
    /// A line of stdout that is a JSON object. One that is not understood is skipped.
    fn event(&mut self, json: &str, report: &mut Report);

    /// Whether the event that closes a run has been seen.
    fn is_complete(&self) -> bool;

    /// Set for a CLI that tells its cost when it is interrupted, and not when it is killed. It is one of its arguments.
    fn interruptible_by(&self) -> Option<&'static str> {
        None
    }

    /// Any other line, of either stream.
    fn remark(&mut self, line: &str, report: &mut Report) {
        report.tool_output(line);
    }

    /// Called a few times a second.
    fn poll(&mut self, _report: &mut Report) {}

    /// Names the session, for a run whose events do not pass through here.
    fn set_session(&mut self, _id: &str) {}

    /// The history files of this run, as far as they exist yet.
    fn side_files(&mut self) -> Vec<PathBuf> {
        Vec::new()
    }

    fn side_line(&mut self, _json: &str, _report: &mut Report) {}

    /// The session of this run, once the CLI has ended.
    fn session(&mut self) -> Option<Written> {
        None
    }

    /// Lets a reader refine the failure, for a CLI whose exit code says more than its events.
    fn exited(&mut self, _exit: &Exit, _report: &mut Report) {}
}

pub(super) fn argv(runner: &Runner) -> Vec<String> {
    if runner.command.is_empty() { vec![runner.kind.to_string()] } else { runner.command.clone() }
}

pub(super) async fn call(
    vendor: &dyn Vendor,
    spawner: &Spawner,
    cell: &Cell,
    call: &Call<'_>,
    stop: &CancellationToken,
    report: &mut Report<'_>,
) -> Result<(), Error> {
    let runner = call.runner;
    let launch = |call: &Call, earlier| {
        let mut launch = Launch::new(spawner, cell, runner, command::program(call, argv(runner)))?;
        launch.earlier = earlier;
        vendor.prepare(&mut launch)?;
        let reader = vendor.start(&mut launch, call, &Access::new(call, spawner.sandbox.as_ref()))?;
        Ok::<_, Error>((launch, reader))
    };
    if let Some(earlier) = call.session.and_then(|session| session.earlier.as_ref()) {
        let resuming = Call { prompt: &earlier.prompt, attachments: &earlier.attachments, ..*call };
        let kept =
            Kept::open(&earlier.folder, runner.kind).ok_or_else(|| Problem::new("it was not kept").into());
        let cause = match kept.and_then(|kept| launch(&resuming, Some(kept))) {
            Ok(launched) => {
                report.log_line("[going on from the earlier session]");
                run(vendor, launched, spawner, cell, &resuming, stop, report).await?;
                if stop.is_cancelled() || !report.start_over() {
                    return Ok(());
                }
                format!("{} could not go on from it", runner.kind)
            }
            Err(error) => error.to_string(),
        };
        report.log_line(&format!(
            "[the earlier session cannot be resumed, so a new one gets the whole task: {cause}]"
        ));
    }
    run(vendor, launch(call, None)?, spawner, cell, call, stop, report).await
}

/// Runs the CLI once, and keeps its session.
async fn run(
    vendor: &dyn Vendor,
    (mut launch, mut reader): (Launch<'_>, Box<dyn Reader>),
    spawner: &Spawner,
    cell: &Cell,
    call: &Call<'_>,
    stop: &CancellationToken,
    report: &mut Report<'_>,
) -> Result<(), Error> {
    launch.args(&call.runner.args);
    launch.program.argv.append(&mut launch.last_args);
    launch.wait_for_refreshes(stop).await?;
    let mut process = spawner.spawn(cell, std::mem::take(&mut launch.program))?;
    if let Some(argument) = reader.interruptible_by() {
        process.allow_interrupt(argument);
    }

    let mut streams = Streams::default();
    let read = |input: Input, report: &mut Report| {
        if matches!(input, Input::Poll) {
            // What goes wrong here is tried again, and reported, once the CLI has ended.
            launch.sync_logins().or_log("sync a login");
        }
        streams.read(input, reader.as_mut(), report);
    };
    let exit = drive(process, stop, report, read).await;
    launch.return_logins(report);
    if let Some(exit) = exit {
        reader.exited(&exit, report);
        if exit.code != 0 || !reader.is_complete() {
            report.fail(exit.failure(call.runner.kind.as_str(), report));
        }
    }
    report.advise_if_signed_out(vendor.info().how_to_sign_in);
    // A session in which the model never answered may lack the prompt.
    if let Some(session) = call.session.filter(|_| report.is_under_way())
        && let Some(written) = reader.session()
        && let Err(error) =
            written.keep(call.runner.kind, &launch.history, launch.earlier.as_ref(), &session.keep_in)
    {
        report.log_line(&format!("warning: a reply cannot resume this session: {error}"));
    }
    Ok(())
}

/// Plays back recorded stdout. Stderr needs no playback, since lines that are not events are read alike from both.
#[cfg(feature = "playback")]
pub(super) fn play(
    vendor: &dyn Vendor,
    spawner: &Spawner,
    cell: &Cell,
    call: &Call,
    pieces: &[&[u8]],
    report: &mut Report,
) -> Result<(), Error> {
    let mut launch = Launch::new(spawner, cell, call.runner, Default::default())?;
    vendor.prepare(&mut launch)?;
    let mut reader = vendor.start(&mut launch, call, &Access::new(call, None))?;
    let mut streams = Streams::default();
    let inputs = pieces.iter().map(|piece| Input::Stdout(piece)).chain([Input::End]);
    inputs.for_each(|input| streams.read(input, reader.as_mut(), report));
    reader.exited(&Exit { code: 0, stderr: String::new() }, report);
    Ok(())
}

#[derive(Default)]
struct Streams {
    stdout: Lines,
    stderr: Lines,
    side_files: SideFiles,
}

impl Streams {
    fn read(&mut self, input: Input, reader: &mut dyn Reader, report: &mut Report) {
        let lines = match input {
            Input::Stdout(bytes) => self.stdout.push(bytes),
            Input::Stderr(bytes) => self.stderr.push(bytes),
            Input::Poll => {
                reader.poll(report);
                Vec::new()
            }
            Input::End => self.stdout.finish().into_iter().chain(self.stderr.finish()).collect(),
        };
        for line in lines {
            match line {
                Line::Text(line) if line.starts_with('{') && !matches!(input, Input::Stderr(_)) => {
                    reader.event(&line, report);
                }
                Line::Text(line) => reader.remark(&line, report),
                Line::Overlong => report.log_line("[an overlong line was left out]"),
            }
        }
        if matches!(input, Input::Poll | Input::End) {
            for path in reader.side_files() {
                self.side_files.follow(path, report, |line, report| reader.side_line(line, report));
            }
        }
    }
}

pub(super) async fn sign_in(
    vendor: &dyn Vendor,
    spawner: &Spawner,
    cell: &Cell,
    runner: &Runner,
    choice: Choice,
) -> SignIn {
    let (login, signed_out) = (choice.identity.login, SignIn::No(vendor.info().how_to_sign_in.into()));
    match choice.login_check {
        LoginCheck::Named => login.map_or(SignIn::Unknown, SignIn::Yes),
        LoginCheck::SignedOut => signed_out,
        // The output may hold a part of a key, so it is not passed on.
        LoginCheck::Ask(args) => {
            match probe::run(spawner, cell, runner, args).await.or_log("ask for a login") {
                Some((0, _)) => SignIn::Yes(login.unwrap_or_else(|| "its stored login".into())),
                Some((1, output)) if output.to_lowercase().contains("logged") => signed_out,
                _ => SignIn::Unknown,
            }
        }
    }
}

/// The arguments by which the vendors' tools name what they work on.
#[derive(Default, Deserialize)]
struct ToolInput {
    command: Option<String>,
    #[serde(alias = "filePath", alias = "notebook_path")]
    file_path: Option<String>,
    pattern: Option<String>,
    #[serde(alias = "dir_path")]
    path: Option<String>,
    url: Option<String>,
    query: Option<String>,
    description: Option<String>,
}

impl ToolInput {
    /// The command, path or pattern that a tool call works on, with paths relative to `dir`.
    fn subject(input: serde_json::Value, dir: &Path) -> String {
        let input = Self::deserialize(input).unwrap_or_default();
        let named = [
            input.command,
            input.file_path,
            input.pattern,
            input.path,
            input.url,
            input.query,
            input.description,
        ];
        relative(&named.into_iter().flatten().next().unwrap_or_default(), dir)
    }
}

pub(super) fn relative(text: &str, dir: &Path) -> String {
    text.replace(&format!("{}/", dir.display()), "")
}

#[cfg(test)]
mod choice_tests;
#[cfg(test)]
mod tests;
