//! A team's attempt: it plans, executes and reviews in place of one agent's work, and is then judged like any other.

use async_trait::async_trait;
use callboard_core::attempt::{Artifact, Verdict};
use callboard_core::plan::PlanRun;
use callboard_core::team::{Charter, Founding, Move, State, Team};
use callboard_core::text::excerpt;
use callboard_core::{Attempt, Error, Event, Outcome};

use super::session::TeamSession;
use crate::lineage::Lineage;
use crate::round::{AttemptEnd, Expected, Job, Made, Maker, Round, RunnerMaker};
use crate::run;
use crate::stop::StopReason;

/// Makes the attempts of a task's teams. In a race, it leaves the other entrants to their runners.
pub(super) struct TeamMaker;

#[async_trait]
impl Maker for TeamMaker {
    async fn make(&self, job: &Job<'_>, attempt: &mut Attempt) -> Result<Made, Error> {
        let round = job.round;
        let Some(charter) = round.spec().team(&attempt.entrant) else {
            return RunnerMaker.make(job, attempt).await;
        };
        let team = team_for(round, attempt, charter).await?;
        attempt.team = Some(team.id.clone());
        round.writer.record(Event::WorkSaved { attempt: attempt.clone().into() }).await?;
        let counted =
            round.attempts().iter().filter(|other| other.team == attempt.team).map(Attempt::own_usage).sum();

        let session =
            TeamSession::open(round.services, &team, round.spec(), &round.account, round.watch_for_parts())
                .await?;
        let run = job
            .with_sum_as_receipt(
                attempt,
                &session.account,
                counted,
                "the team is at work",
                Box::pin(session.work()),
            )
            .await?;
        let cancelled = session.watch.stop.is_cancelled().then_some(StopReason::CancelRequested);
        if let (Some(reason), None) = (cancelled.clone(), &round.spec().race) {
            round.stop.raise(reason);
        }
        let stopped = round.stop.reason().or(cancelled);
        let spent = session.account.exhausted().map(StopReason::OverBudget);
        match run {
            Ok(run) => hand_in(job, &run, stopped.or(spent.filter(|_| !run.task.status.has_result()))).await,
            // The chair gave no plan. Another attempt would only get round the limit on sending its plan back.
            Err(Error::Refused(problem) | Error::Invalid(problem)) => Ok(Made::Nothing(
                stopped.or(spent).map_or_else(|| AttemptEnd::unusable(problem.message), AttemptEnd::from),
            )),
            Err(error) => Err(error),
        }
    }
}

/// The team for this attempt: a new one, or that of its entrant's last attempt, sent back if that was judged.
async fn team_for(round: &Round<'_>, attempt: &Attempt, charter: &Charter) -> Result<Team, Error> {
    let (board, task) = (round.writer.board, &round.task.id);
    let last = round
        .attempts()
        .iter()
        .rfind(|other| other.entrant == attempt.entrant && other.number < attempt.number)
        .cloned();
    let own = round.spec().race.is_none().then(|| task.as_str().into());
    let known = match own.as_ref().or(last.as_ref().and_then(|last| last.team.as_ref())) {
        Some(id) => match board.team(id.as_str()).await {
            Err(Error::NotFound(_)) => None,
            team => Some(team?).filter(|team| own.is_some() || !team.state.is_closed()),
        },
        None => None,
    };
    let Some(mut team) = known else {
        let id = own.unwrap_or_else(|| run::new_id().as_str().into());
        return board.found_team(&Founding { id, task: task.clone(), charter: charter.clone() }).await;
    };
    if team.limits != round.spec().limits && !team.state.is_closed() {
        let allow = Move::Allow { replies: team.charter.rules.replies, limits: round.spec().limits };
        team = board.steer(&team.id, &allow).await?;
    }
    match last.filter(|last| team.state == State::Review && !last.was_cut_short()) {
        Some(last) => board.steer(&team.id, &Move::Rework { why: shortcoming(&last) }).await,
        None => Ok(team),
    }
}

/// Gives the merged work of the team's plan as the attempt's own.
async fn hand_in(job: &Job<'_>, run: &PlanRun, stopped: Option<StopReason>) -> Result<Made, Error> {
    let connection = job.round.services.connection;
    let work = run.work();
    if let Some(work) = &work {
        connection
            .read(&work.task, work.attempt, Artifact::Answer)
            .await?
            .copy_to(&job.files.answer())
            .await?;
    }
    let tree =
        Lineage::on(connection, &job.round.spec().base).await?.merged(work.as_slice()).await?.layer.tree;
    let failed = || AttemptEnd::new(Outcome::CheckFailed, run.task.reason.clone().unwrap_or_default());
    // If the team has changed no file, its answer counts as the work.
    Ok(match stopped.map(AttemptEnd::from).or_else(|| (!run.task.status.has_result()).then(failed)) {
        Some(end) => Made::Unfinished(tree, Expected::EditsOrAnswer, end),
        None => Made::Finished(tree, Expected::EditsOrAnswer),
    })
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
