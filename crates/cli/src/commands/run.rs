use callboard_core::runner::Purpose;
use callboard_core::task::Kind;
use callboard_core::{Attempt, Event, Status, Task};
use callboard_engine::{Artifact, Engine, Error, NewReply, Request, Watch};
use clap::Args;

use super::{Ended, plan};
use crate::failure::Exit;
use crate::flags::TaskFlags;
use crate::progress::with_progress;
use crate::render;
use crate::render::next::Viewpoint;
use crate::terminal::{Terminal, typed_line};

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
        let mut request = self.task.request(engine, terminal).await?;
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
    /// For a reply, which needs a new result unless it has to wait for a worker or for its agent.
    Reply,
}

pub async fn follow_to(
    awaited: Awaited,
    engine: &Engine,
    terminal: &Terminal,
    work: impl AsyncFnOnce(&Watch) -> Result<Task, Error>,
) -> Ended {
    let (mut task, mut interrupted) = with_progress(terminal, work).await?;
    while let Some(answer) = answer_at_terminal(terminal, &task, interrupted).await {
        (task, interrupted) =
            with_progress(terminal, async |watch| engine.reply(&task, answer, watch).await).await?;
    }
    terminal.line("");
    let printed = if task.kind() == Kind::Plan {
        plan::print_task(engine, terminal, &task).await
    } else if let Some(answer) = new_answer(&task).filter(|_| !terminal.json) {
        print_answer(engine, terminal, &task, answer).await
    } else {
        let viewpoint = Viewpoint::of(engine, &task).await;
        terminal.finish(&task, || render::task::summary_from(&viewpoint, engine, terminal, &task))
    };
    let wants_new_result = matches!(awaited, Awaited::NewVerdict | Awaited::Reply) || task.is_going_on();
    match task.status {
        _ if wants_new_result && task.has_earlier_result() => {
            Ok(if interrupted { Exit::Interrupted } else { Exit::NotAchieved })
        }
        status if status.is_success() => printed,
        Status::Cancelled | Status::Open | Status::Running if interrupted => Ok(Exit::Interrupted),
        Status::Open | Status::Running if matches!(awaited, Awaited::ResultOrPosting | Awaited::Reply) => {
            printed
        }
        _ => Ok(Exit::NotAchieved),
    }
}

/// Puts the agent's question to a user who is at the terminal. `None` if there is none, or they leave it for later.
async fn answer_at_terminal(terminal: &Terminal, task: &Task, interrupted: bool) -> Option<NewReply> {
    // A posted task goes back to a worker.
    let question = task.question().filter(|_| !interrupted && terminal.is_attended() && !task.is_posted())?;
    terminal.line(&format!(
        "\n{}Your answer, or Enter to leave it for later:",
        render::thread::question(task, question)
    ));
    let line = tokio::select! { line = typed_line() => line?, _ = tokio::signal::ctrl_c() => return None };
    (!line.trim().is_empty()).then(|| NewReply::new(line.trim()))
}

/// The attempt that has just answered a question of the user's.
fn new_answer(task: &Task) -> Option<&Attempt> {
    task.result().filter(|_| task.spec.purpose == Purpose::Ask && !task.has_earlier_result())
}

/// Only the answer goes to stdout, so that it can be piped.
async fn print_answer(engine: &Engine, terminal: &Terminal, task: &Task, answer: &Attempt) -> Ended {
    let text = engine.read(&task.id, answer.number, Artifact::Answer).await?.excerpt(usize::MAX).await?;
    terminal.print(&text, || render::clean(&text))?;
    let spent = [render::seconds(answer.seconds), render::usage(answer.usage)].join(", ");
    let reply = terminal.command(&format!("reply {} \"…\"", task.id));
    terminal.line(&format!("\nAnswered in {}. `{reply}` asks more.", spent.trim_end_matches([',', ' '])));
    Ok(Exit::Success)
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
