use callboard_core::{Attempt, Outcome, Problem, Task};
use callboard_engine::{Applied, Commit, CommitRequest, Engine, Error, HookPolicy, attempt_meant};
use clap::Args;
use serde::Serialize;

use super::Ended;
use crate::failure::Failure;
use crate::flags::TaskId;
use crate::progress::{Progress, with_progress};
use crate::render::{self, clean};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Apply {
    #[command(flatten)]
    task: TaskId,
    /// Apply this attempt's patch instead, even if it did not pass
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Also commit it on the current branch, in your name and without your uncommitted work
    #[arg(long)]
    commit: bool,
    /// The commit's message [default: one in the repository's style]
    #[arg(short, long, value_name = "TEXT", requires = "commit")]
    message: Option<String>,
    /// Run your git hooks although the change edits them, or is for a stranger's task
    #[arg(long, requires = "commit")]
    trust_hooks: bool,
    /// Run none of your git hooks
    #[arg(long, requires = "commit", conflicts_with = "trust_hooks")]
    no_hooks: bool,
}

/// What `--commit --json` prints.
#[derive(Serialize)]
struct WithCommit<'a> {
    #[serde(flatten)]
    task: &'a Task,
    commit: &'a Option<Commit>,
}

const ACCEPTED: &str = "Accepted. The result is an answer, so no file changed.";

impl Apply {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let task = engine.task(&self.task.id).await?;
        if self.commit {
            return self.commit(engine, terminal, &task).await;
        }
        let instead = instead_of(&task, self.attempt);
        let apply = async |watch: &_| engine.apply_unless_stopped(&task, self.attempt, watch).await;
        let ((task, applied), _) = with_progress(terminal, apply).await?;
        let attempt = attempt_meant(&task, self.attempt)?;
        let is_result = task.winning_attempt == Some(attempt.number);
        let text = match applied {
            Applied::Written => format!(
                "Applied to your files; nothing is staged or committed.\n{instead}{}",
                render::attempt::changes(&attempt.changes)
            ),
            Applied::AlreadyThere if attempt.changes.is_empty() => ACCEPTED.into(),
            Applied::AlreadyThere if self.attempt.is_none() && !is_result => format!(
                "Your files have attempt {}, which you applied. To take the result instead, add `--attempt {}`.",
                attempt.number,
                task.winning_attempt.unwrap_or_default()
            ),
            Applied::AlreadyThere => "Your files have these changes already.".into(),
            Applied::Conflicts(paths) => {
                let message = format!(
                    "nothing was applied, as the patch conflicts with your files as they are now:\n{}",
                    paths.join("\n")
                );
                let branch = task
                    .branch
                    .as_ref()
                    .filter(|_| is_result && engine.project().branches_kept_at().is_none());
                let by_hand = branch.map_or("undo your edits to those files".into(), |branch| {
                    format!(
                        "commit or move what you have there and resolve it with `git cherry-pick {branch}`"
                    )
                });
                let hint = if task.can_be_rebased() {
                    let which = self.attempt.map(|number| format!(" --attempt {number}")).unwrap_or_default();
                    let reply = format!("reply {}{which} --rebase \"resolve the conflicts\"", task.id);
                    format!("{by_hand}, or have the agent do it: {}", terminal.command(&reply))
                } else {
                    format!("{by_hand}, or start it as a new task")
                };
                return Err(Error::Refused(Problem::new(message).hint(hint)).into());
            }
        };
        warn_of_gaps(engine, terminal, &task, attempt).await;
        terminal.finish(&task, || text)
    }

    async fn commit(self, engine: &Engine, terminal: &Terminal, task: &Task) -> Ended {
        let mut request = CommitRequest::default();
        (request.attempt, request.message) = (self.attempt, self.message);
        request.hooks = match (self.trust_hooks, self.no_hooks) {
            (true, _) => HookPolicy::Trusted,
            (_, true) => HookPolicy::Skipped,
            _ => HookPolicy::Guarded,
        };
        let instead = instead_of(task, self.attempt);
        let watch = Progress::of_one(terminal).without_id().without_live_lines().watch()?;
        let (task, commit) = match engine.commit(task, &request, &watch).await {
            Err(error) if watch.stop.is_cancelled() => return Err(Failure::Interrupted(error)),
            committed => committed?,
        };
        let attempt = attempt_meant(&task, self.attempt)?;
        let text = match &commit {
            Some(commit) => describe(terminal, &task, attempt, commit) + &instead,
            None if attempt.changes.is_empty() => ACCEPTED.into(),
            None => "Your branch has these changes already.".into(),
        };
        warn_of_gaps(engine, terminal, &task, attempt).await;
        terminal.finish(&WithCommit { task: &task, commit: &commit }, || text)
    }
}

/// A line that names the applied attempt which this one takes the place of, if there is one.
fn instead_of(task: &Task, number: Option<u32>) -> String {
    let replaced = attempt_meant(task, number).ok().and_then(|attempt| task.replaced_by(attempt));
    replaced.map_or_else(String::new, |it| {
        clean(&format!(
            "It takes the place of attempt {}, by {}, which you had applied.\n",
            it.number, it.entrant.agent
        ))
    })
}

/// Passes on what the hooks have said and done, and gives the text of the result.
fn describe(terminal: &Terminal, task: &Task, attempt: &Attempt, commit: &Commit) -> String {
    if !commit.hooks_said.trim().is_empty() {
        terminal.line(&clean(commit.hooks_said.trim_end()));
    }
    if !commit.changed_by_hooks.is_empty() {
        let files = commit.changed_by_hooks.join(", ");
        terminal.warn(&format!("your pre-commit hook has changed {files} since the checks ran"));
    }
    let checked = match commit.was_checked_again {
        true => Some("HEAD had moved, so it was merged and checked again.".to_owned()),
        false => task.branch_caveat().filter(|_| task.winning_attempt == Some(attempt.number)),
    };
    format!(
        "Committed {} on {}: {}\n{}{}",
        &commit.id[..7],
        clean(&commit.branch),
        clean(&commit.subject),
        render::indent(&checked.unwrap_or_default(), 2),
        render::attempt::changes(&commit.changes)
    )
}

async fn warn_of_gaps(engine: &Engine, terminal: &Terminal, task: &Task, attempt: &Attempt) {
    if attempt.outcome != Some(Outcome::Passed) && task.winning_attempt != Some(attempt.number) {
        terminal.warn(&format!("attempt {} did not pass", attempt.number));
    }
    for folder in engine.folders_with_edits(task).await {
        let verify = terminal.command(&format!("verify {}", task.id));
        terminal.warn(&format!("this lacks your edits in {}; `{verify}` takes them in", folder.display()));
    }
}
