//! One look at a followed pull request, and what comes of it: a reply to the agent, a push, a comment or a merge.

use callboard_core::commit::account;
use callboard_core::conversation::{NewReply, Rebase};
use callboard_core::landing::{Look, PullRecord, Sent};
use callboard_core::limits::LimitOverrides;
use callboard_core::text::{count, excerpt, headline};
use callboard_core::{Attempt, Error, Outcome, Task, TaskId};
use callboard_forge::{CiRun, CiState, Merge, inert};
use callboard_runners::workspace::Fetched;

use super::feedback::Feedback;
use super::template::marker;
use super::{Attended, Following, Pulls, attempt_to_publish};
use crate::follow_up;
use crate::notify::Notification;

/// A commit with no CI run after this many seconds is taken to have no CI.
const CI_START_SECONDS: i64 = 120;
const ANSWER_BYTES: usize = 3 << 10;

/// What a look has come to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attention {
    Quiet,
    /// Something has happened, or is about to.
    Busy,
    /// It cannot go on without a person, as when its rounds or its budget are used up.
    Stuck,
}

impl Pulls<'_> {
    /// `base_tip` is the last commit of the branch that it is to be merged into.
    pub(super) async fn attend(
        &self,
        id: &TaskId,
        look: Look,
        base_tip: &str,
        how: &Following,
    ) -> Result<Attention, Error> {
        let Some(_lock) = self.lock(id)? else { return Ok(Attention::Quiet) };
        let Some(mut record) = self.load(id).await? else { return Ok(Attention::Quiet) };
        match Box::pin(self.attend_to(&mut record, look, base_tip, how)).await {
            Err(error @ (Error::Refused(_) | Error::Invalid(_) | Error::Forbidden(_)))
                if !self.watch.stop.is_cancelled() =>
            {
                self.needs_person(&mut record, error.problem().with_hint()).await.map(|()| Attention::Stuck)
            }
            attended => attended,
        }
    }

    async fn attend_to(
        &self,
        record: &mut PullRecord,
        look: Look,
        base_tip: &str,
        how: &Following,
    ) -> Result<Attention, Error> {
        let (forge, id) = (&self.site.forge, record.task.clone());
        let pull = if look == Look::Whole { self.look_up(record).await? } else { None };
        let task = self.task(&id).await?;
        let Some(number) = record.open().map(|opened| opened.number).filter(|_| task.status.is_finished())
        else {
            return Ok(Attention::Quiet);
        };
        let mut feedback = Feedback::default();
        let was_at_work = record.sent.is_some();
        let task = self.settle(record, task).await?;
        let is_pushed = self.push_new_result(record, &task, &mut feedback).await?;
        self.report_round(record, &task).await?;

        if let (Some(pull), Some(opened)) = (&pull, &mut record.opened) {
            // The host may not have seen the last push yet, so only git is believed.
            if pull.head_commit != opened.tip {
                let fetched =
                    self.site.fetch(&record.head_repository, &record.branch, Fetched::PullOf(&id)).await?;
                opened.tip = fetched.unwrap_or_else(|| opened.tip.clone());
            }
            opened.read_at = pull.updated_at;
            let comments = forge.pull_comments(&record.repository, number).await?;
            self.add_comments(record, &comments, &mut feedback).await?;
        }
        let tip = record.opened.as_ref().map(|opened| opened.tip.clone()).unwrap_or_default();
        let runs = forge.ci_runs(&record.repository, number, &tip).await?;
        self.add_failed_runs(record, &tip, &runs, &mut feedback).await;
        let has_conflict = self.site.has_conflict(base_tip, &tip).await?;
        if has_conflict {
            feedback.add_conflict(
                record,
                format!("conflict {tip}"),
                "It conflicts with the branch that it is to be merged into.",
            );
        }

        if feedback.is_empty() {
            self.save(record).await?;
            let is_running = runs.iter().any(|run| run.state == CiState::Pending);
            if how.merges && !has_conflict && self.is_ready(record, &runs) {
                return self.merge(record, look, base_tip, how).await;
            }
            return Ok(if was_at_work || is_pushed || (is_running && self.is_young(record, 3600)) {
                Attention::Busy
            } else {
                Attention::Quiet
            });
        }
        if look == Look::Ci {
            // It may have been closed or pushed to meanwhile, and its comments belong in the same reply.
            return Box::pin(self.attend_to(record, Look::Whole, base_tip, how)).await;
        }
        let onto = if has_conflict {
            Some(base_tip.to_owned())
        } else {
            self.services.project.repo.common_ancestor(&tip, base_tip).await?
        };
        Box::pin(self.send(record, &task, feedback, Rebase { onto, branch_tip: Some(tip) }, how)).await
    }

    /// Has the agent deal with `feedback`, and pushes what comes of it.
    async fn send(
        &self,
        record: &mut PullRecord,
        task: &Task,
        feedback: Feedback,
        rebase: Rebase,
        how: &Following,
    ) -> Result<Attention, Error> {
        let (services, aim) = (self.services, feedback.aim().to_lowercase().replace(" ci", " CI"));
        if record.rounds >= how.rounds {
            let why = format!(
                "it has had {}, and still needs one to {aim}\ngive a higher --rounds",
                count(record.rounds as usize, "round")
            );
            return self.needs_person(record, why).await.map(|()| Attention::Stuck);
        }
        let work = task.work_to_continue(None, None).map_err(Error::Refused)?;
        if services.connection.is_held(&task.authored_in(work).entrant.runner).await? {
            return Ok(Attention::Busy);
        }
        let limit = how.max_cost.unwrap_or(task.spec.limits.max_cost);
        let share = match self.purse {
            Some(purse) => Some(purse.share_for(services.connection, &task.id, 1, self.watch).await?),
            None => None,
        };
        let max_cost = share.as_ref().map_or(limit, |share| share.limit);
        let limits = LimitOverrides {
            max_cost: Some(max_cost).filter(|it| *it != task.spec.limits.max_cost),
            ..LimitOverrides::default()
        };
        if let Err(error) =
            crate::rework::check_budget(services.connection, &task.id, task.spec.limits.with(limits)).await
        {
            let flag = if self.purse.is_some() { "--budget or --max-cost" } else { "--max-cost" };
            let why = format!("it needs a round to {aim}, and {error}\ngive a higher {flag}");
            return self.needs_person(record, why).await.map(|()| Attention::Stuck);
        }

        // A posted task stays at its commit, and a task that is just as its pull request has it need not move.
        let is_as_pushed = rebase.onto.as_ref() == Some(&task.spec.base.commit)
            && record.pushed.as_ref().is_some_and(|push| {
                push.attempt == work.number && Some(&push.commit) == rebase.branch_tip.as_ref()
            })
            && !self.has_others_commits(record).await;
        let has_conflict = feedback.keys.iter().any(|key| key.starts_with("conflict "));
        let rebase = Some(rebase).filter(|_| has_conflict || !(is_as_pushed || task.is_posted()));
        let reply = NewReply { limits, rebase, ..NewReply::new(feedback.text()) };
        self.say(
            &task.id,
            format!(
                "round {} for {}: {aim}",
                record.rounds + 1,
                record.opened.as_ref().map_or("", |it| &it.url)
            ),
        );
        record.sent = Some(Sent {
            reply: task.replies.len() as u32 + 1,
            is_only_talk: feedback.is_only_talk(),
            keys: feedback.keys,
        });
        self.save(record).await?;
        let task = Box::pin(follow_up::reply(services, task, reply, self.watch)).await?;
        drop(share);
        if !task.status.is_finished() || self.watch.stop.is_cancelled() {
            return Ok(Attention::Busy);
        }
        self.look_up(record).await?;
        if record.open().is_some() {
            let task = self.settle(record, self.task(&task.id).await?).await?;
            self.push_new_result(record, &task, &mut Feedback::default()).await?;
            self.report_round(record, &task).await?;
        }
        Ok(Attention::Busy)
    }

    /// Whether the branch has anything besides the attempt that was pushed last.
    async fn has_others_commits(&self, record: &PullRecord) -> bool {
        let repo = &self.services.project.repo;
        let Some((push, opened)) = record.pushed.as_ref().zip(record.opened.as_ref()) else { return false };
        repo.tree_of_commit(&opened.tip).await.ok() != repo.tree_of_commit(&push.content).await.ok()
    }

    /// Picks up a reply that a crash or a usage limit has cut short: it is delivered, or forgotten so that it is sent again.
    async fn settle(&self, record: &mut PullRecord, mut task: Task) -> Result<Task, Error> {
        let Some(sent) = &record.sent else { return Ok(task) };
        if task.waiting_replies().any(|reply| reply.number == sent.reply) {
            task = Box::pin(follow_up::take_replies(self.services, task, self.watch)).await?;
        }
        let round =
            task.replies.iter().find(|reply| reply.number == sent.reply).and_then(|reply| reply.round);
        let attempts = Vec::from_iter(task.attempts.iter().filter(|attempt| Some(attempt.round) == round));
        let was_stopped = |it: &&Attempt| {
            matches!(it.outcome, None | Some(Outcome::LeaseLost | Outcome::Cancelled | Outcome::RateLimited))
        };
        if round.is_none() || attempts.last().is_some_and(was_stopped) {
            record.sent = None;
            self.save(record).await?;
        }
        Ok(task)
    }

    /// Pushes the task's result if the branch lacks it, and says whether it did. If people's commits are in the way, that
    /// is more `feedback`.
    async fn push_new_result(
        &self,
        record: &mut PullRecord,
        task: &Task,
        feedback: &mut Feedback,
    ) -> Result<bool, Error> {
        // Applying another attempt to one's own files is no request to push it.
        let pushed = record.pushed.as_ref().and_then(|push| task.attempt(push.attempt));
        let is_new = |it: &&Attempt| {
            pushed.is_none_or(|pushed| pushed.number != it.number) && task.winning_attempt == Some(it.number)
        };
        let Some(result) = task.chosen_result().filter(is_new).filter(|_| attempt_to_publish(task).is_ok())
        else {
            return Ok(false);
        };
        let pull = self.look_up(record).await?;
        if record.open().is_none() {
            return Ok(false);
        }
        match Box::pin(self.bring_up_to_date(task, record, pull, Attended::No)).await {
            Err(Error::Refused(problem)) if problem == super::push::would_undo(record, &task.id) => {
                // What the last round dealt with is to be dealt with again, on their commits.
                record.rounds += u32::from(record.sent.take().is_some());
                let asked = String::from_iter(
                    task.replies_of(result.round)
                        .map(|reply| format!("\n\n{}", excerpt(&reply.text, 20 << 10))),
                );
                let part = format!(
                    "People have pushed commits that conflict with the last turn. Your copy has their commits, and not that turn. \
                     Make it again on top of them, and keep what they did.{asked}"
                );
                feedback.add_conflict(record, format!("conflict of attempt {}", result.number), &part);
                Ok(false)
            }
            Err(error) => Err(error),
            Ok(()) => {
                record.trouble = None;
                self.say(&task.id, format!("pushed attempt {} to {}", result.number, record.branch));
                self.save(record).await.map(|()| true)
            }
        }
    }

    /// Says on the pull request what has come of the reply that was sent, and marks what it was about as dealt with.
    async fn report_round(&self, record: &mut PullRecord, task: &Task) -> Result<(), Error> {
        let (Some(sent), Some(opened)) = (record.sent.clone(), record.open()) else { return Ok(()) };
        let round =
            task.replies.iter().find(|reply| reply.number == sent.reply).and_then(|reply| reply.round);
        let last = task.attempts.iter().rfind(|attempt| Some(attempt.round) == round);
        let is_pushed =
            last.is_some_and(|last| record.pushed.as_ref().is_some_and(|push| push.attempt == last.number));
        let was_only_talk =
            sent.is_only_talk && last.is_some_and(|last| last.outcome == Some(Outcome::NoChange));
        let trouble = match (last, task.question()) {
            _ if is_pushed || was_only_talk => None,
            (_, Some(question)) => Some(format!("the agent asks: {question}")),
            (Some(last), _) if last.outcome == Some(Outcome::NoChange) => {
                Some("the agent has changed nothing".to_owned())
            }
            (last, _) => {
                let why = last.and_then(|last| last.detail.as_deref()).or(task.reason.as_deref());
                Some(format!(
                    "the agent's work is not pushed: {}",
                    headline(why.unwrap_or("it is no better than what is there"), 500)
                ))
            }
        };

        if let Some(last) = last.filter(|_| !was_only_talk) {
            let (forge, mark) = (&self.site.forge, marker(&format!("{} reply {}", task.id, sent.reply)));
            let publicly = self.publicly(task, last).await?;
            let lead = match &trouble {
                None => format!("Callboard has pushed {}, and the task is `{}`.", opened.tip, task.status),
                Some(trouble) => format!("Callboard has pushed nothing, as {}", inert(&publicly(trouble))),
            };
            let answer = if task.question().is_some() {
                String::new()
            } else {
                inert(&publicly(&excerpt(&account(&last.answer).1, ANSWER_BYTES)))
            };
            let comments = forge.pull_comments(&record.repository, opened.number).await?;
            if !comments.iter().any(|comment| comment.body.starts_with(&mark)) {
                forge
                    .comment_on_pull(
                        &record.repository,
                        opened.number,
                        format!("{mark}\n\n{lead}\n\n{answer}").trim_end(),
                    )
                    .await?;
            }
        }
        let chosen = task.chosen_result().map(|chosen| chosen.number);
        if record.pushed.as_ref().is_some_and(|push| !is_pushed && Some(push.attempt) == chosen) {
            // What the body says of the cost and the status is out of date.
            let pull = self.look_up(record).await?;
            Box::pin(self.bring_up_to_date(task, record, pull, Attended::No)).await?;
        }
        record.handled.extend(sent.keys);
        (record.sent, record.rounds) = (None, record.rounds + 1);
        match trouble {
            Some(trouble) => self.needs_person(record, trouble).await,
            None => self.save(record).await,
        }
    }

    fn is_young(&self, record: &PullRecord, seconds: i64) -> bool {
        let now = self.services.connection.now();
        record.pushed.as_ref().is_some_and(|push| now.duration_since(push.at).as_secs() < seconds)
    }

    fn is_ready(&self, record: &PullRecord, runs: &[CiRun]) -> bool {
        let has_passed = if runs.is_empty() {
            !self.is_young(record, CI_START_SECONDS)
        } else {
            runs.iter().all(|run| run.state == CiState::Over)
        };
        has_passed && record.trouble.is_none() && record.open().is_some_and(|opened| !opened.is_draft)
    }

    async fn merge(
        &self,
        record: &mut PullRecord,
        look: Look,
        base_tip: &str,
        how: &Following,
    ) -> Result<Attention, Error> {
        if look == Look::Ci {
            // A comment may have come since they were last read.
            return Box::pin(self.attend_to(record, Look::Whole, base_tip, how)).await;
        }
        let Some(opened) = record.open() else { return Ok(Attention::Quiet) };
        match self.site.forge.merge(&record.repository, opened.number, &opened.tip).await? {
            Merge::Done => self.look_up(record).await.map(|_| Attention::Busy),
            Merge::Refused(why) => {
                self.say(&record.task, format!("{} cannot be merged yet: {why}", opened.url));
                Ok(Attention::Quiet)
            }
        }
    }

    /// Stores why a pull request needs a person, and tells them unless they have been told.
    async fn needs_person(&self, record: &mut PullRecord, why: String) -> Result<(), Error> {
        let url = record.opened.as_ref().map(|opened| opened.url.clone()).unwrap_or_default();
        self.warn(&record.task, format!("{url} needs you: {why}"));
        let is_news = record.trouble.replace(why.clone()).as_ref() != Some(&why);
        self.save(record).await?;
        if is_news {
            let title = format!("The pull request of task {} needs you", record.task);
            self.notify(&record.task, Notification { title, body: why, url: Some(url), needs_person: true })
                .await;
        }
        Ok(())
    }
}
