//! Calling a runner, whatever its kind: a prompt goes in; updates, an answer and a receipt come out.

mod a2a;
mod access;
mod acp;
mod attached;
mod command;
mod detect;
mod discover;
mod drive;
mod failure;
pub(crate) mod http;
mod identity;
mod lines;
pub(crate) mod logins;
mod mcp;
mod meter;
mod openai;
#[cfg(feature = "playback")]
mod playback;
mod presets;
mod probe;
mod report;
mod reset;
mod side_files;
mod vendors;

use std::path::{Path, PathBuf};

use callboard_core::runner::Purpose;
use callboard_core::{AgentId, Permissions, Runner, RunnerKind, Usage, Usd};
use tokio_util::sync::CancellationToken;

pub use self::a2a::{Card, fetch_card};
pub use self::attached::Attached;
pub use self::detect::detect;
pub use self::discover::{SignIn, missing, sign_in, unenforced};
pub use self::failure::Failure;
pub use self::identity::identity;
pub use self::mcp::McpServer;
#[cfg(feature = "playback")]
pub use self::playback::play;
pub use self::probe::{login_doubt, probe_version, tested_version, untested, version_in};
use self::report::Report;
use self::vendors::Vendor;
use crate::Error;
use crate::process::{Cell, Spawner};

/// One request to a runner.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub runner: &'a Runner,
    pub agent: &'a AgentId,
    pub purpose: Purpose,
    pub prompt: &'a str,
    pub system: Option<&'a str>,
    pub permissions: &'a Permissions,
    /// What the agent may run even where its shell is guarded.
    pub check_commands: &'a [String],
    /// What is left of the task's budget, for a CLI that has a cap of its own.
    pub max_cost: Usd,
    /// Gets the final answer. It is empty if there is none.
    pub answer_file: &'a Path,
    /// To be given to the agent, with its tools allowed.
    pub mcp: Option<&'a McpServer>,
    /// The files that the prompt names as attachments. The cell's programs can read them.
    pub attachments: &'a [Attached],
    /// Without it, no session is kept or resumed.
    pub session: Option<&'a Session>,
}

/// What becomes of the session of a runner that [`can_resume`].
#[derive(Clone, Debug)]
pub struct Session {
    /// The folder that gets this call's session.
    pub keep_in: PathBuf,
    pub earlier: Option<EarlierSession>,
}

/// A kept session to go on from, which stays as it is. If it cannot be resumed, the call's own prompt starts a new one.
#[derive(Clone, Debug)]
pub struct EarlierSession {
    pub folder: PathBuf,
    /// What is new since that session. It takes the place of the call's prompt, as these do of its attachments.
    pub prompt: String,
    pub attachments: Vec<Attached>,
}

/// Whether a runner of this kind can go on from the session of an earlier call.
pub fn can_resume(kind: RunnerKind) -> bool {
    matches!(Adapter::of(kind), Adapter::Vendor(vendor) if vendor.info().resumes)
}

impl Call<'_> {
    /// Whether there is a user who can answer a question.
    fn may_ask(&self) -> bool {
        matches!(self.purpose, Purpose::Work | Purpose::Ask)
    }

    /// The input of a program that takes no separate system prompt.
    fn whole_prompt(&self) -> Vec<u8> {
        self.system.into_iter().chain([self.prompt]).collect::<Vec<_>>().join("\n\n").into_bytes()
    }
}

/// What a runner reports during a call. Any update also shows that it is still alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Update {
    /// What the agent is doing, in one short line.
    Step(String),
    /// Text for the attempt's log.
    Log(Vec<u8>),
    /// The running total.
    Usage(Usage),
    /// The agent has asked the user this, in its program's own way.
    Question(String),
    /// Output that says nothing else.
    Alive,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub usage: Usage,
    /// `None` also for a call that was stopped, since the caller knows why it stopped it.
    pub failure: Option<Failure>,
}

/// How each kind of runner is reached.
enum Adapter {
    Vendor(&'static dyn Vendor),
    Acp,
    A2a,
    Command,
    Openai,
}

impl Adapter {
    fn of(kind: RunnerKind) -> Self {
        match kind {
            RunnerKind::Claude => Self::Vendor(&vendors::Claude),
            RunnerKind::Codex => Self::Vendor(&vendors::Codex),
            RunnerKind::Gemini => Self::Vendor(&vendors::Gemini),
            RunnerKind::Opencode => Self::Vendor(&vendors::Opencode),
            RunnerKind::Acp => Self::Acp,
            RunnerKind::A2a => Self::A2a,
            RunnerKind::Openai => Self::Openai,
            RunnerKind::Command => Self::Command,
        }
    }
}

/// Runs `call` until it ends or `stop` is cancelled, and returns once all of its processes are gone.
///
/// The caller enforces time and budgets, from the updates.
pub async fn call(
    spawner: &Spawner,
    cell: &Cell,
    call: Call<'_>,
    stop: &CancellationToken,
    on_update: &mut (dyn FnMut(Update) + Send),
) -> Result<Reply, Error> {
    let choice = identity::choose(&spawner.env, call.runner, &spawner.project);
    let call = Call { runner: &choice.apply_to(call.runner), ..call };
    let env = spawner.env.with(&call.runner.env);
    let mut report = Report::new(&call, spawner, on_update)?;
    report.hide(&choice.secrets);
    report.count(|meter| meter.billing = choice.identity.billing);
    if let Some(problem) =
        discover::missing_program_or_key(&spawner.env, call.runner, &cell.dir).or(choice.refusal)
    {
        let words: Vec<String> = [problem.message].into_iter().chain(problem.hint).collect();
        report.give_up(Failure::Unusable(words.join("; ")));
    } else if !stop.is_cancelled() {
        match Adapter::of(call.runner.kind) {
            Adapter::Vendor(vendor) => {
                Box::pin(vendors::call(vendor, spawner, cell, &call, stop, &mut report)).await?
            }
            Adapter::Acp => Box::pin(acp::call(spawner, cell, &call, stop, &mut report)).await?,
            Adapter::A2a => Box::pin(a2a::call(spawner, cell, &call, stop, &mut report)).await?,
            Adapter::Command => command::call(spawner, cell, &call, stop, &mut report).await?,
            Adapter::Openai => openai::call(&env, &call, stop, &mut report).await?,
        }
    }
    report.finish()
}
