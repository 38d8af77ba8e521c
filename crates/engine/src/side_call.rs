//! One question to a runner, outside any attempt: with no tools, in an empty folder, and with a receipt.

use std::path::{Path, PathBuf};
use std::time::Instant;

use callboard_core::attempt::Receipt;
use callboard_core::runner::Purpose;
use callboard_core::{Entrant, Permissions, Runner, Span, TaskId, Usd};
use callboard_runners::adapters::{self, Call, Failure, Update};
use callboard_runners::awake::Stopwatch;
use callboard_runners::process::Cell;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;

use crate::{Engine, Error};

pub(crate) struct SideCall<'a> {
    /// What the runner sees as `CALLBOARD_TASK`.
    pub task: TaskId,
    pub entrant: Entrant,
    pub purpose: Purpose,
    pub prompt: &'a str,
    pub timeout: Span,
    pub max_cost: Usd,
    /// The most that is read of the reply.
    pub reply_bytes: u64,
}

pub(crate) struct Said {
    /// The reply, or why there is none.
    pub text: Result<String, String>,
    pub receipt: Receipt,
}

impl Engine {
    /// An empty cell that lasts as long as the folder, and `runner` as it can start there.
    pub(crate) fn aside(&self, task: TaskId, runner: &Runner) -> Result<(TempDir, Cell, Runner), Error> {
        let work = &self.project.work;
        let folder = std::fs::create_dir_all(work)
            .and_then(|()| tempfile::tempdir_in(work))
            .map_err(Error::io("write in", work))?;
        let (cell, runner) = self.empty_cell(task, folder.path(), runner)?;
        Ok((folder, cell, runner))
    }

    /// An empty cell in `folder`, and `runner` as it can start there: the project's files that its command names
    /// are lent to it, read-only.
    pub(crate) fn empty_cell(
        &self,
        task: TaskId,
        folder: &Path,
        runner: &Runner,
    ) -> Result<(Cell, Runner), Error> {
        let (mut cell, mut runner) = (Cell::create(task, folder.join("cell"), "")?, runner.clone());
        let is_on_path = runner.command.first().is_some_and(|program| !program.contains('/'));
        for word in runner.command.iter_mut().skip(is_on_path.into()).chain(&mut runner.args) {
            let file: PathBuf = self.project.dir.join(&word).components().collect();
            if Path::new(word).is_relative() && file.is_file() {
                *word = file.display().to_string();
                cell.read.push(file);
            }
        }
        Ok((cell, runner))
    }

    /// Returns once every process of the call is gone. A runner that is rate-limited is put on hold.
    pub(crate) async fn side_call(
        &self,
        side: SideCall<'_>,
        stop: &CancellationToken,
    ) -> Result<Said, Error> {
        let SideCall { task, entrant, purpose, prompt, timeout, max_cost, reply_bytes } = side;
        let (folder, cell, runner) = self.aside(task, self.runner(&entrant.runner)?)?;
        let reply_file = folder.path().join("reply");
        let call = Call {
            runner: &runner,
            agent: &entrant.agent,
            purpose,
            prompt,
            system: None,
            permissions: &Permissions::no_tools(),
            check_commands: &[],
            max_cost,
            answer_file: &reply_file,
            mcp: None,
        };
        let (spawner, started, stop) =
            (&self.confinement().await?.spawner, Instant::now(), stop.child_token());
        let timer = async {
            Stopwatch::start().reach(timeout.duration()).await;
            stop.cancel();
            std::future::pending().await
        };
        let mut overspent = false;
        let mut on_update = |update| {
            if matches!(update, Update::Usage(used) if used.cost_usd > Some(max_cost)) {
                overspent = true;
                stop.cancel();
            }
        };
        let reply = tokio::select! {
            reply = adapters::call(spawner, &cell, call, &stop, &mut on_update) => reply?,
            never = timer => never,
        };

        let mut said = Vec::new();
        let read = async {
            tokio::fs::File::open(&reply_file).await?.take(reply_bytes).read_to_end(&mut said).await
        };
        read.await.map_err(Error::io("read", &reply_file))?;
        let said = String::from_utf8_lossy(&said);
        if let Some(Failure::RateLimited { reset, message }) = &reply.failure {
            self.hold(&entrant.runner, *reset, message).await?;
        }
        let text = match &reply.failure {
            _ if overspent => Err(format!("it spent more than {max_cost}")),
            _ if stop.is_cancelled() => Err(format!("no answer in {timeout}")),
            Some(failure) => Err(failure.message().to_owned()),
            None if said.trim().is_empty() => Err("an empty reply".to_owned()),
            None => Ok(said.into_owned()),
        };
        Ok(Said {
            text,
            receipt: Receipt { entrant, seconds: started.elapsed().as_secs_f64(), usage: reply.usage },
        })
    }
}
