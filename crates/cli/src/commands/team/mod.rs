//! `callboard team`: agents at work on one goal.

mod deliverables;
mod list;
mod say;
mod show;
mod start;
mod state;
mod steer;

use callboard_core::team::{State, Team};
use callboard_engine::{Engine, Error, Watch};
use clap::{Args, Subcommand};

use super::Ended;
use crate::failure::Exit;
use crate::progress::with_progress;
use crate::render;
use crate::terminal::Terminal;

#[derive(Debug, Subcommand)]
pub enum TeamCommand {
    /// Have a chair plan a goal, and teammates carry it out
    Start(Box<start::Start>),
    /// List teams, newest first
    List(list::List),
    /// Show a team's steps, contributions, deliverables and latest messages
    Show(show::Show),
    /// Write to a team's thread; @NAME asks for a reply
    Say(say::Say),
    /// Accept a team's work, which pays its bounty
    Accept(TeamId),
    /// Send a team's work back with feedback
    Rework(steer::Rework),
    /// Carry on a team that was stopped, and have the replies made that wait
    Resume(steer::Resume),
    /// Stop a team for good
    Cancel(TeamId),
    /// Print or replace a team's shared state
    State(state::State),
    /// List or delete what teammates have handed in
    Deliverables(deliverables::Deliverables),
}

#[derive(Debug, Args)]
pub struct TeamId {
    /// The team's id, the start of it, or `last`
    #[arg(default_value = "last")]
    id: String,
}

impl TeamId {
    async fn find(&self, engine: &Engine) -> Result<Team, Error> {
        engine.team(&self.id).await
    }
}

impl TeamCommand {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        match self {
            Self::Start(command) => command.execute(engine, terminal).await,
            Self::List(command) => command.execute(engine, terminal).await,
            Self::Show(command) => command.execute(engine, terminal).await,
            Self::Say(command) => command.execute(engine, terminal).await,
            Self::Accept(team) => steer::accept(team, engine, terminal).await,
            Self::Rework(command) => command.execute(engine, terminal).await,
            Self::Resume(command) => command.execute(engine, terminal).await,
            Self::Cancel(team) => steer::cancel(team, engine, terminal).await,
            Self::State(command) => command.execute(engine, terminal).await,
            Self::Deliverables(command) => command.execute(engine, terminal).await,
        }
    }
}

/// Shows the progress of `work`, and then its team.
async fn follow(
    engine: &Engine,
    terminal: &Terminal,
    work: impl AsyncFnOnce(&Watch) -> Result<Team, Error>,
) -> Ended {
    let (team, interrupted) = with_progress(terminal, work).await?;
    terminal.line("");
    let view = render::team::View::of(engine, team, 0).await?;
    let printed = view.print(engine, terminal);
    let status = view.task.as_ref().map(|task| task.status);
    match status {
        _ if interrupted => Ok(Exit::Interrupted),
        Some(status) if status.is_finished() && !status.is_success() => Ok(Exit::NotAchieved),
        _ if view.team.state == State::Cancelled => Ok(Exit::NotAchieved),
        _ => printed,
    }
}
