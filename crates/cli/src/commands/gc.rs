use callboard_core::Span;
use callboard_core::text::count;
use callboard_engine::Engine;
use clap::Args;

use super::Ended;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Gc {
    /// Tasks that ended longer ago lose their logs and can no longer be retried
    #[arg(long, value_name = "TIME", default_value = "30d")]
    older_than: Span,
}

impl Gc {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let collected = engine.gc(self.older_than).await?;
        for folder in &collected.kept_folders {
            terminal
                .note(&format!("{} stays, as it has edits that `verify` has not taken in", folder.display()));
        }
        terminal.finish(&collected, || {
            let mut removed: Vec<String> =
                collected.branches.iter().map(|branch| format!("the branch {branch}")).collect();
            removed.extend(
                (collected.logs > 0).then(|| format!("the logs of {}", count(collected.logs, "task"))),
            );
            removed.extend(collected.caches.then(|| "the warm caches".into()));
            if removed.is_empty() {
                "Nothing to remove.".into()
            } else {
                format!("Removed {}. Every patch is kept.", removed.join(", "))
            }
        })
    }
}
