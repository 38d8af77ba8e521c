//! A team's attempt: a spell of its work in place of one agent's, and then the same checks.

use std::time::{Duration, Instant};

use callboard_core::attempt::{Artifact, Verdict};
use callboard_core::plan::PlanRun;
use callboard_core::team::{Charter, Founding, Move, State, Team};
use callboard_core::text::excerpt;
use callboard_core::{Attempt, Event, Outcome, TaskId, Usage};
use futures_util::future::BoxFuture;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Job;
use super::meter::Log;
use super::verify::Entry;
use crate::Error;
use crate::lineage::Lineage;
use crate::team::{Crew, was_cut_short};

/// How often what the team has spent is put on its attempt.
const TICK: Duration = Duration::from_millis(250);

impl Job<'_> {
    /// Boxed, as it holds the loop that holds it.
    pub(super) fn team_attempt<'t>(
        &'t self,
        attempt: &'t mut Attempt,
        charter: &'t Charter,
    ) -> BoxFuture<'t, Result<(), Error>> {
        Box::pin(self.work_as_team(attempt, charter))
    }

    async fn work_as_team(&self, attempt: &mut Attempt, charter: &Charter) -> Result<(), Error> {
        let team = self.convene(attempt, charter).await?;
        attempt.team = Some(team.id.clone());
        let earlier = |other: &&Attempt| other.team == attempt.team && other.number < attempt.number;
        let counted: Usage = self.attempts().iter().filter(earlier).map(|other| other.usage).sum();
        self.desk.record(Event::WorkSaved { attempt: attempt.clone().into() }).await?;

        let (crew, started) =
            (Crew::gather(self.engine(), &team, self.spec, self.desk.watch).await?, Instant::now());
        let ended = CancellationToken::new();
        let working = async {
            let _ended = ended.drop_guard_ref();
            Box::pin(crew.work()).await
        };
        let stopping = ended.run_until_cancelled(async {
            self.halt.token.cancelled().await;
            crew.watch.stop.cancel();
        });
        let receipt = || (crew.budget.spent().saturating_sub(counted), started.elapsed().as_secs_f64());
        let accounting = async {
            let mut stored = Usage::default();
            while ended.run_until_cancelled(sleep(TICK)).await.is_some() {
                let (usage, seconds) = receipt();
                self.charge_team(attempt.number, usage);
                let progress = Event::Progress {
                    attempt: attempt.number,
                    text: "the team is at work".into(),
                    seconds,
                    usage,
                };
                // Its steps and calls have receipts of their own, so a figure that is lost here does no harm.
                if usage != stored && self.desk.record(progress).await.is_ok() {
                    stored = usage;
                }
            }
        };
        let (run, ..) = tokio::join!(working, stopping, accounting);
        (attempt.usage, attempt.seconds) = receipt();
        self.charge_team(attempt.number, attempt.usage);

        let spent = crew.budget.exhausted().map(|spent| (Outcome::CostExceeded, spent));
        let cancelled =
            crew.watch.stop.is_cancelled().then(|| (Outcome::Cancelled, "the team was cancelled".into()));
        let stopped = self.halt.reason().or(cancelled);
        match run {
            Ok(run) => {
                self.hand_in(attempt, &run, stopped.or(spent.filter(|_| !run.task.status.has_result())))
                    .await?
            }
            Err(Error::Refused(problem) | Error::Invalid(problem)) => {
                let (outcome, detail) = stopped.or(spent).unwrap_or((Outcome::RunnerError, problem.message));
                // Asking the chair anew would only get round the limit on sending its plan back.
                attempt.runner_unusable = outcome == Outcome::RunnerError;
                attempt.end(outcome, detail);
            }
            Err(error) => return Err(error),
        }
        if let (Some(outcome @ (Outcome::Cancelled | Outcome::CostExceeded)), None) =
            (attempt.outcome, &self.spec.race)
        {
            self.halt.raise(outcome, attempt.detail.clone().unwrap_or_default());
        }
        Ok(())
    }

    /// The team for this attempt: a new one, or that of its entrant's last attempt, sent back if that was judged.
    async fn convene(&self, attempt: &Attempt, charter: &Charter) -> Result<Team, Error> {
        let (board, task) = (self.desk.board, &self.desk.lease.task);
        let last = self
            .attempts()
            .iter()
            .rfind(|other| other.entrant == attempt.entrant && other.number < attempt.number)
            .cloned();
        let own = self.spec.race.is_none().then(|| task.as_str().into());
        let known = match own.as_ref().or(last.as_ref().and_then(|last| last.team.as_ref())) {
            Some(id) => match board.team(id.as_str()).await {
                Err(Error::NotFound(_)) => None,
                team => Some(team?).filter(|team| own.is_some() || !team.state.is_closed()),
            },
            None => None,
        };
        let Some(mut team) = known else {
            let id = own.unwrap_or_else(|| TaskId::random(&mut rand::rng()).as_str().into());
            return board.found_team(&Founding { id, task: task.clone(), charter: charter.clone() }).await;
        };
        if team.limits != self.spec.limits && !team.state.is_closed() {
            let allow = Move::Allow { replies: team.charter.rules.replies, limits: self.spec.limits };
            team = board.steer(&team.id, &allow).await?;
        }
        match last.filter(|last| team.state == State::Review && !was_cut_short(last)) {
            Some(last) => board.steer(&team.id, &Move::Rework { why: shortcoming(&last) }).await,
            None => Ok(team),
        }
    }

    fn charge_team(&self, number: u32, usage: Usage) {
        self.update(number, |kept| kept.usage = usage);
        // A team that is alone has a budget which stops each of its tasks for the right reason.
        if let Some(overrun) =
            self.spec.race.as_ref().and_then(|_| self.spec.limits.task_overrun(self.spent()))
        {
            self.halt.raise(Outcome::CostExceeded, overrun);
        }
    }

    /// Stores the plan's merged work as the attempt's own, and has it judged unless the team was `stopped`.
    async fn hand_in(
        &self,
        attempt: &mut Attempt,
        run: &PlanRun,
        stopped: Option<(Outcome, String)>,
    ) -> Result<(), Error> {
        let (files, works) = (self.desk.files(attempt.number), Vec::from_iter(run.work()));
        std::fs::create_dir_all(&files.0).map_err(Error::io("create", &files.0))?;
        for work in &works {
            self.engine()
                .read(&work.task, work.attempt, Artifact::Answer)
                .await?
                .copy_to(&files.answer())
                .await?;
        }
        let tree = Lineage::on(self.engine(), &self.spec.base).await?.merged(&works).await?.layer.tree;
        let work = self.desk.save(attempt, self.spec, &tree, &self.protection.for_agent(true)).await?;
        let failed = (!run.task.status.has_result())
            .then(|| (Outcome::CheckFailed, run.task.reason.clone().unwrap_or_default()));
        if let Some((outcome, detail)) = stopped.or(failed) {
            attempt.end(outcome, detail);
            return Ok(());
        }
        // A team that changed nothing was there to answer.
        let (entry, mut log) =
            (Entry { work: &work, can_edit: !work.changes.is_empty(), retries: 0 }, Log::new(attempt.number));
        self.judge(attempt, entry, &mut log).await?;
        log.close(self.desk).await
    }
}

/// What the chair is told of an attempt that did not stand.
fn shortcoming(attempt: &Attempt) -> String {
    if let Some(Verdict::Rejected { why }) = &attempt.verdict {
        return why.clone().unwrap_or_else(|| "the owner rejected the work".into());
    }
    let failed = attempt.checks.iter().filter(|check| !check.passed);
    let outputs = failed.map(|check| format!("\n$ {}\n{}", check.name, excerpt(&check.output, 4 << 10)));
    format!(
        "{}{}{}",
        attempt.detail.as_deref().unwrap_or("the work did not stand"),
        attempt
            .evidence
            .iter()
            .flat_map(|it| it.lines(10))
            .map(|line| format!("\n{line}"))
            .collect::<String>(),
        outputs.collect::<String>()
    )
}
