use callboard_core::board::{Stance, StanceKind};
use callboard_core::text::headline;
use callboard_core::{Problem, Status, Task};
use callboard_engine::{Engine, Error, Filter};
use clap::Args;

use super::Ended;
use crate::failure::Exit;
use crate::flags::TaskId;
use crate::render::{self, clean, table};
use crate::terminal::Terminal;

/// The most questions that are listed.
const QUESTIONS: u32 = 200;

pub async fn list(engine: &Engine, terminal: &Terminal) -> Ended {
    let board = engine.board().await?;
    let poster = Some(board.me().await?.name).filter(|_| engine.is_shared());
    let filter = Filter {
        status: Some(Status::NeedsAnswer),
        poster,
        undecided: true,
        limit: QUESTIONS,
        ..Filter::default()
    };
    let (requests, asking) = (board.inbox().await?, board.tasks(&filter).await?);
    terminal.finish(&[&requests[..], &asking].concat(), || {
        let questions = asking.iter().map(|task| {
            let reply = terminal.command(&format!("reply {} \"…\"", task.id));
            let question = render::thread::question(task, task.question().unwrap_or_default());
            format!("{}{question}Answer with `{reply}`.\n", render::task::heading(task))
        });
        let text = render::sections([for_approval(terminal, &requests)].into_iter().chain(questions));
        if text.is_empty() { "No task waits for your approval or your answer.".into() } else { text }
    })
}

fn for_approval(terminal: &Terminal, tasks: &[Task]) -> String {
    let Some(first) = tasks.first() else { return String::new() };
    let rows = tasks.iter().map(|task| {
        let to = task.ticket.as_ref().map(|ticket| {
            ticket.assignee.as_ref().map_or_else(|| ticket.to.clone().into(), ToString::to_string)
        });
        vec![
            task.id.to_string(),
            task.poster.to_string(),
            clean(&to.unwrap_or_default()),
            clean(&(headline(&task.spec.text, 60) + &additions(task))),
        ]
    });
    let [show, approve] = ["show", "approve"].map(|verb| terminal.command(&format!("{verb} {}", first.id)));
    format!(
        "{}\nRead one whole with `{show}`, then `{approve}` or `decline`.\n",
        table(&["id", "from", "for", "task"], rows)
    )
}

/// A line for each thing that the poster has added to the task's text, and that its agent will be told.
fn additions(task: &Task) -> String {
    let feedback = task.feedback().map(|(_, why)| format!("\nsent back: {}", headline(why, 200)));
    let replies = task.replies_of(task.round).map(|reply| format!("\nreply: {}", headline(&reply.text, 200)));
    feedback.chain(replies).collect()
}

#[derive(Debug, Args)]
pub struct Answer {
    #[command(flatten)]
    task: TaskId,
    /// A word for its poster
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
}

impl Answer {
    pub async fn execute(self, kind: StanceKind, engine: &Engine, terminal: &Terminal) -> Ended {
        let task = engine.task(&self.task.id).await?;
        // The poster may have added these since the user read the inbox.
        let added = clean(&additions(&task));
        if kind == StanceKind::Approved && !added.is_empty() && terminal.is_attended() {
            let question = format!("{} has added to the task:{added}\nApprove all of that?", task.poster);
            if !terminal.confirms(&question).await {
                return Ok(Exit::NotAchieved);
            }
            if engine.task(task.id.as_str()).await?.replies.len() != task.replies.len() {
                let problem = Problem::new("it was not approved, as another reply has come meanwhile");
                return Err(Error::Refused(problem.hint("run this again to read it")).into());
            }
        }
        let stance = Stance { kind, why: self.why };
        let task = engine.board().await?.take_stance(&task.id, "", &stance).await?;
        let said = match kind {
            StanceKind::Approved => {
                format!("Approved: your workers may take it.{}", clean(&additions(&task)))
            }
            _ if task.status == Status::Running => {
                "Declined from now on. If one of your workers has it already, stop that worker.".into()
            }
            _ => "Declined: your workers will not take it.".into(),
        };
        terminal.finish(&task, || format!("{said}\n{}", render::task::heading(&task)))
    }
}
