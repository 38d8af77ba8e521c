use callboard_core::team::Saying;
use callboard_engine::Engine;
use clap::Args;
use serde_json::json;

use crate::commands::Ended;
use crate::failure::Exit;
use crate::flags::task_text;
use crate::progress::Progress;
use crate::render;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Say {
    /// The team's id, the start of it, or `last`
    id: String,
    /// The message. `-` reads it from stdin
    text: String,
    /// Speak as your twin. The chair then leaves what you have answered alone
    #[arg(long)]
    twin: bool,
    /// Leave the replies for `team resume`
    #[arg(long)]
    no_wait: bool,
}

impl Say {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let (mut team, board) = (engine.team(&self.id).await?, engine.board().await?);
        let saying = Saying { text: task_text(Some(self.text), None)?, twin: self.twin };
        let said = board.say(&team.id, &saying).await?;
        said.refusals.iter().for_each(|refusal| terminal.warn(refusal));
        if let Some(stranger) = team.charter.stranger(&saying.text, &team.owner) {
            terminal.warn(&stranger.with_hint());
        }

        // If the message comes from an agent at work, the process that runs its team makes the replies.
        let mut interrupted = false;
        if self.no_wait || said.message.task.is_some() {
            team = board.team(team.id.as_str()).await?;
        } else {
            let watch = Progress::of_one(terminal).without_thread().watch()?;
            team = engine.take_turns(&team.id, &watch).await?;
            interrupted = watch.stop.is_cancelled();
        }
        let replies = render::team::messages_after(engine, &team, said.message.number).await?;
        let mut value = json!(said);
        (value["replies"], value["turns"]) = (json!(replies), json!(team.turns));
        terminal.print(&value, || {
            let sent = format!("Sent as message {}.\n", said.message.number);
            render::sections([sent, render::team::thread(&replies), render::team::owed(engine, &team)])
        })?;
        Ok(match said.refusals.is_empty() {
            _ if interrupted => Exit::Interrupted,
            true => Exit::Success,
            false => Exit::NotAchieved,
        })
    }
}
