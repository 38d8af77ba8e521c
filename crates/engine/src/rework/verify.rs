//! Judging stored work again, or the user's edits to it, under the task's present protection and checks. No agent runs.

use async_trait::async_trait;
use callboard_core::attempt::{Artifact, Cause, Origin};
use callboard_core::budget::Budget;
use callboard_core::{Attempt, Entrant, Error, Event, Outcome, Problem, Task, TaskSpec, Usage};

use super::by_hand::HandEdits;
use super::{Rework, rehearse_new_checks, revised};
use crate::connection::numbered;
use crate::round::{Expected, Job, Made, Maker, Round, Services, Start};
use crate::watch::Watch;

/// If the round is stopped before it has a verdict, the board gives the task its earlier result back.
pub(crate) async fn verify(
    services: Services<'_>,
    task: &Task,
    number: Option<u32>,
    rework: Rework,
    watch: &Watch,
) -> Result<Task, Error> {
    let mut spec = revised(services, task, rework).await?;
    let edits = HandEdits::find(services, task, number).await?;
    let original = match edits.as_ref().map(|edits| edits.onto.attempt).or(number) {
        Some(number) => numbered(task, number)?,
        None if task.question().is_some() => {
            let problem = Problem::new(format!(
                "task {} waits for an answer, and there are no edits to take in",
                task.id
            ));
            return Err(Error::Refused(
                problem.hint(format!("answer with `callboard reply {} \"…\"`", task.id)),
            ));
        }
        None => most_promising(task)?,
    };
    let made_on = task.spec.base_of(original.number);
    spec.move_to(made_on.clone(), &task.attempts);
    if task.is_apart_from_hand_edits(original) {
        spec.edited_by_people.clear();
    }
    // The user needs nobody's leave to edit a file, and no review of having done so.
    spec.edited_by_people.extend(edits.iter().flat_map(|edits| edits.files.clone()));
    rehearse_new_checks(services, task, &spec, watch).await?;

    // The board keeps the earlier checks until there is a verdict by the new ones.
    let mut as_before = task.spec.clone();
    as_before.move_to(made_on.clone(), &task.attempts);
    let specify = async { Ok((as_before, ())) };
    let (mut round, ()) = Round::open(services, Start::Again(&task.id), None, watch, specify).await?;
    round.task.spec = spec;
    round.account = round.account.hold(Budget::of_task(&round.task));
    let race = round.spec().race.clone();
    edits.iter().for_each(|edits| round.go_on_from(edits.onto.clone()));
    let verifying = async {
        let (stored, number) = (StoredWork(original), original.number);
        let attempting = match &edits {
            Some(edits) => round.only_attempt(
                edits,
                Entrant::by_hand(),
                format!("your edits to attempt {number}"),
                Origin::ByHand,
            ),
            None => {
                let why = format!("the work of attempt {number}, verified again");
                round.only_attempt(
                    &stored,
                    original.entrant.clone(),
                    why,
                    Origin::VerifiedAgain { attempt: original.made_in() },
                )
            }
        };
        let last_word = round.beside_baseline(attempting).await?;
        let has_verdict = round.attempts().last().is_some_and(|attempt| !attempt.was_cut_short());
        let spec = TaskSpec { race, ..round.spec().clone() };
        if has_verdict && spec != task.spec {
            round.writer.record(Event::Specified { spec: spec.into() }).await?;
        }
        Ok(last_word)
    };
    let verified = round.finish(Vec::new(), verifying).await?;
    if let Some(edits) = edits {
        match verified
            .result()
            .filter(|result| result.origin == Origin::ByHand && result.round == verified.round)
        {
            Some(result) => edits.mark_taken_in(result.number)?,
            None => watch.tell(
                &task.id,
                &Event::Notice {
                    text: "your edits are not in the result, and are still in their folder".into(),
                },
            ),
        }
    } else if verified.has_earlier_result() {
        watch.tell(
            &task.id,
            &Event::Notice { text: "the verification was stopped, so the earlier result stands".into() },
        );
    } else if let Some(superseded) = &task.branch {
        services.project.repo.withdraw(superseded).await?;
    }
    Ok(verified)
}

fn most_promising(task: &Task) -> Result<&Attempt, Error> {
    let has_work = |attempt: &&Attempt| {
        !attempt.changes.is_empty() || !attempt.left_out.is_empty() || !attempt.answer.is_empty()
    };
    let nearly_passed = || task.attempts.iter().rfind(|attempt| attempt.cause == Some(Cause::EditsLeftOut));
    let attempt =
        task.chosen_result().or_else(nearly_passed).or_else(|| task.attempts.iter().rfind(has_work));
    attempt.ok_or_else(|| {
        Error::Refused(Problem::new(format!("no attempt of task {} left any work to verify", task.id)))
    })
}

/// Hands in what an earlier attempt made, with the edits that were left out of it.
struct StoredWork<'a>(&'a Attempt);

#[async_trait]
impl Maker for StoredWork<'_> {
    async fn make(&self, job: &Job<'_>, attempt: &mut Attempt) -> Result<Made, Error> {
        let Self(original) = *self;
        let Round { task, writer, .. } = job.round;
        attempt.usage = Usage::FREE;
        writer
            .connection
            .read(&task.id, original.number, Artifact::Answer)
            .await?
            .copy_to(&job.files.answer())
            .await?;
        let tree = writer.stored_tree(task, original.number, &[Artifact::Patch, Artifact::LeftOut]).await?;
        let first = numbered(task, original.made_in())?;
        // Work with no edits gets as far as these outcomes only if its answer was taken for the work.
        let only_answered = first.changes.is_empty()
            && first.left_out.is_empty()
            && first.outcome.is_some_and(|outcome| outcome.delivers() || outcome == Outcome::CheckFailed);
        Ok(Made::Finished(
            tree,
            if only_answered { Expected::EditsOrAnswer } else { Expected::of(!original.edited_in_vain()) },
        ))
    }
}
