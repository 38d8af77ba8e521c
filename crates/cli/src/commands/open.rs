use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;

use callboard_core::Problem;
use callboard_engine::Engine;
use clap::Args;

use super::Ended;
use crate::progress::with_progress;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Open {
    /// The task's id, the start of it, or `last` for your newest
    #[arg(default_value = "last")]
    id: String,
    /// Open this attempt's work [default: the result, or else the last attempt with a patch]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// What to start there [default: your shell; with --json or with no terminal, the path is printed]
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Open {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let task = engine.task(&self.id).await?;
        let (opened, _) =
            with_progress(terminal, async |watch| engine.open_folder(&task, self.attempt, watch).await)
                .await?;
        // It names the project, so that it also works in the folder.
        let verify =
            Terminal::new(terminal.json, Some(&engine.project().dir)).command(&format!("verify {}", task.id));
        let (program, args) = match self.command.split_first() {
            Some((program, args)) => (program.clone(), args),
            None if terminal.json || !io::stdin().is_terminal() => {
                return terminal.finish(&opened, || opened.path.display().to_string());
            }
            None => (std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into()), &[][..]),
        };
        terminal.note(&format!(
            "you are in {}, outside the sandbox\n`{verify}` takes in your edits",
            opened.path.display()
        ));
        engine.close().await;
        // The program takes this process's place, so the terminal, its signals and the exit code are its own.
        let error = Command::new(&program)
            .args(args)
            .current_dir(&opened.path)
            .env("PWD", &opened.path)
            .envs(&opened.env)
            .exec();
        Err(Problem::new(format!("cannot start {}: {error}", program.display())).into())
    }
}
