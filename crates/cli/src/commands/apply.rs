use callboard_core::{Outcome, Problem};
use callboard_engine::{Applied, Engine, Error};
use clap::Args;

use super::Ended;
use crate::flags::TaskId;
use crate::progress::with_progress;
use crate::render;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Apply {
    #[command(flatten)]
    task: TaskId,
    /// Apply this attempt's patch instead, even if it did not pass
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
}

impl Apply {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let task = engine.task(&self.task.id).await?;
        let apply = async |watch: &_| engine.apply_unless_stopped(&task, self.attempt, watch).await;
        let ((task, applied), _) = with_progress(terminal, apply).await?;
        let attempt = callboard_engine::attempt_meant(&task, self.attempt)?;
        let text = match applied {
            Applied::Written => format!(
                "Applied to your files; nothing is staged or committed.\n{}",
                render::attempt::changes(&attempt.changes)
            ),
            Applied::AlreadyThere if attempt.changes.is_empty() => {
                "Accepted. The result is an answer, so no file changed.".into()
            }
            Applied::AlreadyThere => "Your files have these changes already.".into(),
            Applied::Conflicts(paths) => {
                let message = format!(
                    "nothing was applied, as the patch conflicts with your files as they are now:\n{}",
                    paths.join("\n")
                );
                let merge = task
                    .branch
                    .as_ref()
                    .filter(|_| self.attempt.is_none() && engine.project().branches_kept_at().is_none());
                let hint = match merge {
                    Some(branch) => format!(
                        "commit or move what you have there and resolve it with `git cherry-pick {branch}`, or run the task again"
                    ),
                    None => "undo your edits to those files, or run the task again".into(),
                };
                return Err(Error::Refused(Problem::new(message).hint(hint)).into());
            }
        };
        if attempt.outcome != Some(Outcome::Passed) && task.winning_attempt != Some(attempt.number) {
            terminal.warn(&format!("attempt {} did not pass", attempt.number));
        }
        for folder in engine.folders_with_edits(&task).await {
            let verify = terminal.command(&format!("verify {}", task.id));
            terminal
                .warn(&format!("this lacks your edits in {}; `{verify}` takes them in", folder.display()));
        }
        terminal.finish(&task, || text)
    }
}
