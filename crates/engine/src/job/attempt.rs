//! One attempt: a workspace, the agent, saving its work, and then the verdict of the checks.

use callboard_core::attempt::Artifact;
use callboard_core::runner::Purpose;
use callboard_core::{Attempt, Check, Outcome, Permissions, RunnerKind, Task, Usage};
use callboard_roster::system_prompt;
use callboard_runners::adapters::{self, Call, Failure, McpServer};
use callboard_runners::process::Cell;
use callboard_runners::workspace::files;

use super::line::Line;
use super::meter::Log;
use super::verify::Entry;
use super::{Halt, Job};
use crate::Error;
use crate::lineup::Contender;

impl Job<'_> {
    /// Gives `attempt` its outcome. `earlier` are the lane's attempts so far.
    pub(super) async fn attempt(
        &self,
        attempt: &mut Attempt,
        contender: &Contender,
        earlier: &[Attempt],
    ) -> Result<(), Error> {
        let (repo, files, halt) =
            (&self.engine().project.repo, self.desk.files(attempt.number), self.halt.child());
        let checkout = self.workspace(attempt.number, &halt).await?;
        let (failed_setup, cell) = (checkout.failed_set_up().cloned(), checkout.cell);
        if let Some((outcome, detail)) = halt.reason() {
            (attempt.usage, attempt.bystander) = (Usage::FREE, outcome == Outcome::CostExceeded);
            attempt.end(outcome, detail);
            return Ok(());
        }
        if let Some(result) = failed_setup {
            (attempt.usage, attempt.runner_unusable) = (Usage::FREE, true);
            attempt.end(Outcome::RunnerError, "set-up failed in its workspace");
            attempt.checks.push(result);
            return Ok(());
        }
        if self.spec.setup.is_some() {
            repo.mark_prepared(&cell).await?;
        }

        files::replace(&files.unsaved(), contender.can_edit.to_string().as_bytes())?;
        let mut log = Log::new(attempt.number);
        let failure = self.call_agent(attempt, contender, earlier, &cell, &halt, &mut log).await?;
        // The disk is looked at first, since a failure on a full one says nothing of the agent.
        let room = self.engine().project.check_space();
        cell.free_private_folders().await?;
        if failure.is_some() {
            room?;
        }
        let stopped = halt.reason();
        let overspent = halt.is_own() || matches!(failure, Some(Failure::OverBudget(_)));
        let all = match Box::pin(repo.capture(&cell, &self.spec.base)).await {
            Ok(all) => all,
            // Without the task's folder, or room in it, no other attempt can go on either.
            Err(error) if error.is_disk_full() || !files.unsaved().exists() => return Err(error.into()),
            Err(error) => {
                let remark = self.desk.keep_unreadable(attempt.number, &cell, &error)?;
                let (outcome, _) = stopped.unwrap_or((Outcome::RunnerError, String::new()));
                attempt.end(outcome, remark);
                log.close(self.desk).await?;
                return Ok(files::remove_tree(cell.root.clone()).await?);
            }
        };
        let work =
            self.desk.save(attempt, self.spec, &all, &self.protection.for_agent(contender.can_edit)).await?;

        let retries =
            earlier.iter().filter(|other| other.entrant == attempt.entrant && other.counts()).count() as u32;
        let judging = async {
            match (stopped, failure) {
                (Some((outcome, detail)), _) => attempt.end(outcome, detail),
                (None, Some(failure)) => self.note_failure(attempt, failure).await?,
                (None, None) => {
                    self.judge(
                        attempt,
                        Entry { work: &work, can_edit: contender.can_edit, retries },
                        &mut log,
                    )
                    .await?
                }
            }
            attempt.bystander = attempt.outcome == Some(Outcome::CostExceeded) && !overspent;
            log.close(self.desk).await
        };
        let (judged, removed) = tokio::join!(judging, files::remove_tree(cell.root.clone()));
        judged.and(removed.map_err(Error::from))
    }

    async fn call_agent(
        &self,
        attempt: &mut Attempt,
        contender: &Contender,
        earlier: &[Attempt],
        cell: &Cell,
        halt: &Halt,
        log: &mut Log,
    ) -> Result<Option<Failure>, Error> {
        if let Some(guest) = &self.desk.watch.guest {
            let prompt = self.work_prompt(contender, RunnerKind::Command, earlier).await?;
            return self.hand_over(guest, attempt, prompt, cell, halt).await.map(|()| None);
        }
        let entrant = &contender.entrant;
        let (agent, runner) =
            (self.engine().roster()?.get(entrant.agent.as_str())?, self.engine().runner(&entrant.runner)?);
        let write = agent.permissions.write && self.spec.purpose == Purpose::Work;
        let permissions = Permissions { write, ..agent.permissions.clone() };
        for gap in adapters::unenforced(runner, &permissions, self.spawner.sandbox.is_some()) {
            self.warn_once(format!("{entrant} cannot be held to: {gap}")).await?;
        }
        let network_off = self.spawner.sandbox.as_ref().is_some_and(|sandbox| !sandbox.network);
        let calls_a_model = RunnerKind::VENDORS.contains(&runner.kind) || runner.kind == RunnerKind::Acp;
        if network_off && calls_a_model && runner.kind != RunnerKind::Codex {
            let kind = runner.kind;
            self.warn_once(format!("{kind} needs the network for its model, so its shell can reach it too"))
                .await?;
        }
        let check_commands: Vec<String> =
            self.spec.checks.iter().filter_map(Check::command).map(String::from).collect();
        let system = system_prompt(agent);
        let line = match runner.kind {
            // Nothing of theirs runs here.
            RunnerKind::Openai | RunnerKind::A2a => Line::default(),
            _ => self.open_line().await?,
        };
        let (mut runner, mut cell) = (runner.clone(), cell.clone());
        runner.env.extend(line.env.clone());
        cell.read.extend(line.paths.clone());
        let call = Call {
            runner: &runner,
            agent: &agent.id,
            purpose: self.spec.purpose,
            prompt: &self.work_prompt(contender, runner.kind, earlier).await?,
            system: system.as_deref(),
            permissions: &permissions,
            check_commands: &check_commands,
            max_cost: self.budget_left(),
            answer_file: &self.desk.files(attempt.number).answer(),
            mcp: line.mcp.as_ref().filter(|_| McpServer::is_allowed(&agent.permissions)),
        };
        let (reply, seconds) =
            self.metered(attempt, &cell, call, self.spec.limits.timeout, halt, log).await?;
        (attempt.usage, attempt.seconds) = (reply.usage, seconds);
        Ok(reply.failure)
    }

    async fn note_failure(&self, attempt: &mut Attempt, failure: Failure) -> Result<(), Error> {
        attempt.runner_unusable = matches!(failure, Failure::SignedOut(_) | Failure::Unusable(_));
        match failure {
            Failure::RateLimited { reset, message } => {
                self.engine().hold(&attempt.entrant.runner, reset, &message).await?;
                attempt.end(Outcome::RateLimited, message);
            }
            Failure::OverBudget(message) => {
                self.halt.raise(Outcome::CostExceeded, &message);
                attempt.end(Outcome::CostExceeded, message);
            }
            Failure::SignedOut(message) => {
                attempt.end(Outcome::RunnerError, format!("signed out: {message}"))
            }
            Failure::Unusable(message) | Failure::Crashed(message) => {
                attempt.end(Outcome::RunnerError, message)
            }
        }
        Ok(())
    }

    /// Judges the stored work of attempt `number` anew, under the task's present protection and checks.
    pub(super) async fn verify_again(&self, task: &Task, number: u32) -> Result<String, Error> {
        let original = task
            .attempt(number)
            .ok_or(callboard_store::Error::NoSuchAttempt { task: task.id.clone(), number })?;
        // Work that has been verified again still belongs to the attempt that made it.
        let maker = original.reverifies.and_then(|number| task.attempt(number)).unwrap_or(original);
        let tried_before = |other: &&Attempt| {
            (&other.entrant, other.round) == (&maker.entrant, maker.round) && other.number < maker.number
        };
        let retries = task.attempts.iter().filter(tried_before).filter(|other| other.counts()).count() as u32;
        let why = format!("the work of attempt {number}, verified again");
        let mut attempt = self.begin(original.entrant.clone(), why, Some(maker.number)).await?;
        attempt.usage = Usage::FREE;

        let files = self.desk.files(attempt.number);
        std::fs::create_dir_all(&files.0).map_err(Error::io("create", &files.0))?;
        self.engine().read(&task.id, number, Artifact::Answer).await?.copy_to(&files.answer()).await?;
        let all = self.desk.stored_tree(task, number, &[Artifact::Patch, Artifact::LeftOut]).await?;
        let can_edit = !original.edited_in_vain();
        let work =
            self.desk.save(&mut attempt, self.spec, &all, &self.protection.for_agent(can_edit)).await?;

        // Work with no edits gets as far as these outcomes only if its answer is taken for the work.
        let only_answered = maker.changes.is_empty()
            && maker.left_out.is_empty()
            && maker.outcome.is_some_and(|outcome| outcome.delivers() || outcome == Outcome::CheckFailed);
        let (entry, mut log) =
            (Entry { work: &work, can_edit: can_edit && !only_answered, retries }, Log::new(attempt.number));
        self.judge(&mut attempt, entry, &mut log).await?;
        log.close(self.desk).await?;
        self.finish(&attempt).await?;
        Ok(attempt.detail.unwrap_or_default())
    }
}
