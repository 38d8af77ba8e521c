use callboard_core::task::Kind;
use callboard_core::{Event, Status, Task};
use callboard_engine::{Engine, Error, Request, Watch};
use clap::Args;

use super::{Ended, plan};
use crate::failure::Exit;
use crate::flags::TaskFlags;
use crate::progress::with_progress;
use crate::render;
use crate::render::next::Viewpoint;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Run {
    /// Give the task to this agent instead of routing it
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Use this model, as its vendor spells it, or as RUNNER:MODEL
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    #[command(flatten)]
    task: TaskFlags,
}

impl Run {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let dry_run = self.task.dry_run;
        let mut request = self.task.request(engine)?;
        if let Some(model) = &self.model {
            request.runner =
                Some(engine.runner_with_model(model, request.runner.as_ref(), self.agent.as_deref())?);
        }
        request.agent = self.agent;
        start(engine, terminal, request, dry_run).await
    }
}

pub async fn start(engine: &Engine, terminal: &Terminal, request: Request, dry_run: bool) -> Ended {
    if dry_run {
        return preview(engine, terminal, request).await;
    }
    follow(engine, terminal, async |watch| engine.run(request, watch).await).await
}

/// Shows the progress of `work`, and then its task. A task that is still open by then has been declined.
pub async fn follow(
    engine: &Engine,
    terminal: &Terminal,
    work: impl AsyncFnOnce(&Watch) -> Result<Task, Error>,
) -> Ended {
    follow_to(Awaited::Result, engine, terminal, work).await
}

/// What a command has achieved when it exits with 0.
#[derive(PartialEq)]
pub enum Awaited {
    Result,
    /// For a task that is sent back. A posted one only has to be on the board again.
    ResultOrPosting,
    /// For a task that is verified again. An earlier result that still stands is not enough.
    NewVerdict,
}

pub async fn follow_to(
    awaited: Awaited,
    engine: &Engine,
    terminal: &Terminal,
    work: impl AsyncFnOnce(&Watch) -> Result<Task, Error>,
) -> Ended {
    let (task, interrupted) = with_progress(terminal, work).await?;
    terminal.line("");
    let printed = if task.kind() == Kind::Plan {
        plan::print_task(engine, terminal, &task).await
    } else {
        let viewpoint = Viewpoint::of(engine, &task).await;
        terminal.finish(&task, || render::task::summary_from(&viewpoint, engine, terminal, &task))
    };
    match task.status {
        _ if awaited == Awaited::NewVerdict && task.has_earlier_result() => {
            Ok(if interrupted { Exit::Interrupted } else { Exit::NotAchieved })
        }
        status if status.is_success() => printed,
        Status::Cancelled | Status::Open | Status::Running if interrupted => Ok(Exit::Interrupted),
        Status::Open | Status::Running if awaited == Awaited::ResultOrPosting => printed,
        _ => Ok(Exit::NotAchieved),
    }
}

async fn preview(engine: &Engine, terminal: &Terminal, request: Request) -> Ended {
    let prepared = engine.prepare(request).await?;
    for note in &prepared.notes {
        match note {
            Event::Notice { text } => terminal.note(text),
            Event::Warning { text } => terminal.warn(text),
            _ => {}
        }
    }
    let preview = engine.preview(&prepared).await?;
    terminal.finish(&preview, || render::preview::preview(&preview, prepared.spec.race.is_some()))
}
