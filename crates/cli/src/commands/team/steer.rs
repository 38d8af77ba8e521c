//! The commands by which an owner steers a team: accept, rework, resume and cancel.

use std::num::NonZeroU64;

use callboard_core::Usd;
use callboard_core::limits::LimitOverrides;
use callboard_engine::{Allowance, Engine};
use clap::Args;

use super::{TeamId, follow};
use crate::commands::Ended;
use crate::commands::cancel::may_end_team;
use crate::failure::Exit;
use crate::render::team::View;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
#[command(next_help_heading = "Caps, which count what has been used so far")]
struct CapFlags {
    /// The most replies in the thread
    #[arg(long, value_name = "N")]
    replies: Option<u32>,
    /// The most tokens for the whole task
    #[arg(long, value_name = "N")]
    max_total_tokens: Option<NonZeroU64>,
    /// The most dollars for the whole task
    #[arg(long, value_name = "USD")]
    max_cost: Option<Usd>,
}

impl CapFlags {
    fn allowance(&self) -> Allowance {
        let &Self { replies, max_total_tokens, max_cost } = self;
        let mut allowance = Allowance::default();
        allowance.replies = replies;
        allowance.limits = LimitOverrides { max_total_tokens, max_cost, ..LimitOverrides::default() };
        allowance
    }
}

#[derive(Debug, Args)]
pub struct Rework {
    #[command(flatten)]
    team: TeamId,
    /// What is to change
    #[arg(long, value_name = "TEXT")]
    why: String,
    #[command(flatten)]
    caps: CapFlags,
}

impl Rework {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let team = self.team.find(engine).await?;
        follow(engine, terminal, async |watch| {
            engine.rework_team(&team, &self.why, self.caps.allowance(), watch).await
        })
        .await
    }
}

#[derive(Debug, Args)]
pub struct Resume {
    #[command(flatten)]
    team: TeamId,
    #[command(flatten)]
    caps: CapFlags,
}

impl Resume {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let team = self.team.find(engine).await?;
        follow(engine, terminal, async |watch| engine.resume_team(&team, self.caps.allowance(), watch).await)
            .await
    }
}

pub async fn accept(team: TeamId, engine: &Engine, terminal: &Terminal) -> Ended {
    let view = View::of(engine, engine.accept_team(&team.find(engine).await?).await?, 0).await?;
    if let Some(outcome) = view.shortfall() {
        terminal.warn(&format!(
            "you have accepted work that did not pass the task's checks: it ended as {outcome}"
        ));
    }
    let is_unpaid = view.team.contributions.iter().all(|own| own.bounty_usd.is_none());
    if is_unpaid && view.task.as_ref().is_some_and(|task| task.spec.bounty.is_some()) {
        terminal.warn("the bounty is not paid, as the task has no result that passed its checks");
    }
    view.print(engine, terminal)
}

pub async fn cancel(team: TeamId, engine: &Engine, terminal: &Terminal) -> Ended {
    let team = team.find(engine).await?;
    if !may_end_team(terminal, &team.goal).await {
        return Ok(Exit::NotAchieved);
    }
    let team = engine.cancel_team(&team).await?;
    View::of(engine, team, 0).await?.print(engine, terminal)
}
